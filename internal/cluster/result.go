package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// PreflightResult is what the preflight found, and the only way to get a Session.
type PreflightResult struct {
	Session Session
	// Halted is cancelled when continuing could harm something that the run does not own. Its cause says what.
	Halted context.Context
	halt   context.CancelCauseFunc
	// Scenarios are the scenarios that the cluster can run. Admitted has their pods after admission, by Key.
	Scenarios []workload.PreparedScenario
	Admitted  map[string]*corev1.Pod
	// VMs has their VMs by Key, once the canaries have run.
	VMs map[string]room.VM
	// Made has the objects that the run created for its pods.
	Made []scenario.Object
	// Controls has the control pods after admission. They fit wherever their templates do.
	Controls []*corev1.Pod
	// Agent is a node agent's pod after admission, if the plan has agents.
	Agent *corev1.Pod
	// Skipped says, by scenario, why the cluster cannot run it.
	Skipped map[string]string

	// Environment lists only the nodes that the pods can be scheduled on, and none if nodes cannot be listed.
	Environment model.Environment
	// PerPod is the largest request of a pod, overhead included. QuotaRoom is how many pods the ResourceQuotas admit.
	PerPod    room.Resources
	QuotaRoom int
	// KubeletVersion is assumed if nodes cannot be listed.
	KubeletVersion string
	WatchesEvents  bool

	// Tried names the templates whose preflight pod started.
	Tried   []string
	Sandbox model.Sandbox
	// CanaryStart is how long the canary took from its binding to its start.
	CanaryStart time.Duration
	Notes       []string
}

// NewPreflightResult returns an empty result.
func NewPreflightResult(session Session) *PreflightResult {
	result := &PreflightResult{
		Session:   session,
		Admitted:  map[string]*corev1.Pod{},
		VMs:       map[string]room.VM{},
		Skipped:   map[string]string{},
		QuotaRoom: room.Unlimited,
		Sandbox:   model.UnknownSandbox,
	}
	result.Halted, result.halt = context.WithCancelCause(context.Background())
	return result
}

// Halt cancels Halted.
func (r *PreflightResult) Halt(cause error) { r.halt(cause) }

// Admit adds a scenario that the cluster can run.
func (r *PreflightResult) Admit(prepared workload.PreparedScenario, admitted *corev1.Pod) {
	r.Scenarios = append(r.Scenarios, prepared)
	r.Admitted[prepared.Key()] = admitted
	r.PerPod = r.PerPod.Max(room.Requested(admitted))
}

// AddVersus adds a class to compare with the one under test.
func (r *PreflightResult) AddVersus(class model.Class) error {
	if slices.Contains(r.Environment.ClassNames(), class.Name) {
		return hint.Add(fmt.Errorf("--versus %s: the run has that class already", class.Name),
			"Name each class once; --runtime-class chooses the one under test")
	}
	class.Sandbox = model.UnknownSandbox
	r.Environment.Versus = append(r.Environment.Versus, class)
	return nil
}

// Variants returns "" for the class under test, followed by the --versus classes.
func (r *PreflightResult) Variants() []string {
	return append([]string{""}, r.Environment.ClassNames()[1:]...)
}

// Skip removes a scenario from every class, so that all keep the same mix.
func (r *PreflightResult) Skip(name, reason string) {
	r.Skipped[name] = reason
	r.Scenarios = slices.DeleteFunc(r.Scenarios, func(prepared workload.PreparedScenario) bool { return prepared.Name == name })
}

// SkipWhere skips the scenarios that match.
func (r *PreflightResult) SkipWhere(matches func(*scenario.Scenario) bool, reason string) {
	for _, prepared := range slices.Clone(r.Scenarios) {
		if matches(prepared.Scenario) {
			r.Skip(prepared.Name, reason)
		}
	}
}

// AnyScenario reports whether an admitted scenario matches.
func (r *PreflightResult) AnyScenario(matches func(*scenario.Scenario) bool) bool {
	return slices.ContainsFunc(r.Scenarios, func(prepared workload.PreparedScenario) bool { return matches(prepared.Scenario) })
}

// Notef adds a note for the user, unless it is a duplicate.
func (r *PreflightResult) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
