package config

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/policy/condition"
)

func TestExamplesInTheManual(t *testing.T) {
	examples := func(page string) [][]string {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1)
	}
	const accounts = "accounts: {me: {groups: [support], attributes: {tenant: acme}}, lead: {groups: [finance]}}\n"
	policies := examples("policy.md")
	for _, text := range []string{examples("configuration.md")[0][1], accounts + policies[0][1]} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Error(err)
		}
	}
	for line := range strings.Lines(policies[1][1]) {
		if _, faults := condition.Compile(strings.Trim(strings.TrimPrefix(line, "when:"), " '\r\n")); faults != nil {
			t.Errorf("%s: %v", line, faults)
		}
	}
}
