//go:build unix

package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// unread reports whether bytes are waiting at the reading end of a pipe.
func unread(pipe *os.File) bool {
	fds := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	_, err := unix.Poll(fds, 0)
	return err == unix.EINTR || fds[0].Revents&unix.POLLIN != 0
}
