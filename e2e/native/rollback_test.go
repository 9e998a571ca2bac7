package native

import (
	"testing"

	"github.com/postern/postern/e2e/kit"
)

func TestRollbackRevivesNoTokenOfARemovedService(t *testing.T) {
	s := start(t)
	s.Update("# An edit that keeps the service.\n" + s.config("", ""))
	s.mustDeploy(1)
	s.Write(kit.AllowAll)
	s.Apply()
	s.Must("rollback", "--yes")
	s.With(s.token).Do("POST", path, publication("")).Want(401, "unauthenticated")
}
