package model

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Severity says whether an anomaly fails a run.
type Severity string

// The severities.
const (
	Violation Severity = "violation"
	Warning   Severity = "warning"
)

// Finding is the evidence for one anomaly, and one line of anomalies.jsonl.
type Finding struct {
	Rule      string    `json:"rule"`
	Severity  Severity  `json:"severity"`
	Detail    string    `json:"detail"`
	Time      time.Time `json:"time,omitzero"`
	Pod       string    `json:"pod,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	Node      string    `json:"node,omitempty"`
	Scenario  string    `json:"scenario,omitempty"`
	Container string    `json:"container,omitempty"`
	// Signatures has one, or for a pod whose node kept things, one for each kind and place.
	Signatures []Signature `json:"signatures,omitempty"`
	// ExitCode is set where the finding is about one termination of Container.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// Plan is zero for a pod whose create was not seen.
	Plan Plan `json:"plan,omitzero"`
	// RuntimeClass is set in a run of several.
	RuntimeClass string            `json:"runtimeClass,omitempty"`
	Simulated    bool              `json:"simulated,omitempty"`
	Timeline     []Step            `json:"timeline,omitempty"`
	Events       []Event           `json:"events,omitempty"`
	Status       *corev1.PodStatus `json:"status,omitempty"`

	// The rest needs a node agent. DeletedAtStage and Left are of a pod that left something behind.
	Sandboxes      []string   `json:"sandboxes,omitempty"`
	DeletedAtStage Stage      `json:"deletedAtStage,omitempty"`
	Left           []Resource `json:"left,omitempty"`
	Log            []string   `json:"log,omitempty"`
}

// Step is one line of a pod's timeline.
type Step struct {
	// Seconds counts from the pod's first step.
	Seconds float64 `json:"seconds"`
	// Record is the step's place in a stream that has no times.
	Record    int    `json:"record,omitempty"`
	What      string `json:"what"`
	Offending bool   `json:"offending,omitempty"`
}

// Excuse is a symptom that did not become a finding, and why not.
type Excuse struct {
	Explanation string `json:"-"`
	Pod         string `json:"pod"`
	Rule        string `json:"rule"`
	Symptom     string `json:"symptom"`
	Evidence    string `json:"evidence"`
	// Bounded says that too many such excuses make a run inconclusive. First is the pod's first by
	// this explanation.
	Bounded bool `json:"-"`
	First   bool `json:"-"`
}
