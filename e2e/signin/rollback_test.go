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
