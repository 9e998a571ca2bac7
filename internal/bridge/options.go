package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/mcpwire"
)

// DefaultURL is where `postern serve` listens unless told otherwise.
const DefaultURL = "http://localhost:7420/mcp"

// Options says where Postern is and how to prove who calls.
type Options struct {
	URL       string    // of the MCP endpoint; one with no path stands for its /mcp
	Task      string    // if set, the endpoint is that task's, below URL
	Token     string    // used if there is no TokenFile
	TokenFile string    // read for each request, so that a new token needs no restart
	DeviceKey string    // the file of the key that signs each request, if the token is bound to one
	Log       io.Writer // for people: most clients show or keep a server's standard error
}

// endpoint checks the URL. Its errors never quote it, as it may hold a token.
func (o Options) endpoint() (string, error) {
	u, err := url.Parse(o.URL)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("the URL must start with http:// or https://, as in " + DefaultURL)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("the URL must hold no credentials or query; give the token in POSTERN_TOKEN or with --token-file")
	case u.Scheme == "http" && !config.IsLoopback(u.Hostname()):
		return "", fmt.Errorf("plain HTTP to %s would send the token unencrypted; use https://", u.Hostname())
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = "/mcp"
	}
	if o.Task != "" {
		u = u.JoinPath(url.PathEscape(o.Task))
	}
	return u.String(), nil
}

func (o Options) token() (string, error) {
	token, source := o.Token, "POSTERN_TOKEN"
	if o.TokenFile != "" {
		content, err := os.ReadFile(o.TokenFile)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token, source = string(bytes.TrimPrefix(content, []byte(mcpwire.BOM))), o.TokenFile
	}
	switch token = strings.TrimSpace(token); {
	case token == "":
		return "", fmt.Errorf("there is no token in %s; make one with `postern token create`, and give it in POSTERN_TOKEN or with --token-file", source)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s must hold the token alone, as plain ASCII text", source)
	}
	return token, nil
}
