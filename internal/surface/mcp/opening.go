package mcp

import (
	"runtime/debug"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/surface"
)

const (
	capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`
	instructions = "Postern checks and records each tool call before it runs. A refusal names a code, says whether the call ran, " +
		"and gives the next step: follow it, and do not try to get around it. If the reply to a write is lost, " +
		"ask postern_status before you send it again."
)

var (
	supportedVersions = `["` + strings.Join(mcpwire.Versions, `","`) + `"]`
	serverInfo        = describeServer()
)

func describeServer() string {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	return string(surface.Member([]byte(`{"name":"postern","title":"Postern"`), "version", version)) + "}"
}

// introduce completes the result that opens either era. Clients give the
// instructions to the model, which is the surest way to its user.
func (x *exchange) introduce(result []byte, warning string) {
	text := instructions
	if warning != "" {
		text += "\n\nTell the user: " + warning
	}
	surface.Warn(x.out.w, warning)
	result = append(surface.Name(result, "capabilities"), capabilities...)
	x.result(append(surface.Member(result, "instructions", text), '}'))
}

func (x *exchange) initialize() {
	x.declare(payload.Get(x.Params, "clientInfo"))
	warning, ok := x.authenticate()
	if !ok {
		return
	}
	version, _ := payload.String(payload.Get(x.Params, "protocolVersion"))
	if !mcpwire.Supported(version) || mcpwire.IsModern(version) {
		version = mcpwire.Legacy
	}
	x.out.w.Header().Set(mcpwire.HeaderSession, newSession(x.Params))
	x.introduce([]byte(`{"protocolVersion":"`+version+`","serverInfo":`+serverInfo), warning)
}

func (x *exchange) discover() {
	if warning, ok := x.authenticate(); ok {
		x.introduce([]byte(`{"supportedVersions":`+supportedVersions+`,`+uncached+`,"_meta":{"`+mcpwire.MetaServerInfo+`":`+serverInfo+`}`), warning)
	}
}

func (x *exchange) ping() {
	if _, ok := x.authenticate(); ok {
		x.result([]byte("{}"))
	}
}
