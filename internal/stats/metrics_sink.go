package stats

import (
	"time"

	"podchurn/internal/model"
)

// MetricsSink is told of each count as it is made, for live metrics.
type MetricsSink interface {
	Reached(model.Milestone, *model.PodState)
	Sampled(model.Latency, time.Duration)
	Tripped(rule string, severity model.Severity)
	Held(model.Hold)
	Failed(*model.Failure)
}

type noMetrics struct{}

func (noMetrics) Reached(model.Milestone, *model.PodState) {}
func (noMetrics) Sampled(model.Latency, time.Duration)     {}
func (noMetrics) Tripped(string, model.Severity)           {}
func (noMetrics) Held(model.Hold)                          {}
func (noMetrics) Failed(*model.Failure)                    {}
