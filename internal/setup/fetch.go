package setup

import (
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
)

// offerFetch spares a confirmation for each page, where the reference server does not say that it only reads.
func (s *session) offerFetch(service *service) error {
	if len(service.tools) == 0 || !service.tools[0].fetches {
		return nil
	}
	s.Say("\n%s gets any page that this machine can reach. As a read, it gets well-known documentation", service.name)
	s.Say("without asking. For any other host it asks, and you can then allow that host for the session.")
	yes, err := s.Agrees("Treat it as a read?")
	service.tools[0].reads = yes
	return err
}

// fetching writes the rule for reads that take any URL from this machine. No name
// tells a host of the user's own network from a public one, so it asks for all that are not trusted.
func (y *yaml) fetching(s *service) {
	address, err := url.Parse(s.URL)
	local := s.Command != "" || err == nil && config.IsLoopback(address.Hostname())
	var names []string
	for _, t := range s.tools {
		if t.reads || t.browses && local {
			names = append(names, s.name+"/"+t.name)
		}
	}
	if names == nil {
		return
	}
	y.line("      # This can reach your own network, so it asks for each host that is not listed here.")
	y.line("      - id: %s\n        checkpoints: %s", scalar(s.name+"-hosts"), list(names))
	y.line("        resources: [%q]\n        require: {confirm: true}", hostsRoot+"/**")
	if s.trusted != nil {
		y.line("        when: >-\n          !(resource in [")
		for some := range slices.Chunk(s.trusted, 4) {
			y.line(`          "%s/%s",`, hostsRoot, strings.Join(some, `", "`+hostsRoot+"/"))
		}
		y.line("          ])")
	}
}
