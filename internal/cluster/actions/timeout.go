package actions

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

const (
	minTimeout = 20 * time.Second
	// maxScaledTimeout lets all of an action's tries end within the default --start-timeout.
	maxScaledTimeout = 80 * time.Second
	// logsTimeout allows for 10 MB over a slow link.
	logsTimeout = 2 * time.Minute
)

// timeoutOf is the time that one try of an action has. A slow node gives each copy twice the time that the pod
// took to start.
func (s Streams) timeoutOf(action model.Action) time.Duration {
	scaled := 2 * s.podStart * time.Duration(max(action.Copies, 1))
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
	for i := range p.Status.ContainerStatuses {
		status := &p.Status.ContainerStatuses[i]
		if running := status.State.Running; running != nil && status.RestartCount == 0 {
			took = max(took, running.StartedAt.Sub(p.Status.StartTime.Time))
		}
	}
	return took
}
