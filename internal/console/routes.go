package console

import (
	"github.com/postern/postern/internal/alert"
	"github.com/postern/postern/internal/oauth"
	"github.com/postern/postern/internal/sso"
)

// routes is every page and act, each with who may reach it.
func (c *console) routes() {
	c.mux.HandleFunc("GET /console/assets/{version}/{name}", asset)
	c.page("/console/", anyone, func(*visit) (view, error) { return view{}, notFound(nil) })

	c.page("/console/enrol", anyone, c.enrolPage)
	c.act("/console/enrol", anyone, c.enrol)
	c.page("/console/sign-in", anyone, c.signInPage)
	c.act("/console/sign-in", anyone, c.signIn)
	c.act("/console/sign-out", member, c.signOut)
	c.page("/console/passkeys", member, c.passkeysPage)
	c.act("/console/passkeys", member, c.changePasskeys)

	c.act("/console/sso", anyone, c.signInAtProvider)
	c.handle("GET "+sso.Callback, anyone, c.callback)
	c.act("/console/sso/enrol", member, c.enrolAtProvider)
	c.act("/console/approvals/{id}/step-up", member, c.stepUp)
	c.page(oauth.ConsentPage, member, c.consentPage)
	c.act(oauth.ConsentPage, member, c.consent)
	c.act("/console/consent/decline", member, c.decline)
	c.page("/console/devices", member, c.devicesPage)
	c.act("/console/devices/{name}/remove", member, c.removeDevice)

	c.page("/console/{$}", member, c.inboxPage)
	c.handle("GET /console/waiting", member, c.waiting)
	c.page("/console/approvals/{id}", member, c.reviewPage)
	c.page("/console/batch", member, c.batchPage)
	c.act("/console/approve", member, c.approve)
	c.act("/console/approvals/{id}/reject", member, c.reject)

	c.page("/console/agents", member, c.agentsPage)
	c.act("/console/delegations/{id}/revoke", member, c.revokeDelegation)
	c.act("/console/delegations/{id}/narrow", member, c.narrowDelegation)
	c.act("/console/sessions/{id}/end", member, c.endSession)
	c.act("/console/grants/{id}/revoke", member, c.revokeGrant)
	c.page(labelsPath, member, c.labelsPage)
	c.act(labelsPath, member, c.clearLabels)

	c.page(connectPath, anyone, c.connectPage)
	c.act(connectPath, member, c.connect)
	c.act(connectPath+"/rejoin", member, c.rejoin)
	c.act("/console/disconnect", member, c.disconnect)

	c.page("/console/connections", member, c.connectionsPage)
	c.act("/console/connections/{service}", member, c.link)
	c.handle("GET /console/connections/{service}/return", member, c.linkReturn)
	c.act("/console/connections/{service}/end", member, c.unlink)

	c.page("/console/catalog", member, c.catalogPage)
	c.page("/console/checkpoint", member, c.checkpointPage)

	c.page("/console/audit", auditor, c.auditPage)
	c.page("/console/audit/{index}", auditor, c.recordPage)
	c.page("/console/trace/{id}", auditor, c.tracePage)

	c.page(alert.Page, auditor, c.alertsPage)
	c.act(alert.Page+"/acknowledge", auditor, c.acknowledge)
	c.page(breakGlassPath, member, c.breakGlassPage)
	c.act(breakGlassPath, member, c.step(c.requesting))
	c.page(breakGlassPath+"/{id}", member, c.openingPage)
	c.act(breakGlassPath+"/{id}/approve", member, c.step(c.approving))
	c.act(breakGlassPath+"/{id}/close", member, c.closeOpening)
	c.act(breakGlassPath+"/{id}/review", auditor, c.step(c.reviewing))

	c.page("/console/services", auditor, c.servicesPage)
	c.act("/console/pause", admin, c.pause)
	c.act("/console/resume", admin, c.resume)
}

type section struct {
	Name, Path string
	role       role
}

// sections is the navigation.
var sections = []section{
	{"Inbox", root, member},
	{"Agents", root + "agents", member},
	{"Labels", labelsPath, member},
	{"Connections", root + "connections", member},
	{"Catalog", root + "catalog", member},
	{"Audit", root + "audit", auditor},
	{"Alerts", alert.Page, auditor},
	{"Break-glass", breakGlassPath, member},
	{"Services", root + "services", auditor},
	{"Passkeys", root + "passkeys", member},
}
