package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/postern/postern/internal/gate"
	"github.com/postern/postern/internal/telemetry"
)

// observe starts the metrics listener and the export of traces, each if it is
// asked for, and returns what ends them.
func observe(ctx context.Context, g *gate.Gate, o Options) (stop func(), err error) {
	traces, err := telemetry.NewTraces(ctx)
	if err != nil {
		return nil, fmt.Errorf("OpenTelemetry: %w", err)
	}
	var metrics *telemetry.Metrics
	mux := http.NewServeMux()
	scraped := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	if o.Metrics != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Metrics)
		if err != nil {
			return nil, fmt.Errorf("--metrics: %w", err)
		}
		metrics = telemetry.NewMetrics(g)
		mux.Handle("GET /metrics", metrics)
		go func() { _ = scraped.Serve(listener) }()
		o.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	}
	if metrics != nil || traces != nil {
		g.Observe(func(e *gate.Event) {
			if metrics != nil {
				metrics.Observe(e)
			}
			if traces != nil {
				traces.Observe(e)
			}
		})
	}
	return func() {
		_ = scraped.Close()
		if traces != nil {
			flushing, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			_ = traces.Shutdown(flushing) // the exporter logs what it cannot send
		}
	}, nil
}
