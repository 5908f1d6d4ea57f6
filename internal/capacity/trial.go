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

// This file judges what a step measured.

// Sample is one pod's times, in seconds. At counts from the step's start, and the rest from the
// pod's create. Life is zero until the pod is gone, and for one that was deleted early.
type Sample struct{ At, Schedule, Start, Life float64 }

// Trial is what was measured in a step.
type Trial struct {
	Summary *result.Summary
	Samples []*Sample
	// WarmUp and Job are in seconds, and IdleStart is the median start on idle nodes.
	WarmUp, Job, IdleStart float64
	// Closed says that the pods came one at a time, so that there can be no backlog.
	Abandoned, Closed bool
}

// StartOf picks a sample's start time.
func StartOf(s *Sample) float64 { return s.Start }

func lifeOf(s *Sample) float64 { return s.Life }

func column(samples []*Sample, of func(*Sample) float64) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	return values
}

func (t *Trial) settled() []*Sample {
	return slices.DeleteFunc(slices.Clone(t.Samples), func(s *Sample) bool { return s.At < t.WarmUp })
}

// Judge says whether a trial's rate was sustained, and if not, what gave out.
func (t *Trial) Judge() result.SizeStep {
	settled := t.settled()
	if t.Abandoned && len(settled) < minSamples {
		settled = t.Samples
	}
	step := result.SizeStep{QPS: t.Summary.Rate.Requested, Abandoned: t.Abandoned, Pods: len(settled)}
	t.measure(&step, settled)
	step.LimitedBy, step.Reason = t.findLimit(settled)
	step.Sustained = step.LimitedBy == ""
	return step
}

func (t *Trial) measure(step *result.SizeStep, samples []*Sample) {
	if len(samples) == 0 {
		return
	}
	starts := column(samples, StartOf)
	slices.Sort(starts)
	millis := func(seconds float64) float64 { return math.Round(seconds * 1000) }
	step.StartP50Ms, step.StartP99Ms = millis(stats.Median(starts)), millis(stat.Quantile(0.99, stat.Empirical, starts, nil))
	step.MeanStartMs = millis(stat.Mean(starts, nil))
	if whole := slices.DeleteFunc(slices.Clone(samples), func(s *Sample) bool { return s.Life == 0 }); len(whole) > 0 {
		step.MeanTeardownMs = millis(max(stat.Mean(column(whole, func(s *Sample) float64 { return s.Life - s.Start - t.Job }), nil), 0))
	}
}

func (t *Trial) findLimit(samples []*Sample) (result.Limit, string) {
	s := t.Summary
	if reason := violationIn(s); reason != "" {
		return result.LimitViolation, reason
	}
	if len(s.RunErrors) > 0 {
		return result.LimitUnknown, s.RunErrors[0]
	}
	// A backlog explains a full cap, so it is looked for first.
	growth := max(Growth(samples, StartOf), Growth(samples, lifeOf))
	if growth > growthLimit && !t.Closed {
		return t.slowPart(samples), fmt.Sprintf("the backlog grew: pods took %.2f s longer with each second", growth)
	}
	for _, threshold := range s.Thresholds {
		if threshold.Outcome == stats.Broken {
			return t.ownerOf(threshold, samples), threshold.Threshold + " " + threshold.Story()
		}
	}
	if lost := s.Pods.HeldBack + s.Pods.CreateFailed; float64(lost) > growthLimit*float64(s.Pods.Slots) {
		return limitOfSlots(s), fmt.Sprintf("%d of %d slots could not be used", lost, s.Pods.Slots)
	}
	unjudged := slices.IndexFunc(s.Thresholds, func(r stats.ThresholdResult) bool {
		return r.Outcome == stats.NoSamples || r.Outcome == stats.Distorted
	})
	switch {
	case s.Problems[model.Overloaded].Pods > 0:
		return result.LimitNode, "pods timed out in the node's queue"
	case s.Problems[model.NodeStalled].Pods > 0:
		return result.LimitNode, s.Problems[model.NodeStalled].Example
	case t.Abandoned:
		return t.slowPart(samples), "the backlog ran away"
	case unjudged >= 0:
		return result.LimitUnknown, s.Thresholds[unjudged].Threshold + " " + s.Thresholds[unjudged].Story()
	case len(samples) == 0 || len(s.Problems) > 0:
		return result.LimitUnknown, s.Reasons[0]
	}
	return "", ""
}

func violationIn(s *result.Summary) string {
	for _, rule := range verify.ByLikelyCause(maps.Keys(s.Anomalies)) {
		if s.Fails(rule) {
			return fmt.Sprintf("%s on %d %s", rule, s.Anomalies[rule].Pods, verify.UnitOf(rule))
		}
	}
	return ""
}

func limitOfSlots(s *result.Summary) result.Limit {
	if limit := verdict.LimitedBy(s); limit != result.LimitNode || verdict.NodesWereSlow(s) {
		return limit
	}
	// The nodes were full, not slow: how fast they can start pods is still open.
	return result.LimitCap
}

func (t *Trial) ownerOf(threshold stats.ThresholdResult, samples []*Sample) result.Limit {
	switch model.Latency(threshold.Subject()) {
	case model.CreateLatency, model.DeleteLatency, model.WatchLag, stats.APIErrorRate:
		return result.LimitAPI
	case model.ScheduleLatency:
		return result.LimitScheduler
	case model.SendLag:
		return result.LimitGenerator
	default:
		return t.slowPart(samples)
	}
}

// slowPart says where the step's last pods lost their time, against an idle start.
func (t *Trial) slowPart(samples []*Sample) result.Limit {
	if len(samples) == 0 || verdict.NodesWereSlow(t.Summary) {
		return result.LimitNode
	}
	late := samples[2*len(samples)/3:]
	lost := stats.Median(column(late, StartOf)) - t.IdleStart
	lost = max(lost, stats.Median(column(late, lifeOf))-t.Job-t.IdleStart)
	inAPI := max(t.Summary.Latency[model.CreateLatency].P90Ms, t.Summary.Latency[model.WatchLag].P90Ms) / 1000
	switch half := max(lost/2, t.IdleStart/2); {
	case inAPI > half:
		return result.LimitAPI
	case stats.Median(column(late, func(s *Sample) float64 { return s.Schedule })) > half:
		return result.LimitScheduler
	default:
		return result.LimitNode
	}
}
