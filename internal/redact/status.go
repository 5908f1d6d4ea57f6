package redact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// Status returns the pod with a status that can be stored. Its spec is as it was.
func (r *Redactor) Status(p *corev1.Pod) *corev1.Pod {
	if !r.CoversMessages(p) {
		return p
	}
	original := &p.Status
	redacted := *p
	redacted.Status = corev1.PodStatus{
		Phase:      original.Phase,
		Reason:     original.Reason,
		Message:    r.Text(original.Message),
		Conditions: slices.Clone(original.Conditions),
		HostIP:     original.HostIP,
		HostIPs:    original.HostIPs,
		PodIP:      original.PodIP,
		PodIPs:     original.PodIPs,
		StartTime:  original.StartTime,
		QOSClass:   original.QOSClass,

		InitContainerStatuses:      r.containerStatuses(p, original.InitContainerStatuses),
		ContainerStatuses:          r.containerStatuses(p, original.ContainerStatuses),
		EphemeralContainerStatuses: r.containerStatuses(p, original.EphemeralContainerStatuses),
	}
	for i := range redacted.Status.Conditions {
		condition := &redacted.Status.Conditions[i]
		condition.Message = r.Text(condition.Message)
	}
	return &redacted
}

func (r *Redactor) containerStatuses(p *corev1.Pod, statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	var redacted []corev1.ContainerStatus
	for i := range statuses {
		original := &statuses[i]
		redacted = append(redacted, corev1.ContainerStatus{
			Name:                 original.Name,
			State:                r.state(p, original.Name, original.State),
			LastTerminationState: r.state(p, original.Name, original.LastTerminationState),
			Ready:                original.Ready,
			Started:              original.Started,
			RestartCount:         original.RestartCount,
			ContainerID:          original.ContainerID,
			Image:                validImage(original.Image),
			ImageID:              validImage(original.ImageID),
		})
	}
	return redacted
}

func (r *Redactor) state(p *corev1.Pod, container string, state corev1.ContainerState) corev1.ContainerState {
	if waiting := state.Waiting; waiting != nil && waiting.Message != "" {
		state.Waiting = &corev1.ContainerStateWaiting{Reason: waiting.Reason, Message: Withheld}
		if !strings.HasSuffix(waiting.Reason, "HookError") {
			state.Waiting.Message = r.Text(waiting.Message)
		}
	}
	if state.Terminated != nil {
		state.Terminated = new(*state.Terminated)
		state.Terminated.Message = r.terminationMessage(p, container, state.Terminated)
	}
	return state
}

func (r *Redactor) terminationMessage(p *corev1.Pod, container string, end *facts.Termination) string {
	switch {
	case facts.FailedToStart(end) || facts.IsStatusUnknown(end):
		// The runtime or the kubelet wrote it.
		return r.Text(end.Message)
	case !r.Covers(p):
		return end.Message
	case r.isWrongReport(p, container, end):
		return model.WrongReport
	case end.Message == "":
		return ""
	default:
		return Withheld
	}
}

// isWrongReport compares a report here, since the judge gets to see neither the report nor what is expected.
func (r *Redactor) isWrongReport(p *corev1.Pod, container string, end *facts.Termination) bool {
	report := r.expects[p.Labels[model.ScenarioLabel]].Containers[container].Report
	if report == "" {
		return false
	}
	containers := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == container })
	return i >= 0 && model.CompareReport(report, p, &containers[i], end) != ""
}
