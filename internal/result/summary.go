// Package result is a run's stored outcome: the schema of its files, the verdict that follows
// from them, and how they are written, read and merged. It knows nothing of clusters.
package result

import (
	"time"

	"podchurn/internal/leak"
	"podchurn/internal/pod"
	"podchurn/internal/room"
	"podchurn/internal/stats"
)

// SchemaVersion is the version of summary.json that this build writes.
const SchemaVersion = 1

// Verdict is a run's or a scenario's outcome.
type Verdict = string

// The verdicts. Only a scenario is ever Skipped.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
	Skipped      Verdict = "skipped"
)

// Kind is the command that gave a result.
type Kind string

// The kinds of result.
const (
	Churn  Kind = "churn"
	Check  Kind = "check"
	Verify Kind = "verify"
)

// Sandbox says where the canary pod ran.
type Sandbox string

// The sandboxes.
const (
	InVM           Sandbox = "vm"
	OnHost         Sandbox = "host"
	UnknownSandbox Sandbox = "unknown"
)

// Summary is summary.json. docs/results.md describes each key.
type Summary struct {
	SchemaVersion int      `json:"schemaVersion"`
	Kind          Kind     `json:"kind"`
	Verdict       Verdict  `json:"verdict"`
	Reasons       []string `json:"reasons"`
	Finished      bool     `json:"finished"`
	Interrupted   bool     `json:"interrupted"`
	Simulated     bool     `json:"simulated"`
	Sandbox       Sandbox  `json:"sandbox"`

	RunID     string    `json:"runId"`
	Seed      int64     `json:"seed"`
	Shard     *Shard    `json:"shard,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Mishaps keep a run from passing, whatever its pods did. Notes only inform.
	Mishaps []string `json:"mishaps,omitempty"`
	Notes   []string `json:"notes,omitempty"`

	Rate Rate `json:"rate"`
	stats.Counts
	// NotChecked says, by rule, why the run could not have tripped it.
	NotChecked map[string]string `json:"notChecked"`
	// SkippedScenarios says, by scenario, why the cluster could not run it.
	SkippedScenarios map[string]string       `json:"skippedScenarios,omitempty"`
	Thresholds       []stats.ThresholdResult `json:"thresholds,omitempty"`
	Drift            []stats.Drift           `json:"drift,omitempty"`
	NodeChecks       []leak.Check            `json:"nodeChecks,omitempty"`

	Settings    Settings    `json:"settings"`
	Environment Environment `json:"environment"`
}

// Shard is one of several processes that share a run.
type Shard struct {
	// Index counts from 0.
	Index int `json:"index"`
	Of    int `json:"of"`
}

// Rate is in pods a second.
type Rate struct {
	Requested   float64 `json:"requested"`
	Achieved    float64 `json:"achieved"`
	LoadSeconds float64 `json:"loadSeconds"`
	// Cluster is the removals a second while the cap was full: the cluster's own pace.
	Cluster float64 `json:"cluster,omitempty"`
}

// CapSource says what set the in-flight cap.
type CapSource string

// The sources of a cap.
const (
	CapFromNodes   CapSource = "nodes"
	CapFromQuota   CapSource = "quota"
	CapFromFlag    CapSource = "flag"
	CapFromDefault CapSource = "default"
)

// Settings are what a run was asked to do.
type Settings struct {
	// Command repeats the run.
	Command       string       `json:"command"`
	Duration      pod.Duration `json:"duration,omitempty"`
	Count         int          `json:"count,omitempty"`
	Workers       int          `json:"workers,omitempty"`
	MaxInFlight   int          `json:"maxInFlight,omitempty"`
	CapSource     CapSource    `json:"capSource,omitempty"`
	DeleteAfter   string       `json:"deleteAfter,omitempty"`
	Mix           []Share      `json:"mix,omitempty"`
	Image         string       `json:"image,omitempty"`
	StartTimeout  pod.Duration `json:"startTimeout,omitempty"`
	DeleteTimeout pod.Duration `json:"deleteTimeout,omitempty"`
	Window        pod.Duration `json:"window,omitempty"`
	MinRate       float64      `json:"minRate,omitempty"`
	// Allow is, by rule, the highest rate that does not fail the run.
	Allow map[string]float64 `json:"allow,omitempty"`
}

// Share is a scenario's part of the mix, from 0 to 1.
type Share struct {
	Scenario string  `json:"scenario"`
	Share    float64 `json:"share"`
}

// Environment is where a run took place. It holds no address and no credential.
type Environment struct {
	Podchurn     string         `json:"podchurn"`
	Context      string         `json:"context,omitempty"`
	Namespace    string         `json:"namespace,omitempty"`
	Server       string         `json:"serverVersion,omitempty"`
	RuntimeClass string         `json:"runtimeClass,omitempty"`
	Handler      string         `json:"handler,omitempty"`
	Overhead     room.Resources `json:"overhead,omitzero"`
	// GuestKernel is the kernel that the canary pod saw.
	GuestKernel string      `json:"guestKernel,omitempty"`
	Nodes       []room.Node `json:"nodes,omitempty"`
}

// Result is the whole content of a result folder.
type Result struct {
	Summary  Summary
	Findings []pod.Finding
	Windows  []stats.Window
	// Merged says that it was put together from shards, and is in no folder yet.
	Merged bool
	// latencyLog is latency.hlog, which stays encoded.
	latencyLog []byte
}
