package config

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/disclosure"
)

var (
	reference = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	// foreignReference matches the placeholders of other programs, and mistyped ones.
	foreignReference = regexp.MustCompile(`\$\{(?:env:|input:)[^}]*\}|^(?:\w+ )?\$\{[^}]*\}?$|^(?:\w+ )?\$[A-Z][A-Z0-9]*_[A-Z0-9_]+$`)

	credentialName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|cookie|authorization|bearer|apikey|accesskey|signature|` +
		`(^|_)(key|pass|pwd|pw|pat|auth|sig|jwt|session|licen[sc]e)(_|$)`)
	aboutCredential = regexp.MustCompile(`(?i)(url|uri|file|path|dir|endpoint)$|_(host|type|mode|method|name|user|username|email|ttl|limit|timeout|prefix)$|` +
		`(^|_)max_|(project|space|^client)_key$`)
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	nonWord   = regexp.MustCompile(`[^A-Za-z0-9]+`)

	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
	urlUser    = regexp.MustCompile(`://(?:[^/:@\s]*:)?([^/\s]+)@`)
	afterHost  = regexp.MustCompile(`^https://[^/]*/(.+)`)
	namedValue = regexp.MustCompile(`([\w-]+)"?(?:=|: ?| )"?((?i:bearer |basic )?[^\s&;",]+)`)

	// formats knows credentials by their form, whatever they are called. Its key is
	// random, so that a placeholder cannot be used to test a guess.
	formats = sync.OnceValue(func() *disclosure.Scrubber { return disclosure.NewScrubber([]byte(rand.Text()), nil) })
)

// withoutCredentials are the sections that are always shown as written. Any other is searched.
var withoutCredentials = []string{"accounts", "expose", "entitle", "layers", "limits", "server"}

// secretAddress names a URL whose path is a credential, as a chat service's is.
const secretAddress = "\x00address"

// eachValue visits each text that might hold a credential, with the key or flag that names it.
func eachValue(root *yaml.Node, visit func(name string, value *yaml.Node)) {
	var walk func(name string, n *yaml.Node)
	walk = func(name string, n *yaml.Node) {
		switch n = follow(n); n.Kind {
		case yaml.ScalarNode:
			visit(name, n)
		case yaml.SequenceNode:
			flag := name
			for _, item := range n.Content {
				text := follow(item).Value
				if strings.HasPrefix(text, "-") {
					flag = name
				}
				walk(flag, item)
				if flag = name; strings.HasPrefix(text, "-") && !strings.Contains(text, "=") {
					flag = text
				}
			}
		default:
			for key, value := range members(n) {
				if name == "credentials" { // whatever their keys are called
					walk(name, value)
				} else {
					walk(key.Value, value)
				}
			}
		}
	}
	for section, content := range members(root) {
		if slices.Contains(withoutCredentials, section.Value) {
			continue
		}
		for name, entry := range members(content) {
			if follow(entry).Kind != yaml.MappingNode {
				walk(name.Value, entry)
			}
			for key, value := range members(entry) {
				switch {
				case section.Value == "webhooks" && key.Value == "url":
					walk(secretAddress, value)
				case key.Value != "checkpoints":
					walk(key.Value, value)
				}
			}
		}
	}
}

// Words turns apiKey, api-key and --api.key into api_Key and api_key.
func Words(name string) string {
	return strings.Trim(nonWord.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_"), "_")
}

// NamesCredential judges a variable, header or flag by its name. What init moves out of a client's file, what check
// warns of and what is scrubbed from results all follow it.
func NamesCredential(name string) bool {
	name = Words(name)
	return credentialName.MatchString(name) && !aboutCredential.MatchString(name)
}

// maskCredentials gives a named value with each literal credential in it replaced by mask's answer.
func maskCredentials(name, value string, mask func(secret string) string) string {
	literal := func(text string) string {
		scheme := authScheme.FindString(text)
		if rest := strings.Trim(reference.ReplaceAllString(text[len(scheme):], ""), " :"); rest == "" || rest == "true" || rest == "false" {
			return text
		}
		return scheme + mask(text[len(scheme):])
	}
	if NamesCredential(name) {
		return literal(value)
	}
	if m := afterHost.FindStringSubmatchIndex(value); name == secretAddress && m != nil {
		value = value[:m[2]] + literal(value[m[2]:])
	}
	value = formats().Text(value)
	var out strings.Builder
	if m := urlUser.FindStringSubmatchIndex(value); m != nil {
		out.WriteString(value[:m[2]] + literal(value[m[2]:m[3]]))
		value = value[m[3]:]
	}
	for {
		m := namedValue.FindStringSubmatchIndex(value)
		if m == nil {
			return out.String() + value
		}
		// A word before a space names what follows only if it is a flag.
		name, end := value[m[2]:m[3]], m[3]
		if NamesCredential(name) && (value[end] != ' ' || name[0] == '-') {
			out.WriteString(value[:m[4]] + literal(value[m[4]:m[5]]))
			end = m[5]
		} else {
			out.WriteString(value[:end])
		}
		value = value[end:]
	}
}

// checkValues warns of credentials written out, and of references that will not be expanded.
func (c *checker) checkValues() {
	eachValue(c.file.root, func(name string, n *yaml.Node) {
		p := Problem{File: ConfigName, Line: n.Line, Column: n.Column, Warning: true}
		switch {
		case foreignReference.MatchString(reference.ReplaceAllString(n.Value, "")):
			p.Message, p.Remedy = "this looks like a reference, but will be passed on as it is", "Write ${NAME}, with only letters, digits and underscores."
		case maskCredentials(name, n.Value, func(string) string { return "" }) != n.Value:
			p.Message, p.Remedy = "this looks like a credential, written out in the file", "Keep it with `postern secret set NAME`, and write ${NAME} here."
		default:
			return
		}
		c.problems = append(c.problems, p)
	})
}
