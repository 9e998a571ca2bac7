package demo

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/payload"
)

// shop is the sample service: an ordinary MCP server that knows nothing of Postern and does whatever it is asked.
type shop struct {
	token string // only the gateway holds it, so that agents cannot go round

	mu        sync.Mutex
	mailed    string // where the last receipt went
	customers map[int]*customer
	calls     int
}

func newShop() *shop { return &shop{token: rand.Text(), customers: sampleCustomers()} }

// received is how many tool calls have arrived, by which the tour shows that a refused one never did.
func (s *shop) received() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, _ := io.ReadAll(r.Body) // what is cut short does not parse
	message, err := mcpwire.Parse(body)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case !message.IsRequest():
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(s.answer(message))
	}
}

type object = map[string]any

func (s *shop) answer(request mcpwire.Message) []byte {
	var result object
	switch request.Method {
	case "initialize":
		result = object{"protocolVersion": mcpwire.Legacy, "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "shop", "version": "1"}}
	case "ping":
	case "tools/list":
		result = object{"tools": shopTools}
	case "tools/call":
		result = toolResult(s.call(request.Params))
	default:
		return mcpwire.AppendError(nil, request.ID, mcpwire.CodeMethodNotFound, "no such method", nil)
	}
	encoded, err := json.Marshal(result, json.Deterministic(true))
	if err != nil {
		return mcpwire.AppendError(nil, request.ID, mcpwire.CodeInternal, err.Error(), nil)
	}
	return mcpwire.AppendResult(nil, request.ID, encoded)
}

func (s *shop) call(params []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	var in arguments
	if err := json.Unmarshal(payload.Get(params, "arguments"), &in); err != nil {
		return nil, errors.New("the arguments do not fit the schema")
	}
	name, _ := payload.String(payload.Get(params, "name"))
	for _, tool := range shopTools {
		if tool.Name == name {
			value, err := tool.run(s, in)
			if err != nil {
				return nil, err
			}
			return json.Marshal(value, json.Deterministic(true))
		}
	}
	return nil, errors.New("no such tool")
}

func toolResult(value []byte, err error) object {
	if err != nil {
		return object{"isError": true, "content": []object{{"type": "text", "text": err.Error()}}}
	}
	return object{"structuredContent": jsontext.Value(value), "content": []object{{"type": "text", "text": string(value)}}}
}

func (s *shop) lastMailed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mailed
}
