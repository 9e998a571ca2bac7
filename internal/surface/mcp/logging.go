package mcp

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

const rememberedLevels = 10_000

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// sessionKey names a client of the older era, which expects its log level and subscriptions to be remembered.
func (x *exchange) sessionKey() callKey {
	key := x.callKey(nil)
	key.session = strings.Clone(key.session[:min(len(key.session), 64)]) // its random part
	return key
}

// logLevel is "" if the client wants no log messages. If it is not ok, it has answered.
func (x *exchange) logLevel() (level string, ok bool) {
	if x.client.era == legacy {
		level, _ = x.levels.Peek(x.sessionKey())
		return level, true
	}
	if raw := payload.Get(x.meta, mcpwire.MetaLogLevel); raw != nil {
		return x.readLevel(raw)
	}
	return "", true
}

func (x *exchange) readLevel(raw []byte) (level string, ok bool) {
	level, _ = payload.String(raw)
	if ok = slices.Contains(logLevels, level); !ok {
		x.reject(mcpwire.CodeInvalidParams, "The log level must be one of "+strings.Join(logLevels, ", ")+".", nil)
	}
	return level, ok
}

func (x *exchange) setLevel() {
	if level, ok := x.readLevel(payload.Get(x.Params, "level")); !ok {
		return
	} else if _, ok := x.authenticate(); ok {
		x.levels.Add(x.sessionKey(), level)
		x.result([]byte("{}"))
	}
}
