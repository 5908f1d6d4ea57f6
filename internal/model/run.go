package model

import (
	"cmp"
	"slices"
	"strings"

	"podchurn/internal/room"
)

// RunInfo is what a run was asked to do, and where. It opens a recording, beside the JudgeConfig.
type RunInfo struct {
	Kind RunKind `json:"kind"`
	// RecordedKind is the command that made a recording, where Kind is Verify.
	RecordedKind RunKind `json:"-"`
	Seed         int64   `json:"seed"`
	Shard        *Shard  `json:"shard,omitempty"`
	// QPS is the requested rate. A load that waits for room has none.
	QPS              float64           `json:"qps,omitempty"`
	Thresholds       []string          `json:"thresholds,omitempty"`
	Sandbox          Sandbox           `json:"sandbox"`
	SkippedScenarios map[string]string `json:"skippedScenarios,omitempty"`
	Notes            []string          `json:"notes,omitempty"`
	Settings         Settings          `json:"settings"`
	Environment      Environment       `json:"environment"`
}

// RunKind is the command that gave a result.
type RunKind string

// The kinds of result.
const (
	Churn  RunKind = "churn"
	Check  RunKind = "check"
	Verify RunKind = "verify"
	Repro  RunKind = "repro"
)

// Sandbox says where the canary pod ran.
type Sandbox string

// The sandboxes.
const (
	InVM           Sandbox = "vm"
	OnHost         Sandbox = "host"
	UnknownSandbox Sandbox = "unknown"
	// NoSandbox says that kwok simulates every node, so that nothing runs.
	NoSandbox Sandbox = "none"
)

// Shard is one of several processes that share a run.
type Shard struct {
	// Index counts from 0.
	Index int `json:"index"`
	Of    int `json:"of"`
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
	Command     string    `json:"command"`
	Duration    Duration  `json:"duration,omitempty"`
	Count       int       `json:"count,omitempty"`
	Workers     int       `json:"workers,omitempty"`
	MaxInFlight int       `json:"maxInFlight,omitempty"`
	CapSource   CapSource `json:"capSource,omitempty"`
	DeleteAfter string    `json:"deleteAfter,omitempty"`
	Shape       Shape     `json:"shape,omitzero"`
	// Keep is nil unless --keep was given.
	Keep          *float64 `json:"keep,omitempty"`
	Mix           []Share  `json:"mix,omitempty"`
	Image         string   `json:"image,omitempty"`
	StartTimeout  Duration `json:"startTimeout,omitempty"`
	DeleteTimeout Duration `json:"deleteTimeout,omitempty"`
	Window        Duration `json:"window,omitempty"`
	MinRate       float64  `json:"minRate,omitempty"`
	// RequireVM says that a Kata class must run its pods in a VM for the run to pass.
	RequireVM bool `json:"requireVM,omitempty"`
	// Allow is, by rule, the highest rate that does not fail the run.
	Allow map[string]float64 `json:"allow,omitempty"`
	// Chaos is the share of pods that each fault is planned for.
	Chaos map[Fault]float64 `json:"chaos,omitempty"`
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
	// Versus has the classes that ran beside the one above, which is the class under test.
	Versus []Class `json:"versus,omitempty"`
}

// NoRuntimeClass is the name of the cluster's default runtime.
const NoRuntimeClass = "none"

// Class is a RuntimeClass, and what its canary saw.
type Class struct {
	Name        string         `json:"name"`
	Handler     string         `json:"handler,omitempty"`
	Overhead    room.Resources `json:"overhead,omitzero"`
	Sandbox     Sandbox        `json:"sandbox,omitempty"`
	GuestKernel string         `json:"guestKernel,omitempty"`
}

// IsKata goes by the names of the class and its handler.
func (c Class) IsKata() bool { return strings.Contains(c.Name+" "+c.Handler, "kata") }

// IsRemote reports whether each pod of the class is a paid VM in a cloud.
func (c Class) IsRemote() bool {
	words := c.Name + " " + c.Handler
	return strings.Contains(words, "remote") || strings.Contains(words, "peer")
}

// Classes lists the class under test, and then the others.
func (e *Environment) Classes() []Class {
	return append([]Class{{Name: cmp.Or(e.RuntimeClass, NoRuntimeClass), Handler: e.Handler, Overhead: e.Overhead, GuestKernel: e.GuestKernel}}, e.Versus...)
}

// ClassNames lists their names.
func (e *Environment) ClassNames() (names []string) {
	for _, class := range e.Classes() {
		names = append(names, class.Name)
	}
	return names
}

// Swept is what a sweep came upon, by pod name.
type Swept struct {
	// Listed is false where the pods could not even be listed.
	Listed bool `json:"listed"`
	// Found was there when the sweep began, and Left still is.
	Found []string `json:"found,omitempty"`
	Left  []string `json:"left,omitempty"`
	// Canaries counts those among Left that belong to no load.
	Canaries int `json:"canaries,omitempty"`
	// Note says what the cluster has yet to finish by itself.
	Note string `json:"note,omitempty"`
}

// AddNote returns the notes with the sweep's own, if it has one. It does not change them.
func (s *Swept) AddNote(notes []string) []string {
	if s.Note == "" {
		return notes
	}
	return append(slices.Clip(notes), s.Note)
}
