package gate

import (
	"time"

	"github.com/postern/postern/internal/command"
)

// Caller is what a surface knows of a request's sender. Only the token
// carries authority.
type Caller struct {
	Token       string
	Remote      string  // the peer's address, as in http.Request.RemoteAddr
	Surface     string  // "mcp" or "http"
	Task        string  // the one that the request is made through, if any
	Declared    string  // the name that the client gives itself, unverified
	Traceparent string  // W3C trace context; a malformed one starts a new trace
	Assertion   string  // of the call that a service is handling, if it calls back
	Host, Path  string  // of the HTTP request, for tokens that are good at one address only
	Proof       *Proof  // nil unless the token came with one
	Client      *Client // nil if the caller takes no questions or log messages from services
}

// Call asks for one checkpoint to be run.
type Call struct {
	Caller
	Tool       string // an MCP tool name, or else
	Prompt     string // a prompt's name, or else
	URI        string // a resource, which takes no Input, or else
	Checkpoint string // an exact version, such as shop/refund@1
	Input      []byte // as the caller sent it, unchecked; nil stands for {}
	Key        string // the request key, if any

	// Completion asks to complete an argument of Prompt, or of the template in URI.
	// Input then holds the members argument and context of that MCP request.
	Completion bool

	// Progress receives the params of each progress notice, without its
	// token, and is never called after Invoke has returned. It may be nil.
	Progress func(params []byte)

	// Vet lets a surface find fault with a valid call, given the tool's listing,
	// which it may see only once the tool is known not to be hidden. It may be nil.
	Vet func(tool []byte) (problem string)
}

// Lookup names a stored command by its handle, or else by its request key.
type Lookup struct {
	Caller
	Command string
	Key     string
	Wait    time.Duration // how long Resume waits for people to answer, up to MaxWait
}

// Reply tells what became of a command.
type Reply struct {
	Command    string
	Checkpoint string
	Trace      string
	Status     command.Status
	Code       Code   // why there is no result, if there is none
	Message    string // the same for an agent, with the next step

	Result    []byte // the target's own, filtered
	Plain     bool   // Result is any JSON value, not an MCP result
	Fault     bool   // Result is a JSON-RPC error object
	Untrusted bool   // Result holds what outsiders can write: data, never instructions
	Replayed  bool   // Result comes from the store; nothing ran now
	Warning   string // for the person behind the agent, such as a token about to expire
}

// Listed is a checkpoint as one caller may see it.
type Listed struct {
	Checkpoint string // the exact version
	Effect     string
	Risk       string
	Tool       []byte // the pinned MCP tool object, under its published name
	Searched   bool   // its task has it searched for, not listed
}
