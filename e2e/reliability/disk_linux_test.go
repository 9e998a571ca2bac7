package reliability

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// A file size limit of zero fails every write to a file, as a full disk does, and needs no privilege.
func TestNothingRunsWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	g := kit.New(t, s.yaml())
	g.Store = testenv.File(t)
	nodes := cluster(t, g)
	token := g.Token("me", "coder")
	limit := func(node *kit.Gateway, size uint64) {
		if err := unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	for _, node := range nodes {
		limit(node, 0)
		wantOutage(t, node.With(token))
	}
	s.WantCalls(0)
	for i, node := range nodes {
		limit(node, unix.RLIM_INFINITY)
		kit.Eventually(t, "the node recovers", func() bool { return node.With(token).Invoke(put, input(i)).Status == 200 })
	}
	s.WantCalls(3)
}
