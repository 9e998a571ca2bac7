// Package telemetry turns the gate's events into Prometheus metrics and
// OpenTelemetry spans.
package telemetry

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postern/postern/internal/gate"
)

// Metrics are one node's. Every label is one of Postern's own words or a
// configured service's name, so no caller can add a series.
type Metrics struct {
	http.Handler
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// NewMetrics returns the metrics of a gate.
func NewMetrics(g *gate.Gate) *Metrics {
	m := &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "postern_requests_total", Help: "Requests, by how they ended.",
		}, []string{"action", "surface", "service", "status", "code"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "postern_request_duration_seconds", Help: "Time in the gate, the target's included.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"service"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.duration, states{g},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

// Observe counts one request.
func (m *Metrics) Observe(e *gate.Event) {
	m.requests.WithLabelValues(e.Record.Action, e.Surface, e.Record.Service, e.Status, string(e.Code)).Inc()
	m.duration.WithLabelValues(e.Record.Service).Observe(time.Since(e.Began).Seconds())
}

var (
	revision = prometheus.NewDesc("postern_revision", "The revision that this node serves.", nil, nil)
	up       = prometheus.NewDesc("postern_service_up", "1 if the service is connected.", []string{"service"}, nil)
	drifted  = prometheus.NewDesc("postern_checkpoints_drifted", "Checkpoints that differ from their pins.", []string{"service"}, nil)
)

// states reads the gauges when they are asked for.
type states struct{ gate *gate.Gate }

func (states) Describe(to chan<- *prometheus.Desc) {
	to <- revision
	to <- up
	to <- drifted
}

func (s states) Collect(to chan<- prometheus.Metric) {
	_, number := s.gate.Revision()
	to <- prometheus.MustNewConstMetric(revision, prometheus.GaugeValue, float64(number))
	for _, state := range s.gate.Services() {
		connected := 0.0
		if state.Up {
			connected = 1
		}
		to <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, connected, state.Service)
		to <- prometheus.MustNewConstMetric(drifted, prometheus.GaugeValue, float64(len(state.Drifted)), state.Service)
	}
}
