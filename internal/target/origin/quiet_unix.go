//go:build unix

package origin

import (
	"net"
	"syscall"
)

// watcher returns a test of whether an idle connection is still open and silent. It costs one system call.
func watcher(tcp net.Conn) func() bool {
	raw, err := tcp.(*net.TCPConn).SyscallConn()
	var (
		one  [1]byte
		seen error
	)
	// The socket does not block, and a byte read here is one that spoils the connection anyway.
	look := func(fd uintptr) { _, seen = syscall.Read(int(fd), one[:]) }
	return func() bool { return err == nil && raw.Control(look) == nil && seen == syscall.EAGAIN }
}
