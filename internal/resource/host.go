package resource

import (
	"errors"
	"net/mail"
	"net/netip"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// Parsers of URLs and addresses disagree about odd input, and the service's parser
// is unknown. So only the forms that all of them read alike are accepted.
var (
	urlForm    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://(?:[\w.~%:+=!$&*-]*@)?(\[[0-9A-Fa-f:.]+\]|[^/?#@:\[\]]+)(?::[0-9]*)?(?:[/?#]|$)`)
	hostName   = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	numberLast = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
	mailDomain = regexp.MustCompile(`@([^@/?#&,;:<>()"']+\.[^@/?#&,;:<>()"']+)`)
	urlName    = regexp.MustCompile(`(^|[_-])(?i:url|uri|href|link)s?$|[a-z](Url|URL|Uri|URI)s?$`)

	currentIDN = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())

	errNoHost = errors.New("must be a URL with a scheme and a host, or a list of mail addresses")
)

// NamesURL reports whether an argument's name says that it holds a URL.
func NamesURL(argument string) bool { return urlName.MatchString(argument) }

// hosts returns the host of a URL, or of each address in a list. Unless the
// argument is known to be a URL, a mailer might read it, and would deliver
// "https://a.example/@b.example" to b.example: that host is then returned too.
func hosts(text string, onlyURL bool) ([]string, error) {
	if len(text) > 16*MaxLength {
		return nil, errors.New("is too long for a URL or a list of mail addresses")
	}
	if strings.Contains(text, `\`) || strings.ContainsFunc(text, unicode.IsControl) {
		return nil, errors.New("must not hold a backslash or control characters")
	}
	url := urlForm.FindStringSubmatch(text)
	if url == nil {
		return mailHosts(text)
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, errors.New("must not hold white space; write a space as %20")
	}
	host, err := cleanHost(url[1])
	if err != nil {
		return nil, err
	}
	found := []string{host}
	if !onlyURL {
		for _, domain := range mailDomain.FindAllStringSubmatch(text[len(url[0]):], -1) {
			if host, err = cleanHost(domain[1]); err != nil {
				return nil, errors.New(`must have "@" written as %40`)
			}
			found = append(found, host)
		}
	}
	return found, nil
}

func mailHosts(text string) ([]string, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "mailto:"), ";", ",")
	// These would end the host for a reader of URLs, or route mail onward.
	if strings.ContainsAny(text, "/?#:%!") {
		return nil, errNoHost
	}
	addresses, err := mail.ParseAddressList(text)
	if err != nil || len(addresses) == 0 || len(addresses) != strings.Count(text, "@") {
		return nil, errNoHost
	}
	found := make([]string, len(addresses))
	for i, address := range addresses {
		_, domain, _ := strings.Cut(address.Address, "@")
		if found[i], err = cleanHost(domain); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// cleanHost gives each host one spelling: lower-case ASCII with no final dot, or
// an IP address in its shortest form.
func cleanHost(host string) (string, error) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), nil
	}
	if strings.ContainsAny(host, "ßẞς\u200c\u200d") { // the two IDNA standards send these to different hosts
		return "", errors.New(`must give this host in its "xn--" form`)
	}
	if len(host) > 1024 {
		return "", errNoHost
	}
	host, err := currentIDN.ToASCII(host)
	if host = strings.TrimSuffix(host, "."); err != nil || !hostName.MatchString(host) {
		return "", errNoHost
	}
	if numberLast.MatchString(host) { // 0x7f.1 and 2130706433 are both 127.0.0.1
		return "", errors.New("must give an IPv4 address as four decimal numbers")
	}
	return host, nil
}
