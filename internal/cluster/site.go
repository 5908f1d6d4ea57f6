package cluster

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// NoRuntimeClass asks for the cluster's default runtime.
const NoRuntimeClass = "none"

// Plan is what a run wants of a cluster.
type Plan struct {
	RunID string
	Shard *result.Shard
	// Namespace is empty for one of the run's own, and RuntimeClass for the cluster's Kata class.
	Namespace, RuntimeClass string
	Mix                     []scenario.Weighted
	Pods                    scenario.Options
	StartTimeout            time.Duration
	// DryRun creates nothing, not even a namespace.
	DryRun bool
}

// Site is what preflight found.
type Site struct {
	// Kinds are the scenarios that the cluster can run, and Admitted their pods as it would store them.
	Kinds    []workload.Kind
	Admitted map[string]*corev1.Pod
	// Skipped says, by scenario, why the cluster cannot run it.
	Skipped map[string]string

	// Environment lists only the nodes that the pods may go to, and none where nodes cannot be read.
	Environment result.Environment
	// PerPod is the most that a pod takes, overhead included, and QuotaRoom how many the quotas admit.
	PerPod    room.Resources
	QuotaRoom int
	// KubeletVersion is assumed where nodes cannot be read.
	KubeletVersion string
	WatchesEvents  bool

	Sandbox result.Sandbox
	// CanaryStart is how long the canary took from its binding to its start.
	CanaryStart time.Duration
	Notes       []string
}

// NewSite returns a site of which nothing is known yet.
func NewSite() *Site {
	return &Site{Admitted: map[string]*corev1.Pod{}, Skipped: map[string]string{}, QuotaRoom: room.Unlimited, Sandbox: result.UnknownSandbox}
}

// Admit adds a scenario that the cluster can run.
func (s *Site) Admit(kind workload.Kind, admitted *corev1.Pod) {
	s.Kinds = append(s.Kinds, kind)
	s.Admitted[kind.Name] = admitted
	s.PerPod = s.PerPod.Max(room.Requested(admitted))
}

func (s *Site) skip(name, reason string) {
	s.Skipped[name] = reason
	s.Kinds = slices.DeleteFunc(s.Kinds, func(kind workload.Kind) bool { return kind.Name == name })
}

func (s *Site) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Room is how many pods fit at once, and what says so. It is room.Unlimited where nothing does.
func (s *Site) Room() (int, result.CapSource) {
	onNodes := 0
	for i := range s.Environment.Nodes {
		fits, _ := s.Environment.Nodes[i].Free().Fits(s.PerPod)
		onNodes += fits
	}
	switch {
	case len(s.Environment.Nodes) > 0 && onNodes <= s.QuotaRoom:
		return onNodes, result.CapFromNodes
	case s.QuotaRoom < room.Unlimited:
		return s.QuotaRoom, result.CapFromQuota
	default:
		return room.Unlimited, result.CapFromDefault
	}
}
