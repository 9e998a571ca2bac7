package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"
)

// Effect is what a call does.
type Effect string

// The effects. A checkpoint that names none is destructive.
const (
	Read        Effect = "read"
	Write       Effect = "write"
	Destructive Effect = "destructive"
)

// Checkpoint is one operation at one version. Once it is published, any change to
// it, or to its handler's types, needs a new Version.
type Checkpoint struct {
	Name        string   `json:"name"`
	Version     int      `json:"version"` // from 1
	Description string   `json:"description,omitempty"`
	Effect      Effect   `json:"effect,omitempty"`
	Risk        string   `json:"risk,omitempty"`      // only to raise it above what is usual for the effect
	Resource    []string `json:"resource,omitempty"`  // templates, such as "orders/{id}"
	Repeatable  bool     `json:"repeatable,omitzero"` // the same input twice does no harm
	Summary     string   `json:"summary,omitempty"`   // for an approver, such as "Refund order {id}"
}

// Failure is an error that the agent is told, such as "no such order". The text of
// any other error stays in this process, and leaves a write's outcome unknown.
type Failure string

func (f Failure) Error() string { return string(f) }

// Service is a native service: an http.Handler for the address that the operator
// configures. It runs nothing without Postern's assertion of that very call.
type Service struct {
	Verifier
	MaxInput int64        // bytes; 0 for 8 MiB, which is twice Postern's default
	Log      *slog.Logger // nil for the default

	checkpoints []published
	handlers    map[string]handler // by NAME@VERSION
	conflict    atomic.Bool
}

type published struct {
	Checkpoint
	Input  *jsonschema.Schema `json:"inputSchema"`
	Output *jsonschema.Schema `json:"outputSchema,omitzero"`
}

type handler func(ctx context.Context, call *Assertion, input []byte) (any, error)

// New returns a service with no checkpoints, given Postern's base URL and the service's name in postern.yaml.
func New(postern, name string) *Service {
	return &Service{Verifier: Verifier{Postern: postern, Audience: name}, handlers: map[string]handler{}}
}

// Handle adds a checkpoint, before the service serves. Its schemas come from In, a
// struct, and Out, as encoding/json reads them: a field is required unless it is
// omitempty or omitzero, and a `jsonschema` tag describes it.
// Like http.Handle, it panics on a programming error.
func Handle[In, Out any](s *Service, c Checkpoint, handle func(ctx context.Context, call *Assertion, in In) (Out, error)) {
	key := fmt.Sprintf("%s@%d", c.Name, c.Version)
	input, err := jsonschema.For[In](nil)
	output, outErr := jsonschema.For[Out](nil)
	if s.handlers[key] != nil {
		err = errors.New("it is added twice")
	}
	if err = cmp.Or(err, outErr); err != nil {
		panic(fmt.Sprintf("service: %s: %v", key, err))
	}
	if output.Type == "" && output.Types == nil { // any value
		output = nil
	}
	s.checkpoints = append(s.checkpoints, published{c, input, output})
	s.handlers[key] = func(ctx context.Context, call *Assertion, raw []byte) (any, error) {
		var in In
		if err := jsonv1.Unmarshal(raw, &in); err != nil {
			return nil, Failure("The input does not fit: " + err.Error())
		}
		return handle(ctx, call, in)
	}
}

// ServeHTTP answers a POST to any path that ends in /NAME@VERSION.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key, log := path.Base(r.URL.Path), cmp.Or(s.Log, slog.Default())
	name, _, _ := strings.Cut(key, "@")
	handle := s.handlers[key]
	if handle == nil || r.Method != http.MethodPost || s.conflict.Load() {
		http.NotFound(w, r)
		return
	}
	var call *Assertion
	input, err := io.ReadAll(http.MaxBytesReader(w, r.Body, cmp.Or(s.MaxInput, 8<<20)))
	if err == nil {
		call, err = s.Verify(r.Context(), r.Header.Get(AssertionHeader), name, input)
	}
	if err == nil && call.Checkpoint != s.Audience+"/"+key {
		err = ErrInput
	}
	if err != nil {
		log.Warn("call refused", "checkpoint", key, "error", err)
		status := http.StatusForbidden
		if errors.Is(err, ErrReplayed) { // 403 would say that the call has not run
			status = http.StatusConflict
		}
		http.Error(w, "This service takes only calls that Postern asserts, once each.", status)
		return
	}
	status := http.StatusOK
	result, err := handle(r.Context(), call, input)
	if failure, ok := errors.AsType[Failure](err); ok {
		status, result, err = http.StatusUnprocessableEntity, map[string]Failure{"error": failure}, nil
	}
	var body []byte
	if err == nil { // the schema of a map does not allow null
		body, err = json.Marshal(result, jsonv1.DefaultOptionsV1(), json.FormatNilMapAsNull(false))
	}
	if err != nil {
		log.Error("call failed", "checkpoint", key, "command", call.Command, "error", err)
		http.Error(w, "The call failed.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // Postern records a lost answer
}
