// Package result is the stored outcome of every command: the schema of its files,
// and how they are written, read, migrated and merged. It uses no cluster.
package result

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// SchemaVersion is the version of summary.json that this build writes.
const SchemaVersion = 1

// Verdict is a run's or a scenario's outcome.
type Verdict = string

// The verdicts. Only a scenario is ever Skipped, Unsupported or Known, which is a failure that --known accepts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
	Skipped      Verdict = "skipped"
	Unsupported  Verdict = "unsupported"
	Known        Verdict = "known"
)

// ScenarioWords follow a count of the scenarios that have a verdict.
var ScenarioWords = map[Verdict]string{
	Pass:        "passed",
	Skipped:     "skipped",
	Unsupported: "unsupported",
	Known:       "failed in a known way",
	Fail:        "failed",
}

// Summary is summary.json. docs/reference/results.md describes each key.
type Summary struct {
	SchemaVersion int           `json:"schemaVersion"`
	Kind          model.RunKind `json:"kind"`
	// RecordedKind is the command that made the recording that a verify judged. Other streams have none.
	RecordedKind model.RunKind `json:"recordedKind,omitempty"`
	Verdict      Verdict       `json:"verdict"`
	Reasons      []string      `json:"reasons"`
	Finished     bool          `json:"finished"`
	Interrupted  bool          `json:"interrupted"`
	Simulated    bool          `json:"simulated"`
	Sandbox      model.Sandbox `json:"sandbox"`

	RunID     string       `json:"runId"`
	Seed      int64        `json:"seed"`
	Shard     *model.Shard `json:"shard,omitempty"`
	StartedAt time.Time    `json:"startedAt,omitzero"`
	EndedAt   time.Time    `json:"endedAt,omitzero"`
	// RunErrors keep a run from passing, whatever its pods did. Notes only inform.
	RunErrors []string `json:"mishaps,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	// CleanupErrors repeats the run errors that came after the load, and so cut nothing short.
	CleanupErrors []string `json:"cleanupErrors,omitempty"`
	// Unevenness names the eligible nodes that got no pods, or far fewer than their share.
	Unevenness []string `json:"unevenness,omitempty"`

	Rate stats.Throughput `json:"rate"`
	stats.Counts
	// NotChecked says, by rule, why the run could not have tripped it.
	NotChecked map[string]string `json:"notChecked"`
	// SkippedScenarios says, by scenario, why the cluster could not run it.
	SkippedScenarios map[string]string       `json:"skippedScenarios,omitempty"`
	Thresholds       []stats.ThresholdResult `json:"thresholds,omitempty"`
	Drift            []stats.Drift           `json:"drift,omitempty"`
	Growth           []model.Growth          `json:"growth,omitempty"`
	NodeChecks       []model.NodeCheck       `json:"nodeChecks,omitempty"`
	NodeAgents       []model.AgentReport     `json:"nodeAgents,omitempty"`
	// Repro and Explore are set where Kind says so.
	Repro   *Repro   `json:"repro,omitempty"`
	Explore *Explore `json:"explore,omitempty"`

	Settings    model.Settings    `json:"settings"`
	Environment model.Environment `json:"environment"`
}

// Result is the whole content of a result folder.
type Result struct {
	Summary  Summary
	Findings []model.Finding
	Windows  []stats.Window
	// Traces is not stored. It has the pods that a replay was asked about.
	Traces []model.Trace
	// Merged says that it was put together from shards, and is in no folder yet.
	Merged bool
	// dirs are the folders that it was loaded from. Their latency.hlog is read only on demand.
	dirs []string
}

// RunKind is the kind of run whose criteria apply. It is Verify only for a stream that podchurn did not record.
func (s *Summary) RunKind() model.RunKind { return cmp.Or(s.RecordedKind, s.Kind) }

// HasRates is false where the pods were chosen by what earlier ones showed.
func (s *Summary) HasRates() bool { return s.RunKind() != model.Explore }

// Fails reports whether a rule's anomalies fail the run.
func (s *Summary) Fails(rule string) bool {
	anomaly := s.Anomalies[rule]
	return anomaly != nil && anomaly.Violations > 0 && !anomaly.Allowed
}

// Violates reports whether a rule had a violation, allowed or not, in a class as RateOf takes it.
func (s *Summary) Violates(rule, class string) bool {
	anomaly := s.Anomalies[rule]
	return anomaly != nil && anomaly.Violations > 0 && s.RateOf(rule, class).Pods > 0
}

// RateOf is a rule's rate, over all pods or over those of one class of a run with several. It is zero for a rule that was not checked.
func (s *Summary) RateOf(rule, class string) stats.Rate {
	if own := s.Classes[class]; own != nil {
		return stats.RateOf(own.Tripped[rule], own.Exposed[rule])
	}
	if anomaly := s.Anomalies[rule]; anomaly != nil {
		return anomaly.Rate
	}
	return s.RuledOut[rule]
}

// LatencyUnderTest leaves out the pods of --versus, which the Latency of an earlier release has.
func (s *Summary) LatencyUnderTest(name model.Latency) stats.Latency {
	class := s.Classes[s.Environment.ClassNames()[0]]
	isAPICall := slices.Contains([]model.Latency{model.CreateLatency, model.DeleteLatency, model.SendLag, model.WatchLag}, name)
	if class != nil && !isAPICall {
		return class.Latency[name]
	}
	return s.Latency[name]
}

// ScenariosThat returns the names of the scenarios with that verdict, in order.
func (s *Summary) ScenariosThat(verdict Verdict) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Scenarios)), func(name string) bool { return s.Scenarios[name].Verdict != verdict })
}
