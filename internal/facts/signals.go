package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// MayBeSignalled reports whether the pod shows a reason for the kubelet to stop the container. Merely
// having a probe is none, unless the scenario is there to fail it.
func (c *Container) MayBeSignalled() bool {
	p := c.Pod
	switch {
	case p.IsDeleted(), c.SpecChanged, c.endedAtDeadline():
		return true
	case (c.Role == Sidecar || c.Role == Ephemeral) && p.nothingLeftToRun():
		return true
	case c.HasKillingProbe() && c.Expect.Restarts != nil && c.Expect.Restarts.Min > 0:
		return true
	default:
		return p.Condition(corev1.AllContainersRestarting).Status != ""
	}
}

// HasKillingProbe reports whether the container has a probe or a hook whose failure gets it killed.
func (c *Container) HasKillingProbe() bool {
	return c.Spec.LivenessProbe != nil || c.Spec.StartupProbe != nil || c.Spec.Lifecycle != nil && c.Spec.Lifecycle.PostStart != nil
}

// endedAtDeadline reports whether activeDeadlineSeconds has stopped the container. It compares the times too,
// since the kubelet sets the reason only once the pod has stopped.
func (c *Container) endedAtDeadline() bool {
	status := &c.Pod.Latest.Status
	if status.Reason == "DeadlineExceeded" {
		return true
	}
	seconds := c.Pod.Latest.Spec.ActiveDeadlineSeconds
	end := latestTermination(c.Status)
	if seconds == nil || status.StartTime == nil || end == nil {
		return false
	}
	// Both times are the node's, and both are rounded down to whole seconds.
	return !end.FinishedAt.Time.Before(status.StartTime.Add(time.Duration(*seconds) * time.Second))
}

// isReplacedFor reports whether the kubelet restarts the container to give it this spec.
func (c *Container) isReplacedFor(spec *corev1.Container) bool {
	if spec.Image != c.Spec.Image {
		return true
	}
	restartsToResize := slices.ContainsFunc(spec.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		return policy.RestartPolicy == corev1.RestartContainer
	})
	if !restartsToResize {
		return false
	}
	p := c.Pod
	if p.Previous == nil {
		return p.Condition(corev1.PodResizeInProgress).Status == corev1.ConditionTrue
	}
	same := equality.Semantic.DeepEqual
	return !same(c.Spec.Resources, spec.Resources) || !same(p.Previous.Spec.Resources, p.Latest.Spec.Resources)
}
