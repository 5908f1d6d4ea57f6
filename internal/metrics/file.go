package metrics

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// Text is what a last scrape of the run would have given, in Prometheus's text format. It is made from
// the summary, so that merged shards and killed runs have it too.
func Text(s *result.Summary) ([]byte, error) {
	registry := prometheus.NewRegistry()
	setRequested(registry, s.Rate.Requested, s.Simulated)
	c := newCounters(registry)
	add := func(counter *prometheus.CounterVec, n int, labels ...string) {
		if series, err := counter.GetMetricWithLabelValues(labels...); err == nil && n > 0 {
			series.Add(float64(n))
		}
	}
	c.inFlight.Set(float64(s.Pods.Leftover))
	for name, scenario := range s.Scenarios {
		add(c.created, scenario.Pods, name)
		// An older result does not count removals by scenario.
		if s.Pods.Leftover == 0 {
			add(c.removed, scenario.Pods, name)
		} else {
			add(c.removed, scenario.Removed, name)
		}
	}
	for hold, n := range s.HeldBackBy {
		add(c.heldBack, n, string(hold))
	}
	for rule, anomaly := range s.Anomalies {
		// add creates a series even for zero, and not every rule can have both severities.
		if anomaly.Violations > 0 {
			add(c.anomalies, anomaly.Violations, rule, string(model.Violation))
		}
		if warnings := anomaly.Pods - anomaly.Violations; warnings > 0 {
			add(c.anomalies, warnings, rule, string(model.Warning))
		}
	}
	for verb, causes := range s.API.Errors {
		for cause, n := range causes {
			add(c.apiErrors, n, verb, string(cause))
		}
	}
	registry.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		for _, name := range model.Latencies {
			if s.Latency[name].Count > 0 {
				metrics <- histogramOf(name, s.Latency[name])
			}
		}
	}))

	var text bytes.Buffer
	families, err := registry.Gather()
	for _, family := range families {
		_, writeErr := expfmt.MetricFamilyToText(&text, family)
		err = errors.Join(err, writeErr)
	}
	return text.Bytes(), err
}

func histogramOf(name model.Latency, latency stats.Latency) prometheus.Metric {
	description := prometheus.NewDesc(latencyName, latencyHelp, []string{"latency"}, nil)
	h, err := latency.Decode()
	if err != nil {
		return prometheus.NewInvalidMetric(description, err)
	}
	buckets := map[float64]uint64{}
	for _, bound := range classicBuckets {
		buckets[bound] = 0
	}
	for value, count := range h.ForEachBucket {
		first, _ := slices.BinarySearch(classicBuckets, time.Duration(value).Seconds())
		for _, bound := range classicBuckets[first:] {
			buckets[bound] += uint64(count)
		}
	}
	return prometheus.MustNewConstHistogram(description, uint64(latency.Count), h.Mean()*float64(latency.Count)/1e9, buckets, string(name))
}
