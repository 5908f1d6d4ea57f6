package result

import (
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// The levels below which a p-value is significant. Latency is tested many times in one
// comparison, and its samples are not quite independent, so it has the stricter level.
const (
	RateAlpha    = 0.01
	LatencyAlpha = 0.001
)

// Comparison is how a new result differs from a base.
type Comparison struct {
	SchemaVersion int         `json:"schemaVersion"`
	Verdict       Verdict     `json:"verdict"`
	Reasons       []string    `json:"reasons"`
	Simulated     bool        `json:"simulated"`
	Base          ComparedRun `json:"base"`
	New           ComparedRun `json:"new"`
	Sizes         MinChange   `json:"sizes"`

	Differences []FactDifference  `json:"differences"`
	Anomalies   []RateChange      `json:"anomalies"`
	Signatures  []SignatureChange `json:"signatures,omitempty"`
	Latencies   []LatencyChange   `json:"latencies"`
	// Notes say what was left out.
	Notes []string `json:"notes,omitempty"`
}

// MinChange are the smallest changes that count.
type MinChange struct {
	// Relative applies to rates and latencies alike.
	Relative float64        `json:"relative"`
	Latency  model.Duration `json:"latency"`
}

// ComparedRun names one of the runs.
type ComparedRun struct {
	RunID   string  `json:"runId"`
	Verdict Verdict `json:"verdict"`
}

// Significance is the test result for one figure.
type Significance struct {
	// P is the chance of a change this large in this direction, if the runs were alike.
	P           float64 `json:"p"`
	Significant bool    `json:"significant"`
	Regression  bool    `json:"regression"`
}

// RateChange is one rule's rate in both runs.
type RateChange struct {
	Rule string `json:"rule"`
	// Class is set where the runs have several.
	Class    string         `json:"class,omitempty"`
	Severity model.Severity `json:"severity"`
	Base     stats.Rate     `json:"base"`
	New      stats.Rate     `json:"new"`
	Significance
}

// Title names the rule, and the class if there is one.
func (r *RateChange) Title() string {
	if r.Class == "" {
		return r.Rule
	}
	return r.Rule + " on " + r.Class
}

// LatencyChange is one percentile of one latency in both runs.
type LatencyChange struct {
	Latency    model.Latency `json:"latency"`
	Percentile float64       `json:"percentile"`
	BaseMs     float64       `json:"baseMs"`
	NewMs      float64       `json:"newMs"`
	BaseCount  int64         `json:"baseCount"`
	NewCount   int64         `json:"newCount"`
	// Needed, where set, is the samples per run that it takes to detect a rise: these runs have too few.
	Needed int64 `json:"neededSamples,omitempty"`
	Significance
}

// FactDifference is a setting or a part of the environment that the runs do not share.
type FactDifference struct {
	What string `json:"what"`
	Base string `json:"base"`
	New  string `json:"new"`
	// ChangesLoad says that it changes the load, so that the runs are not comparable.
	ChangesLoad bool `json:"unfair"`
}
