package kit

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Tool is a raw MCP tool object and what answers its calls. With no handler the arguments come back as text and as
// structured content.
type Tool struct {
	JSON   string
	Handle Handler
}

// Handler returns a raw result, or what Fault or Hangup gives. It may block.
type Handler func(*Call) string

// Read is a tool that says it only reads, with these raw schema properties.
func Read(name, properties string) Tool { return tool(name, properties, `{"readOnlyHint":true}`) }

// Write is a tool that says it writes and destroys nothing, so that it needs no confirmation.
func Write(name, properties string) Tool {
	return tool(name, properties, `{"readOnlyHint":false,"destructiveHint":false}`)
}

// Destructive is a tool that says it destroys, so that it needs confirmation.
func Destructive(name, properties string) Tool {
	return tool(name, properties, `{"destructiveHint":true}`)
}

func tool(name, properties, annotations string) Tool {
	return Tool{JSON: fmt.Sprintf(`{"name":%s,"description":%s,"inputSchema":{"type":"object","properties":%s},"annotations":%s}`,
		Quote(name), Quote("Runs "+name+"."), cmp.Or(properties, "{}"), annotations)}
}

// With returns the tool with this handler.
func (t Tool) With(handle Handler) Tool { return Tool{t.JSON, handle} }

// Text is a tool result of one text block.
func Text(text string) string { return `{"content":[{"type":"text","text":` + Quote(text) + `}]}` }

// Structured is a tool result that holds a raw JSON value twice, as servers send it.
func Structured(value string) string {
	return strings.TrimSuffix(Text(value), "}") + `,"structuredContent":` + value + `}`
}

// Fault makes a handler answer with a JSON-RPC error.
func Fault(code int, message string) string {
	return fmt.Sprintf(`%s{"code":%d,"message":%s}`, faultMark, code, Quote(message))
}

// Hangup makes a handler drop the connection, or end the stdio child, with no answer.
const Hangup = "\x00hangup"

const faultMark = "\x00fault"

// Call is a request that a target received.
type Call struct {
	Method, Tool      string
	Arguments, Params string          // raw JSON
	Header            http.Header     // nil over stdio
	Context           context.Context // ends when the caller hangs up or the test ends

	send func(message string)
}

// Progress sends a progress notification at once, if the caller asked for them.
func (c *Call) Progress(done int) {
	if token := Raw(c.Params, "_meta", "progressToken"); token != "" {
		c.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d}}`, token, done))
	}
}

// Target is an MCP server of the older era that a test scripts. Its handlers run in the test's process, also when
// Postern reaches it as a stdio child.
type Target struct {
	t        testing.TB
	mu       sync.Mutex
	tools    []Tool
	methods  map[string]Handler
	received []*Call
	streams  map[*int]func(message string)
	url      func() string
	relay    func() string
}

// NewTarget returns a target that publishes these tools.
func NewTarget(t testing.TB, tools ...Tool) *Target {
	s := &Target{t: t, tools: tools, methods: map[string]Handler{}, streams: map[*int]func(string){}}
	s.url, s.relay = sync.OnceValue(s.listenHTTP), sync.OnceValue(s.listenRelay)
	return s
}

// Publish replaces the tools, and tells those who listen that the list changed.
func (s *Target) Publish(tools ...Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = tools
	for _, send := range s.streams {
		send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	}
}

// Handle takes over a method, such as tools/list or initialize.
func (s *Target) Handle(method string, handle Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.methods[method] = handle
}

// Received returns the requests and notifications of one method, in order of arrival.
func (s *Target) Received(method string) []*Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(c *Call) bool { return c.Method != method })
}

// Calls is the ledger of tool calls. A call is entered before its handler runs.
func (s *Target) Calls() []*Call { return s.Received("tools/call") }

// WantCalls fails the test unless exactly n tool calls have arrived.
func (s *Target) WantCalls(n int) []*Call {
	s.t.Helper()
	calls := s.Calls()
	if len(calls) != n {
		s.t.Fatalf("the target received %d calls, want %d", len(calls), n)
	}
	return calls
}

// answer handles one message, and reports whether the connection may stay.
func (s *Target) answer(message string, call *Call) bool {
	call.Method, call.Params = Get(message, "method"), Raw(message, "params")
	call.Tool, call.Arguments = Get(call.Params, "name"), Raw(call.Params, "arguments")
	handle := s.enter(call)
	id := Raw(message, "id")
	if id == "" || call.Method == "" {
		return true
	}
	result, member := handle(call), "result"
	if result == Hangup {
		return false
	}
	if fault, ok := strings.CutPrefix(result, faultMark); ok {
		result, member = fault, "error"
	}
	// Both transports frame by lines, and in valid JSON a line break is only ever white space.
	call.send(strings.ReplaceAll(`{"jsonrpc":"2.0","id":`+id+`,"`+member+`":`+result+`}`, "\n", " "))
	return true
}

// enter records a call and finds its handler.
func (s *Target) enter(call *Call) Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, call)
	if handle := s.methods[call.Method]; handle != nil {
		return handle
	}
	result := Fault(-32601, "no such method")
	switch call.Method {
	case "initialize":
		result = `{"protocolVersion":"` + OldEra + `","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"kit","version":"1"}}`
	case "ping":
		result = `{}`
	case "tools/list":
		var list []string
		for _, tool := range s.tools {
			list = append(list, tool.JSON)
		}
		result = `{"tools":[` + strings.Join(list, ",") + `]}`
	case "tools/call":
		switch i := slices.IndexFunc(s.tools, func(t Tool) bool { return Get(t.JSON, "name") == call.Tool }); {
		case i < 0:
			result = Fault(-32602, "no such tool")
		case s.tools[i].Handle != nil:
			return s.tools[i].Handle
		default:
			result = Structured(cmp.Or(call.Arguments, "{}"))
		}
	}
	return func(*Call) string { return result }
}

// subscribe has change notices sent to a stream until the returned function is called.
func (s *Target) subscribe(send func(string)) (cancel func()) {
	key := new(int)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[key] = send
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, key)
	}
}
