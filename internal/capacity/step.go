// Package capacity is the search and the arithmetic behind "podchurn size". It knows
// nothing of clusters or files: a Runner sends its loads.
package capacity

import (
	"fmt"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// Limits that only a search has, beside those of a run.
const (
	LimitViolation verdict.Limit = "violation"
	LimitIdle      verdict.Limit = "idle-latency"
	LimitMaxQPS    verdict.Limit = "max-qps"
	LimitUnknown   verdict.Limit = "unfinished"
	LimitRoom      verdict.Limit = "room"
	LimitTarget    verdict.Limit = "target"
	// NotMeasured stands for the rate where only waves were asked about.
	NotMeasured verdict.Limit = "not-measured"
)

// Phase is a step's part in the search.
type Phase string

// The phases, in order.
const (
	Idle   Phase = "idle"
	Raise  Phase = "raise"
	Narrow Phase = "narrow"
	// Recheck tries the lowest lost step again, and Confirm the highest sustained one.
	Recheck Phase = "recheck"
	Confirm Phase = "confirm"
	// Repeat is for steps that contradict each other.
	Repeat Phase = "repeat"
)

// Step is one rate or one wave, which is then drained.
type Step struct {
	NodeType string  `json:"nodeType"`
	Phase    Phase   `json:"phase"`
	QPS      float64 `json:"qps"`
	Seconds  float64 `json:"seconds"`
	// Burst is the size of a wave. ReadyMs is when its last pod was ready, and zero if one never was.
	Burst   int     `json:"burst,omitempty"`
	ReadyMs float64 `json:"readyMs,omitempty"`

	Sustained bool          `json:"sustained"`
	Abandoned bool          `json:"abandoned,omitempty"`
	LimitedBy verdict.Limit `json:"limitedBy,omitempty"`
	Reason    string        `json:"reason,omitempty"`

	// These are of the pods after the warm-up. Teardown is from a job's end until its pod is gone.
	Pods           int     `json:"pods"`
	StartP50Ms     float64 `json:"startP50Ms"`
	StartP99Ms     float64 `json:"startP99Ms"`
	MeanStartMs    float64 `json:"meanStartMs"`
	MeanTeardownMs float64 `json:"meanTeardownMs"`
}

func (s *Step) level() float64 { return s.QPS + float64(s.Burst) }

// Load says in words what the step sent.
func (s *Step) Load() string {
	switch {
	case s.Phase == Idle:
		return "one by one"
	case s.Burst > 0:
		return fmt.Sprint("a wave of ", s.Burst)
	}
	return result.Number(s.QPS) + " pods/s"
}

// mayBeChance reports whether the step was lost to slowness, which other work can cause.
func (s *Step) mayBeChance() bool {
	return !s.Sustained && slices.Contains([]verdict.Limit{verdict.LimitNode, verdict.LimitAPI, verdict.LimitScheduler, verdict.LimitGenerator}, s.LimitedBy)
}
