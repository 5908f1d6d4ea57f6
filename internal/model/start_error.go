package model

import corev1 "k8s.io/api/core/v1"

// CreateError returns the runtime's message for a container that it could not create or start, and
// that the kubelet leaves waiting. That is how CRI-O shows what containerd calls a StartError.
func CreateError(status *corev1.ContainerStatus) string {
	if status == nil || status.State.Waiting == nil {
		return ""
	}
	waiting := status.State.Waiting
	if waiting.Reason != "CreateContainerError" && waiting.Reason != "RunContainerError" {
		return ""
	}
	return waiting.Reason + ": " + waiting.Message
}
