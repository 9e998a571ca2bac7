package signin

import (
	"net/url"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

func TestRollbackRevivesNoTokenOfARemovedWorkload(t *testing.T) {
	p := newProvider(t)
	r := start(t, "workloads: {ci: {issuer: "+p.URL+", subject: ci, account: me}}")
	signIn := func() *kit.Agent {
		jwt := p.sign(claims{"sub": "ci", "aud": visitor.Origin(r.Gateway)})
		reply := visitor.New(t, r.Gateway).Post(tokenPath, url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {jwt}})
		return r.With(kit.Get(reply.Body, "access_token"))
	}
	old := signIn()
	old.Invoke("depot/get@1", `{"id":1}`).Want(200, "")
	r.Update(r.base)
	r.Must("rollback", "--yes")
	old.Invoke("depot/get@1", `{"id":1}`).Want(401, "unauthenticated")
	signIn().Invoke("depot/get@1", `{"id":1}`).Want(200, "")
	r.shop.WantCalls(2)
}

func TestRollbackRevivesNothingOfARemovedProvider(t *testing.T) {
	p := newProvider(t)
	r := start(t, p.config(""))
	person := r.signIn(p, "1", clerk, "support")
	tokens, static := person.Register("editor").Connect(), r.Agent(clerk, "script")
	r.get(tokens).Want(200, "")
	r.Write(r.base)
	kit.Contains(t, r.Apply(), "everyone from "+p.URL+" end for good")
	r.Run("rollback", "--yes").OK("sso: whoever " + p.URL + " signs in gets an account")
	signedOut(t, person)

	again := r.signIn(p, "1", clerk, "support")
	r.get(tokens).Want(401, refused)
	static.Invoke("depot/get@1", `{"id":1}`).Want(401, "unauthenticated")
	r.get(again.Register("editor").Connect()).Want(200, "")
	r.shop.WantCalls(2)
}
