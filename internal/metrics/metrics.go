// Package metrics serves a run's counts to Prometheus. No label holds a pod or a node name, so
// the number of series is bounded.
package metrics

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"podchurn/internal/model"
	"podchurn/internal/verify"
)

const (
	latencyName = "podchurn_latency_seconds"
	latencyHelp = "Latencies on the client's clock."
)

// The classic buckets double. The native ones are 4.4% apart, for a Prometheus that scrapes them.
var classicBuckets = prometheus.ExponentialBuckets(0.001, 2, 20)

const nativeFactor = 1.05

// counters is every metric but the latencies.
type counters struct {
	created, removed, heldBack, anomalies, apiErrors *prometheus.CounterVec
	inFlight                                         prometheus.Gauge
}

func setRequested(registry prometheus.Registerer, qps float64, simulated bool) {
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "podchurn_requested_pods_per_second", Help: "The rate that this process was asked for.",
		ConstLabels: prometheus.Labels{"simulated": fmt.Sprint(simulated)},
	}).Set(qps)
}

func newCounters(registry prometheus.Registerer) counters {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := counters{
		created:   counter("podchurn_pods_created_total", "Pods created.", "scenario"),
		removed:   counter("podchurn_pods_removed_total", "Pods seen gone.", "scenario"),
		heldBack:  counter("podchurn_slots_held_back_total", "Slots of the schedule that could not be used.", "reason"),
		anomalies: counter("podchurn_anomalies_total", "Pods, or nodes, that tripped a rule.", "rule", "severity"),
		apiErrors: counter("podchurn_api_errors_total", "API calls that failed.", "verb", "cause"),
		inFlight:  factory.NewGauge(prometheus.GaugeOpts{Name: "podchurn_pods_in_flight", Help: "Pods created and not yet gone."}),
	}
	// Each series starts at zero, since increase() misses the first sample of a new one.
	for _, rule := range verify.Rules {
		for _, severity := range rule.Severities() {
			c.anomalies.WithLabelValues(rule.Name, string(severity))
		}
	}
	return c
}

// Server holds the metrics and serves them at /metrics.
type Server struct {
	counters
	latency  *prometheus.HistogramVec
	registry *prometheus.Registry
	listener net.Listener
	server   *http.Server
}

// Listen starts to serve on address.
func Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w; pass another --metrics-addr, such as :9090", err)
	}
	registry := prometheus.NewRegistry()
	s := &Server{listener: listener, registry: registry, counters: newCounters(registry)}
	s.latency = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:                        latencyName,
		Help:                        latencyHelp,
		Buckets:                     classicBuckets,
		NativeHistogramBucketFactor: nativeFactor,
	}, []string{"latency"})
	registry.MustRegister(s.latency, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // It ends with Close.
	return s, nil
}

// Begin sets the requested rate. Only the preflight can tell whether its nodes are simulated.
func (s *Server) Begin(qps float64, simulated bool) { setRequested(s.registry, qps, simulated) }

// Address is where the metrics are served.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Close stops serving.
func (s *Server) Close() error { return s.server.Close() }

// Reached counts a milestone.
func (s *Server) Reached(milestone model.Milestone, state *model.PodState) {
	switch milestone {
	case model.Created:
		s.created.WithLabelValues(state.Scenario).Inc()
		s.inFlight.Inc()
	case model.Gone:
		s.removed.WithLabelValues(state.Scenario).Inc()
		s.inFlight.Dec()
	default:
	}
}

// Sampled records a latency.
func (s *Server) Sampled(latency model.Latency, took time.Duration) {
	s.latency.WithLabelValues(string(latency)).Observe(took.Seconds())
}

// Tripped counts an anomaly.
func (s *Server) Tripped(rule string, severity model.Severity) {
	s.anomalies.WithLabelValues(rule, string(severity)).Inc()
}

// Held counts a slot that was held back.
func (s *Server) Held(hold model.Hold) { s.heldBack.WithLabelValues(string(hold)).Inc() }

// Failed counts an API error.
func (s *Server) Failed(failure *model.Failure) {
	s.apiErrors.WithLabelValues(failure.Verb, string(failure.Cause)).Inc()
}
