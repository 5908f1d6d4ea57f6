package actions

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

const (
	minTimeout = 20 * time.Second
	// maxScaledTimeout lets all of an action's tries end within the default --start-timeout.
	maxScaledTimeout = 80 * time.Second
	// maxRefusalTimeout ends before containerd's minute, after which it refuses an exec whose shim has hung.
	maxRefusalTimeout = 50 * time.Second
	// logsTimeout allows for 10 MB over a slow link.
	logsTimeout = 2 * time.Minute
)

// timeoutOf is the time that one try of an action has. A slow node gives each copy twice the time that the pod
// took to start.
func (s Streams) timeoutOf(action model.Action) time.Duration {
	scaled := 2 * s.podStart * time.Duration(max(action.Copies, 1))
	if action.FailsToStart {
		scaled = min(scaled, maxRefusalTimeout)
	}
	timeout := max(minTimeout, min(scaled, maxScaledTimeout), time.Duration(action.Within))
	if action.Logs {
		return max(timeout, logsTimeout)
	}
	return timeout
}

// startTimeOf is how long the kubelet took to start the pod's containers, by the node's own clock.
func startTimeOf(p *corev1.Pod) (took time.Duration) {
	if p.Status.StartTime == nil {
		return 0
	}
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		took = max(took, firstStartOf(&status).Sub(p.Status.StartTime.Time))
	}
	return took
}

// firstStartOf is zero if the status does not show the container's first instance. A later one has waited for a back-off.
func firstStartOf(status *corev1.ContainerStatus) time.Time {
	var first corev1.ContainerState
	// In a back-off, lastState has the instance that restartCount numbers.
	switch isWaiting := status.State.Waiting != nil; {
	case status.RestartCount == 0 && !isWaiting:
		first = status.State
	case status.RestartCount == 0, status.RestartCount == 1 && !isWaiting:
		first = status.LastTerminationState
	}
	switch {
	case first.Running != nil:
		return first.Running.StartedAt.Time
	case first.Terminated != nil:
		return first.Terminated.StartedAt.Time
	}
	return time.Time{}
}
