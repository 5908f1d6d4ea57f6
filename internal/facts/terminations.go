package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/runtimes"
)

// Termination is the terminated state of one instance of a container.
type Termination = corev1.ContainerStateTerminated

// Terminations returns lastState.terminated and state.terminated of the latest status. Either may be nil.
func (c *Container) Terminations() (previous, current *Termination) {
	if c.Status == nil {
		return nil, nil
	}
	return c.Status.LastTerminationState.Terminated, c.Status.State.Terminated
}

// FindTermination returns the first of Terminations for which test is true, or nil.
func (c *Container) FindTermination(test func(*Termination) bool) *Termination {
	switch previous, current := c.Terminations(); {
	case previous != nil && test(previous):
		return previous
	case current != nil && test(current):
		return current
	}
	return nil
}

// latestTermination returns how a container that is not running terminated, or nil. In a back-off, that is its lastState.
func latestTermination(status *corev1.ContainerStatus) *Termination {
	switch {
	case status == nil || status.State.Running != nil:
		return nil
	case status.State.Terminated != nil:
		return status.State.Terminated
	default:
		return status.LastTerminationState.Terminated
	}
}

// HasExited reports whether the status shows a termination that the runtime reported.
func (c *Container) HasExited() bool {
	return c.FindTermination(func(end *Termination) bool { return !IsStatusUnknown(end) }) != nil
}

// KnowsExit reports whether a scenario or a flag says how the container ends by itself.
func (c *Container) KnowsExit() bool { return c.Expect.Exit != nil || c.Expect.Report != "" }

// KnowsExitOnTerm reports whether it is known how the container ends when it is stopped. A scenario's
// program has no SIGTERM handler unless the scenario names one. A user's program may have any.
func (c *Container) KnowsExitOnTerm() bool {
	return c.Expect.ExitOnTerm != nil || c.KnowsExit() && !c.Pod.FromTemplate
}

// HasEndedByItselfWith reports whether a container of the same spec has ended with this code, with nothing stopping it.
func (c *Container) HasEndedByItselfWith(code int32) bool {
	return slices.Contains(c.History.OwnExits, code)
}

// endedByItself is false for any termination that may have been a kill.
func (c *Container) endedByItself(end *Termination) bool {
	p := c.Pod
	if p.DeleteRequested() || !p.Fault.SentAt.IsZero() || p.Disruption != "" || end.Reason == "OOMKilled" {
		return false
	}
	if c.MayBeSignalled() || c.sandboxDeath.isOf(end) {
		return false
	}
	return end.ExitCode != sigkill || !c.HasKillingProbe()
}

// IsStatusUnknown reports whether the kubelet synthesised the termination, because it found no container.
func IsStatusUnknown(end *Termination) bool {
	return end != nil && end.Reason == "ContainerStatusUnknown"
}

// IsLostExit reports whether the CRI runtime synthesised the termination, because it lost the real one in a restart.
func IsLostExit(end *Termination) bool {
	return end != nil && runtimes.Of(end.ContainerID, runtimes.UnknownIsolation).IsLostExit(ExitOf(end))
}

// FailedToStart reports whether the runtime could not start the container.
func FailedToStart(end *Termination) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// RanAndEnded reports whether a termination follows a real start. Otherwise startedAt is unset, or 1970.
func RanAndEnded(end *Termination) bool {
	return end != nil && !IsStatusUnknown(end) && !FailedToStart(end) && !end.StartedAt.IsZero() && end.StartedAt.Unix() != 0
}
