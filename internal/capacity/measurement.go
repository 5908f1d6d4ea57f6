package capacity

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// sample is one pod's times, in seconds. At counts from the step's start, and the rest from the
// pod's create. Life is zero until the pod is gone, and for one that was deleted early.
type sample struct{ At, Schedule, Start, Life float64 }

// measurement is the data of one step at a constant rate.
type measurement struct {
	Summary *result.Summary
	Samples []*sample
	// WarmUp and Job are in seconds, and IdleStart is the median start latency on idle nodes.
	WarmUp, Job, IdleStart float64
	Abandoned              bool
	// Sequential says that the pods came one at a time, so that there can be no backlog.
	Sequential bool
}

// startTime picks a sample's start time.
func startTime(s *sample) float64 { return s.Start }

func wholeMillis(seconds float64) float64 { return math.Round(seconds * 1000) }

func lifetime(s *sample) float64 { return s.Life }

func column(samples []*sample, of func(*sample) float64) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	return values
}

func (m *measurement) afterWarmUp() []*sample {
	return slices.DeleteFunc(slices.Clone(m.Samples), func(s *sample) bool { return s.At < m.WarmUp })
}

// judge says whether the rate was sustained, and if not, what limited it.
func (m *measurement) judge() result.SizeStep {
	samples := m.afterWarmUp()
	if m.Abandoned && len(samples) < minSamples {
		samples = m.Samples
	}
	step := result.SizeStep{QPS: m.Summary.Rate.Requested, Abandoned: m.Abandoned, Pods: len(samples)}
	m.setLatencies(&step, samples)
	step.LimitedBy, step.Reason = m.findLimit(samples)
	step.GaveOut = gaveOut(step.LimitedBy, m.Summary)
	step.Sustained = step.LimitedBy == ""
	return step
}

func (m *measurement) setLatencies(step *result.SizeStep, samples []*sample) {
	if len(samples) == 0 {
		return
	}
	starts := column(samples, startTime)
	slices.Sort(starts)
	step.StartP50Ms = wholeMillis(stats.Median(starts))
	step.StartP99Ms = wholeMillis(stat.Quantile(0.99, stat.Empirical, starts, nil))
	step.MeanStartMs = wholeMillis(stat.Mean(starts, nil))
	var teardowns []float64
	for _, s := range samples {
		if s.Life != 0 {
			teardowns = append(teardowns, s.Life-s.Start-m.Job)
		}
	}
	if len(teardowns) > 0 {
		step.MeanTeardownMs = wholeMillis(max(stat.Mean(teardowns, nil), 0))
	}
}

func (m *measurement) findLimit(samples []*sample) (result.Limit, string) {
	s := m.Summary
	if reason := firstViolation(s); reason != "" {
		return result.LimitViolation, reason
	}
	if len(s.RunErrors) > 0 {
		return result.LimitUnknown, s.RunErrors[0]
	}
	// A backlog also fills the in-flight limit, so it is checked first.
	growth := max(m.backlogGrowth(samples, startTime), m.backlogGrowth(samples, lifetime))
	if growth > growthLimit && !m.Sequential {
		return m.bottleneck(samples), fmt.Sprintf("the backlog grew: latency rose by %.2f s per second", growth)
	}
	for _, threshold := range s.Thresholds {
		if threshold.Outcome == stats.Broken {
			return m.limitOfThreshold(threshold, samples), threshold.Threshold + " " + threshold.Description()
		}
	}
	if missed := s.Pods.HeldBack + s.Pods.CreateFailed; float64(missed) > growthLimit*float64(s.Pods.Slots-s.Pods.Background) {
		return limitOfMissedSlots(s), fmt.Sprintf("%d of %d pods were held back or could not be created", missed, s.Pods.Slots-s.Pods.Background)
	}
	unjudged := slices.IndexFunc(s.Thresholds, func(r stats.ThresholdResult) bool {
		return r.Outcome == stats.NoSamples || r.Outcome == stats.Distorted
	})
	switch {
	case s.Problems[model.Overloaded].Pods > 0:
		return result.LimitNode, "pods timed out in the node's queue"
	case s.Problems[model.NodeStalled].Pods > 0:
		return result.LimitNode, s.Problems[model.NodeStalled].Example
	case m.Abandoned:
		return m.bottleneck(samples), "the backlog grew too fast to finish the step"
	case unjudged >= 0:
		return result.LimitUnknown, s.Thresholds[unjudged].Threshold + " " + s.Thresholds[unjudged].Description()
	case len(samples) == 0 || len(s.Problems) > 0:
		return result.LimitUnknown, s.Reasons[0]
	}
	return limitOfCoverage(s)
}

// limitOfCoverage keeps a step from being sustained in which too many pods were excused or unobserved, or that
// lacked its background pods.
func limitOfCoverage(s *result.Summary) (result.Limit, string) {
	if gaps := append(verdict.MissingBackground(s), verdict.CoverageGaps(s)...); len(gaps) > 0 {
		return result.LimitUnknown, gaps[0]
	}
	return "", ""
}

func firstViolation(s *result.Summary) string {
	for _, rule := range verify.ByLikelyCause(maps.Keys(s.Anomalies)) {
		if s.Fails(rule) {
			return fmt.Sprintf("%s on %d %s", rule, s.Anomalies[rule].Pods, verify.UnitOf(rule))
		}
	}
	return ""
}

func limitOfMissedSlots(s *result.Summary) result.Limit {
	if limit := verdict.LimitedBy(s); limit != result.LimitNode || verdict.NodesWereSlow(s) {
		return limit
	}
	// The nodes were full, not slow: how fast they can start pods is still open.
	return result.LimitInFlight
}

func (m *measurement) limitOfThreshold(threshold stats.ThresholdResult, samples []*sample) result.Limit {
	switch model.Latency(threshold.Subject()) {
	case model.CreateLatency, model.DeleteLatency, model.WatchLag, stats.APIErrorRate:
		return result.LimitAPI
	case model.ScheduleLatency:
		return result.LimitScheduler
	case model.SendLag:
		return result.LimitGenerator
	default:
		return m.bottleneck(samples)
	}
}

// bottleneck says where the step's last pods spent their extra time, compared with an idle start.
func (m *measurement) bottleneck(samples []*sample) result.Limit {
	if len(samples) == 0 || verdict.NodesWereSlow(m.Summary) {
		return result.LimitNode
	}
	last := samples[2*len(samples)/3:]
	startDelay := stats.Median(column(last, startTime)) - m.IdleStart
	lifeDelay := stats.Median(column(last, lifetime)) - m.Job - m.IdleStart
	half := max(startDelay, lifeDelay, m.IdleStart) / 2
	inAPI := max(m.Summary.Latency[model.CreateLatency].P90Ms, m.Summary.Latency[model.WatchLag].P90Ms) / 1000
	inScheduler := stats.Median(column(last, func(s *sample) float64 { return s.Schedule }))
	switch {
	case inAPI > half:
		return result.LimitAPI
	case inScheduler > half:
		return result.LimitScheduler
	default:
		return result.LimitNode
	}
}
