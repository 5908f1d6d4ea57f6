package helperpod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

func allStatuses(p *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// HasEnded reports whether a pod has succeeded or failed.
func HasEnded(p *corev1.Pod) bool { return model.IsTerminal(p.Status.Phase) }

// HasStarted reports whether all regular containers have started, or the pod has ended.
func HasStarted(p *corev1.Pod) bool {
	statuses := p.Status.ContainerStatuses
	if HasEnded(p) {
		return true
	}
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, isWaitingToStart)
}

// ContainerHasStarted is HasStarted for one container, which may be an init container.
func ContainerHasStarted(name string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		for _, status := range allStatuses(p) {
			if status.Name == name && !isWaitingToStart(status) {
				return true
			}
		}
		return HasEnded(p)
	}
}

func isWaitingToStart(status corev1.ContainerStatus) bool {
	return status.State.Waiting != nil && status.LastTerminationState.Terminated == nil
}

// IsReady reports whether a container is ready.
func IsReady(p *corev1.Pod, container string) bool {
	return slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container && s.Ready })
}

// TerminationMessage returns that of a pod with one container.
func TerminationMessage(p *corev1.Pod) string {
	for _, status := range p.Status.ContainerStatuses {
		if terminated := status.State.Terminated; terminated != nil {
			return terminated.Message
		}
	}
	return ""
}
