package incidents

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// A file size limit of zero fails every write to a file, as a full disk does.
func TestAFullDiskIsAlertedFromMemory(t *testing.T) {
	r := prepare(t, "")
	r.Store = testenv.File(t)
	r.Start()
	agent := r.Agent("me", "coder")
	limit := func(size uint64) {
		if err := unix.Prlimit(r.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limit(0)
	for range 10 {
		agent.Invoke(get, `{"order":1}`).Want(503, "unavailable")
	}
	r.outageIsAlerted(func() { limit(unix.RLIM_INFINITY) })
	kit.Contains(t, r.Must("audit", "verify"), "intact")
}
