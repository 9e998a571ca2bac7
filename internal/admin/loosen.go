package admin

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/postern/postern/internal/config"
)

// loosened lists the settings, apart from rules, that hold calls to less in one revision than in the one before.
func loosened(before, after *config.Revision) (ways []string) {
	add := func(subject string, found ...string) {
		for _, way := range found {
			ways = append(ways, subject+": "+way)
		}
	}
	for _, c := range after.Catalog.All() {
		if old := before.Catalog.ByID(c.ID()); old != nil {
			add(c.ID(), c.Widens(old.Settings)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.Services)) {
		if old := before.Services[name]; old != nil {
			add(name, after.Services[name].Widens(old)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.Workloads)) {
		if w := after.Workloads[name]; !reflect.DeepEqual(w, before.Workloads[name]) {
			add("workload "+name, fmt.Sprintf("%s from %s can act for %s", w.Subject, w.Issuer, w.Account))
		}
	}
	if sso := after.SSO; sso != nil && sso.Issuer != before.Issuer() {
		add("sso", "whoever "+sso.Issuer+" signs in gets an account")
	} else if sso != nil && !reflect.DeepEqual(sso.Claims, before.SSO.Claims) {
		add("sso", "names, groups, roles or attributes come from other claims")
	}
	if slices.ContainsFunc(after.Credentials.Allow, func(hash string) bool { return !slices.Contains(before.Credentials.Allow, hash) }) {
		add("credentials", "a further value may pass")
	}
	return ways
}
