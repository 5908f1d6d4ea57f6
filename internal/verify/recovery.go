package verify

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// This file knows the marks that a killed containerd leaves. It acts on a container first and
// saves its status afterwards, so it comes back not knowing a start or an exit.

// isForgotten reports whether containerd made the termination up as it recovered. A dead VM's
// 255 has the reason Error.
func isForgotten(end *corev1.ContainerStateTerminated) bool {
	return end != nil && end.ExitCode == 255 && end.Reason == "Unknown"
}

// exitWasForgotten reports whether the container has just ended, as it was due to, and the
// runtime no longer knows how. One that had no cause to end has died, whatever the code.
func (c *container) exitWasForgotten(t *tracked) bool {
	ends := c.ends()
	shows := slices.ContainsFunc(ends[:], func(end *corev1.ContainerStateTerminated) bool { return isForgotten(end) && ranAndEnded(end) })
	return shows && !isForgotten(c.exit) && c.knowsExit() && (!c.expect.Exit.IsNever() || c.mayBeSignalled(t))
}

// runtimeWentAway matches what gRPC tells the kubelet when the runtime dies during a call.
var runtimeWentAway = regexp.MustCompile(`error reading from server|transport is closing`)

// startWasForgotten reports whether end is a real exit that lacks only its start time. A runtime
// that never ran the container can show the same, so it takes the Event of the broken call too.
func (t *tracked) startWasForgotten(end *corev1.ContainerStateTerminated) bool {
	return end != nil && !ranAndEnded(end) && end.FinishedAt.Unix() > 0 &&
		slices.ContainsFunc(t.events, func(e model.Event) bool { return e.Reason == "Failed" && runtimeWentAway.MatchString(e.Message) })
}
