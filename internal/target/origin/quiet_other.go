//go:build !unix

package origin

import (
	"errors"
	"net"
	"os"
	"time"
)

// watcher returns a test of whether an idle connection is still open and silent.
func watcher(tcp net.Conn) func() bool {
	return func() bool {
		_ = tcp.SetReadDeadline(time.Now().Add(time.Millisecond)) // fails only if closed, and then so does Read
		_, err := tcp.Read(make([]byte, 1))
		return errors.Is(err, os.ErrDeadlineExceeded) && tcp.SetReadDeadline(time.Time{}) == nil
	}
}
