package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/runtimes"
)

// Termination is the termination of one instance of a container.
type Termination = corev1.ContainerStateTerminated

// Terminations returns the terminations that the latest status shows. Either may be nil.
func (c *Container) Terminations() (previous, current *Termination) {
	if c.Status == nil {
		return nil, nil
	}
	return c.Status.LastTerminationState.Terminated, c.Status.State.Terminated
}

// FindTermination returns the first of Ends for which test holds, or nil.
func (c *Container) FindTermination(test func(*Termination) bool) *Termination {
	switch previous, current := c.Terminations(); {
	case previous != nil && test(previous):
		return previous
	case current != nil && test(current):
		return current
	}
	return nil
}

// latestTermination returns the end of a container that is not running, or nil. In a back-off, that is its lastState.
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

// HasExited reports whether the status shows an end that came from the runtime.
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

// endedByItself leaves out each end that may have been a kill.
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

// IsStatusUnknown reports whether the kubelet made the termination up, having found no container.
func IsStatusUnknown(end *Termination) bool {
	return end != nil && end.Reason == "ContainerStatusUnknown"
}

// IsLostExit reports whether the CRI runtime made the termination up, as it recovered from its own restart.
func IsLostExit(end *Termination) bool {
	return end != nil && runtimes.Of(end.ContainerID, runtimes.UnknownIsolation).IsLostExit(ExitOf(end))
}

// FailedToStart reports whether the runtime could not start the container.
func FailedToStart(end *Termination) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// RanAndEnded reports whether end follows a real start. One that never happened is dated 1970, or not at all.
func RanAndEnded(end *Termination) bool {
	return end != nil && !IsStatusUnknown(end) && !FailedToStart(end) && !end.StartedAt.IsZero() && end.StartedAt.Unix() != 0
}
