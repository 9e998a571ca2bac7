package telemetry

import (
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern/postern/internal/gate"
)

// Traces sends one span for each request, over OTLP.
type Traces struct {
	*sdk.TracerProvider
	tracer trace.Tracer
}

// NewTraces follows OpenTelemetry's environment variables. It returns nil
// unless they name an endpoint.
func NewTraces(ctx context.Context) (*Traces, error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "postern")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(self), sdk.WithIDGenerator(givenIDs{}))
	return &Traces{provider, provider.Tracer("postern")}, nil
}

// Observe makes the span of a request that has ended.
func (t *Traces) Observe(e *gate.Event) {
	var ids givenIDs
	ids.trace, _ = trace.TraceIDFromHex(e.Record.Trace) // the gate made or checked both
	ids.span, _ = trace.SpanIDFromHex(e.Span)
	ctx := context.WithValue(context.Background(), givenIDs{}, ids)
	if caller, err := trace.SpanIDFromHex(e.Caller); err == nil {
		ctx = trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: ids.trace, SpanID: caller, TraceFlags: trace.TraceFlags(0).WithSampled(e.Sampled),
		}))
	}
	r := &e.Record
	_, span := t.tracer.Start(ctx, strings.TrimSpace(r.Action+" "+r.Checkpoint), trace.WithTimestamp(e.Began), trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(
			attribute.String("postern.command", r.Command), attribute.String("postern.surface", e.Surface),
			attribute.String("postern.agent", r.Agent), attribute.String("postern.checkpoint", r.Checkpoint),
			attribute.StringSlice("postern.resources", r.Resources), attribute.Int64("postern.revision", r.Revision),
			attribute.String("postern.status", e.Status), attribute.String("postern.code", string(e.Code)), attribute.String("postern.rule", r.Rule),
		))
	if e.Status == "failed" || e.Code.HTTPStatus() >= 500 {
		span.SetStatus(codes.Error, string(e.Code))
	}
	span.End()
}

// givenIDs gives a span the ids that the audit log and the target already know it by.
type givenIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(givenIDs{}).(givenIDs)
	return ids.trace, ids.span
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, span := g.NewIDs(ctx)
	return span
}
