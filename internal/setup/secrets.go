package setup

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/setup/clientfile"
)

// Only what looks secret is moved. A kept value is also scrubbed from results, which would spoil a region or a user name.
var (
	nonWord     = regexp.MustCompile(`[^A-Za-z0-9]+`)
	publicID    = regexp.MustCompile(`(?i)(^|_)(ids?|ref|sha|commit|hash|digest)$`)
	namedValue  = regexp.MustCompile(`(?s)^(-*[\w.-]+)(=|:[ \t]*)(.+)$`)
	scheme      = regexp.MustCompile(`(?i)^(bearer|basic|token|bot|apikey|api-key) +`)
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)([^\s/]+)(@)`)
	innerValue  = regexp.MustCompile(`(?i)([\w-]+)(["']?[ \t]*[=:][ \t]*)("(?:\\.|[^"\\])+"|'[^']+'|(?:bearer |basic )?[^\s"'&;,:=?]+=*)`)
	innerFlag   = regexp.MustCompile(`(--[\w-]+)([ \t]+)("[^"]+"|'[^']+'|[^\s-]\S*)`)
	longRun     = regexp.MustCompile(`\$\{\w+\}|(?:sha256:|[@#])[0-9a-f]+\b|[\w+.-]{20,}=*`)
	randomPart  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	uuid        = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	references  = regexp.MustCompile(`\$\{(\w+)\}`)
)

// keeping collects the secrets that leave the client's file.
type keeping map[string]string

// keep returns the reference that stands for a value, under a name that holds nothing else.
func (k keeping) keep(name, value string) string {
	name = secretName(name)
	free := name
	for n := 2; k[free] != "" && k[free] != value; n++ {
		free = fmt.Sprint(name, "_", n)
	}
	k[free] = value
	return "${" + free + "}"
}

func secretName(name string) string {
	name = strings.ToUpper(config.Words(name))
	if name == "" || name[0] <= '9' {
		name = "SECRET_" + name
	}
	return name
}

// move replaces the secrets of a server by references.
func (k keeping) move(service string, s *clientfile.Server) {
	if u, err := url.Parse(s.URL); err == nil && u.User != nil {
		password, _ := u.User.Password()
		s.Headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
		u.User = nil
		s.URL = u.String()
	}
	s.URL = k.within(service, "url", s.URL)
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			values[name] = k.named(service, name, values[name])
		}
	}
	flag := ""
	for i, arg := range s.Args {
		match := namedValue.FindStringSubmatch(arg)
		switch {
		case isSecret(flag, arg) && !strings.HasPrefix(arg, "-"):
			s.Args[i] = k.named(service, flag, arg)
		case match != nil && !strings.HasPrefix(match[3], "//"):
			s.Args[i] = match[1] + match[2] + k.named(service, match[1], match[3])
		default:
			s.Args[i] = k.within(service, flag, arg)
		}
		if flag = ""; strings.HasPrefix(arg, "-") && match == nil {
			flag = arg
		}
	}
}

// isSecret judges a value by its name. Switches and the places of key files are not secrets.
func isSecret(name, value string) bool {
	return config.NamesCredential(name) && !isPlace(value) && !references.MatchString(value) &&
		!slices.Contains([]string{"", "true", "false", "0", "1", "none"}, strings.ToLower(value))
}

// isPlace must not take base64 that happens to start with a slash for a path.
func isPlace(value string) bool {
	return strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") ||
		filepath.IsAbs(value) && (filepath.Ext(value) != "" || exists(value))
}

func (k keeping) named(service, name, value string) string {
	if !isSecret(name, value) {
		return k.within(service, name, value)
	}
	prefix := scheme.FindString(value)
	if !strings.HasPrefix(secretName(name), secretName(service)+"_") {
		name = service + "_" + name
	}
	return prefix + k.keep(name, value[len(prefix):])
}

// within finds secrets inside a URL, a connection string, JSON or a shell command.
func (k keeping) within(service, name, text string) string {
	if filepath.IsAbs(text) && !strings.ContainsAny(text, "= ") || exists(text) {
		return text
	}
	text = replace(urlPassword, text, func(m []string) string { return m[1] + k.named(service, "password", m[2]) + m[3] })
	for _, pair := range []*regexp.Regexp{innerValue, innerFlag} {
		text = replace(pair, text, func(m []string) string {
			quote, value := "", m[3]
			if value[0] == '"' || value[0] == '\'' {
				quote, value = value[:1], value[1:len(value)-1]
			}
			if !isSecret(m[1], value) {
				return m[0]
			}
			return m[1] + m[2] + quote + k.named(service, m[1], value) + quote
		})
	}
	if publicID.MatchString(config.Words(name)) {
		return text
	}
	isURL := strings.Contains(text, "://")
	return replace(longRun, text, func(m []string) string {
		if strings.ContainsAny(m[0][:1], "$@#") || strings.HasPrefix(m[0], "sha256:") || !isRandom(m[0]) && (!isURL || !uuid.MatchString(m[0])) {
			return m[0]
		}
		return k.keep(service+"_secret", m[0])
	})
}

func isRandom(text string) bool {
	return slices.ContainsFunc(randomPart.FindAllString(text, -1), func(part string) bool {
		return strings.ContainsAny(part, "0123456789") && strings.Trim(part, "0123456789") != ""
	})
}

func replace(pattern *regexp.Regexp, text string, with func(groups []string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return with(pattern.FindStringSubmatch(match)) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
