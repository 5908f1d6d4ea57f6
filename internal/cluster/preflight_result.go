package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/agent"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

// Plan is what a run wants of a cluster.
type Plan struct {
	RunID string
	Shard *model.Shard
	// Namespace is empty for one of the run's own, and RuntimeClass for the cluster's Kata class.
	Namespace, RuntimeClass string
	// Versus names the classes that run the same mix beside it.
	Versus []string
	Mix    []scenario.Weighted
	// Objects stood beside the templates of the mix.
	Objects      []scenario.Object
	Pods         scenario.Options
	StartTimeout time.Duration
	// LongestWait is how long the run may go on after it has created its last pod.
	LongestWait time.Duration
	// AgentIdle, where set, asks for node agents, which end when they have not been called for that long.
	AgentIdle time.Duration
	Chaos     map[model.Fault]float64
	// Progress is told what a trial pod is waiting for. Several goroutines may call it.
	Progress func(string)
	// Redactor is given what the cluster says of users' pods and objects, before that goes into an error or a note.
	Redactor *redact.Redactor
	// DryRun creates nothing, not even a namespace.
	DryRun bool
}

// Session is what a run can do on a cluster that has passed its preflight.
type Session interface {
	workload.API
	leak.Proxy
	// Canary runs trial pods, and adds what they show to the PreflightResult.
	Canary(context.Context) error
	StartAgents(context.Context) (agent.Fleet, error)
	Sources() watch.Sources
	KeepAlive(context.Context)
	Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error)
}

// PreflightResult is what preflight found, and the only way to a Session.
type PreflightResult struct {
	Session Session
	// Halted ends when going on could harm something that is not the run's. Its cause says what.
	Halted context.Context
	halt   context.CancelCauseFunc
	// Scenarios are the scenarios that the cluster can run, and Admitted their pods as it would store them, by Key.
	Scenarios []workload.PreparedScenario
	Admitted  map[string]*corev1.Pod
	// Made has the objects that the run made for its pods.
	Made []scenario.Object
	// Controls has the control pods as the cluster would store them. They fit wherever their templates do.
	Controls []*corev1.Pod
	// Agent is one node agent's pod as the cluster would store it, if the plan has any.
	Agent *corev1.Pod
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

	// Tried names the templates whose trial pod started.
	Tried   []string
	Sandbox model.Sandbox
	// CanaryStart is how long the canary took from its binding to its start.
	CanaryStart time.Duration
	Notes       []string
}

// NewPreflightResult returns a result of which nothing is known yet.
func NewPreflightResult(session Session) *PreflightResult {
	result := &PreflightResult{
		Session: session, Admitted: map[string]*corev1.Pod{}, Skipped: map[string]string{},
		QuotaRoom: room.Unlimited, Sandbox: model.UnknownSandbox,
	}
	result.Halted, result.halt = context.WithCancelCause(context.Background())
	return result
}

// Admit adds a scenario that the cluster can run.
func (s *PreflightResult) Admit(prepared workload.PreparedScenario, admitted *corev1.Pod) {
	s.Scenarios = append(s.Scenarios, prepared)
	s.Admitted[prepared.Key()] = admitted
	s.PerPod = s.PerPod.Max(room.Requested(admitted))
}

// AddVersus adds a class to those that run beside the one under test.
func (s *PreflightResult) AddVersus(class model.Class) error {
	if slices.Contains(s.Environment.ClassNames(), class.Name) {
		return fmt.Errorf("--versus %s: the run has that class already.\nName each class once; --runtime-class chooses the one under test", class.Name)
	}
	class.Sandbox = model.UnknownSandbox
	s.Environment.Versus = append(s.Environment.Versus, class)
	return nil
}

// Variants lists the run's, with the empty one of the class under test first.
func (s *PreflightResult) Variants() []string {
	return append([]string{""}, s.Environment.ClassNames()[1:]...)
}

// skip takes a scenario from every class, so that all keep the same mix.
func (s *PreflightResult) skip(name, reason string) {
	s.Skipped[name] = reason
	s.Scenarios = slices.DeleteFunc(s.Scenarios, func(prepared workload.PreparedScenario) bool { return prepared.Name == name })
}

// skipWhere skips the scenarios that need what the cluster lacks.
func (s *PreflightResult) skipWhere(needs func(*scenario.Scenario) bool, reason string) {
	for _, prepared := range slices.Clone(s.Scenarios) {
		if needs(prepared.Scenario) {
			s.skip(prepared.Name, reason)
		}
	}
}

func (s *PreflightResult) anyScenario(test func(*scenario.Scenario) bool) bool {
	return slices.ContainsFunc(s.Scenarios, func(prepared workload.PreparedScenario) bool { return test(prepared.Scenario) })
}

func (s *PreflightResult) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Room is how many pods fit at once on these nodes, and what says so. It is room.Unlimited where nothing does.
func (s *PreflightResult) Room(nodes []room.Node) (int, model.CapSource) {
	onNodes := 0
	for i := range nodes {
		fits, _ := nodes[i].Free().Fits(s.PerPod)
		onNodes += fits
	}
	switch {
	case len(nodes) > 0 && onNodes <= s.QuotaRoom:
		return onNodes, model.CapFromNodes
	case s.QuotaRoom < room.Unlimited:
		return s.QuotaRoom, model.CapFromQuota
	default:
		return room.Unlimited, model.CapFromDefault
	}
}
