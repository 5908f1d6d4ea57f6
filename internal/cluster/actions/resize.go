package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

const defaultResizeTimeout = 2 * time.Minute

// resize waits until the pod's status has the new resources.
func (a *podActions) resize(ctx context.Context, action model.Action) (model.ActionOutcome, error) {
	var patch kube.ResizePatch
	resized := []corev1.Container{{Name: action.Container, Resources: *action.Resize}}
	isInit := slices.ContainsFunc(a.pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == action.Container })
	if isInit {
		patch.Spec.InitContainers = resized
	} else {
		patch.Spec.Containers = resized
	}
	err := apicall.Retry(ctx, maxTries, kube.IsTransient, func() error { return a.namespace.ResizePod(ctx, a.pod.Name, patch) })
	if err != nil {
		return model.ActionOutcome{}, err
	}
	timeout := cmp.Or(time.Duration(action.Within), defaultResizeTimeout)
	return a.poll(ctx, timeout, func() (model.ActionOutcome, error) { return resizeOutcome(a.pod, action) })
}

// resizeOutcome returns an error if the resize does not fit the node, since the kubelet then never calls the runtime.
func resizeOutcome(p *corev1.Pod, action model.Action) (model.ActionOutcome, error) {
	var actual corev1.ResourceRequirements
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if status.Name == action.Container && status.Resources != nil {
			actual = *status.Resources
		}
	}
	mismatch := compareResources("limit", action.Resize.Limits, actual.Limits)
	if mismatch == "" {
		mismatch = compareResources("request", action.Resize.Requests, actual.Requests)
	}
	for _, condition := range p.Status.Conditions {
		switch condition.Type {
		case corev1.PodResizePending:
			return model.ActionOutcome{}, fmt.Errorf("the kubelet did not accept the resize (%s): %s", condition.Reason, condition.Message)
		case corev1.PodResizeInProgress:
			if mismatch == "" {
				mismatch = "expected it to end"
			}
			mismatch += fmt.Sprintf(", with the resize in progress (%s)", cmp.Or(condition.Message, "no error"))
		default:
		}
	}
	if mismatch == "" {
		return model.ActionOutcome{}, nil
	}
	return model.ActionOutcome{Mismatch: "resize: " + mismatch}, nil
}

func compareResources(kind string, expected, actual corev1.ResourceList) string {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, ok := expected[name]; ok && !amount.Equal(actual[name]) {
			return fmt.Sprintf("expected a %s %s of %s in the status, saw %s", name, kind, &amount, new(actual[name]))
		}
	}
	return ""
}
