package cluster

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// NoRuntimeClass asks for the cluster's default runtime.
const NoRuntimeClass = "none"

// Plan is what a run wants of a cluster.
type Plan struct {
	RunID string
	Shard *model.Shard
	// Namespace is empty for one of the run's own, and RuntimeClass for the cluster's Kata class.
	Namespace, RuntimeClass string
	Mix                     []scenario.Weighted
	Pods                    scenario.Options
	StartTimeout            time.Duration
	// DryRun creates nothing, not even a namespace.
	DryRun bool
}

// PreflightResult is what preflight found.
type PreflightResult struct {
	// Scenarios are the scenarios that the cluster can run, and Admitted their pods as it would store them.
	Scenarios []workload.PreparedScenario
	Admitted  map[string]*corev1.Pod
	// Skipped says, by scenario, why the cluster cannot run it.
	Skipped map[string]string

	// Environment lists only the nodes that the pods may go to, and none where nodes cannot be read.
	Environment model.Environment
	// PerPod is the most that a pod takes, overhead included, and QuotaRoom how many the quotas admit.
	PerPod    room.Resources
	QuotaRoom int
	// KubeletVersion is assumed where nodes cannot be read.
	KubeletVersion string
	WatchesEvents  bool

	Sandbox model.Sandbox
	// CanaryStart is how long the canary took from its binding to its start.
	CanaryStart time.Duration
	Notes       []string
}

// NewPreflightResult returns a preflight of which nothing is known yet.
func NewPreflightResult() *PreflightResult {
	return &PreflightResult{Admitted: map[string]*corev1.Pod{}, Skipped: map[string]string{}, QuotaRoom: room.Unlimited, Sandbox: model.UnknownSandbox}
}

// Admit adds a scenario that the cluster can run.
func (s *PreflightResult) Admit(kind workload.PreparedScenario, admitted *corev1.Pod) {
	s.Scenarios = append(s.Scenarios, kind)
	s.Admitted[kind.Name] = admitted
	s.PerPod = s.PerPod.Max(room.Requested(admitted))
}

func (s *PreflightResult) skip(name, reason string) {
	s.Skipped[name] = reason
	s.Scenarios = slices.DeleteFunc(s.Scenarios, func(kind workload.PreparedScenario) bool { return kind.Name == name })
}

func (s *PreflightResult) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Room is how many pods fit at once, and what says so. It is room.Unlimited where nothing does.
func (s *PreflightResult) Room() (int, model.CapSource) {
	onNodes := 0
	for i := range s.Environment.Nodes {
		fits, _ := s.Environment.Nodes[i].Free().Fits(s.PerPod)
		onNodes += fits
	}
	switch {
	case len(s.Environment.Nodes) > 0 && onNodes <= s.QuotaRoom:
		return onNodes, model.CapFromNodes
	case s.QuotaRoom < room.Unlimited:
		return s.QuotaRoom, model.CapFromQuota
	default:
		return room.Unlimited, model.CapFromDefault
	}
}
