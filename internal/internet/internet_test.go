package internet

import (
	"net/netip"
	"strings"
	"testing"
)

// Nothing is dialled here: the addresses are only classified.
func TestIsPublic(t *testing.T) {
	for public, addresses := range map[bool]string{
		true: "203.0.113.7 ::ffff:203.0.113.7 2001:db8::1",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::ffff:10.0.0.1 ::a00:1 fe80::1 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:a00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != public {
				t.Errorf("%s: public is not %v", address, public)
			}
		}
	}
}
