package setup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/e2e/kit"
)

// terminal returns a terminal in which text has been typed.
func terminal(t *testing.T, text string) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(err)
	input, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { _ = input.Close() })
	_, err = keyboard.WriteString(text)
	must(err)
	return input
}

func TestServeAsksAboutChangedFiles(t *testing.T) {
	t.Parallel()
	g := kit.New(t, "accounts: {me: {}}")
	g.Apply()
	g.Write("accounts: {me: {}, lead: {}}")
	for _, c := range [][2]string{{"\n", "Serving revision 1;"}, {"y\n", "Revision 2 is active"}} {
		screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
		if err != nil {
			t.Fatal(err)
		}
		serve := g.Command("serve", "--listen", "127.0.0.1:0")
		serve.Stdin, serve.Stdout, serve.Stderr = terminal(t, c[0]), screen, screen
		if err := serve.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _, _ = serve.Process.Kill(), serve.Wait(), screen.Close() })
		kit.Eventually(t, "it serves", func() bool { return strings.Contains(kit.ReadFile(t, screen.Name()), "listening on") })
		kit.Contains(t, kit.ReadFile(t, screen.Name()), "lead", "Apply this?", c[1])
	}
}
