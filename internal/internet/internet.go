// Package internet keeps a request whose address someone else chose away from private networks.
package internet

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
)

// ErrPrivate means that nothing was dialled.
var ErrPrivate = errors.New("it is at a private address")

// Only is a net.Dialer's Control. It sees the very address that is dialled, so a
// name cannot resolve one way for the check and another after it.
func Only(_, address string, _ syscall.RawConn) error {
	if peer, err := netip.ParseAddrPort(address); err != nil || !isPublic(peer.Addr()) {
		return ErrPrivate
	}
	return nil
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// special are the ranges that netip takes for public: shared, reserved, and those that wrap an IPv4 address.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), netip.MustParsePrefix("2002::/16"),
	}
)

func isPublic(a netip.Addr) bool {
	a = a.Unmap()
	return a.IsGlobalUnicast() && !a.IsPrivate() && (a.Is4() || globalIPv6.Contains(a)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}
