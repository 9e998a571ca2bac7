package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/postern/postern/internal/catalog"
)

// Widens lists the ways in which a service is trusted further than it was. Its checkpoints have their own.
func (s *Service) Widens(old *Service) (ways []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			ways = append(ways, fmt.Sprintf(format, args...))
		}
	}
	now, was := cmp.Or(s.Receives, catalog.Secret), cmp.Or(old.Receives, catalog.Secret)
	add(now.Above(was), "may receive %s data, and not only %s", now, was)
	for _, destination := range s.Trusted {
		add(!slices.Contains(old.Trusted, destination), "sending to %s is trusted, and asks nobody", destination)
	}
	for _, question := range s.MayAsk {
		add(!slices.Contains(old.MayAsk, question), "may ask clients for %s", question)
	}
	for i := 0; s.Page != nil && old.Page != nil && i < len(s.Page.Origins); i++ {
		add(!slices.Contains(old.Page.Origins, s.Page.Origins[i]), "pages of %s can connect", s.Page.Origins[i])
	}
	add(s.AllowHTTP && !old.AllowHTTP, "may be reached over plain HTTP")
	add(s.CallsAs != "" && s.CallsAs != old.CallsAs, "may call back as %s", s.CallsAs)
	add(old.Admit != nil && !reflect.DeepEqual(s.Admit, old.Admit), "admit no longer holds it to the same program or keys")
	return ways
}

// Issuer is the provider of single sign-on, or "" if there is none.
func (f *File) Issuer() string {
	if f.SSO == nil {
		return ""
	}
	return f.SSO.Issuer
}
