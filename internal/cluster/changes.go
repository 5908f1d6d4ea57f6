package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file has the actions that change a running pod: an update of its ConfigMap, and a resize.

const (
	syncAnnotation = "podchurn/sync-at"
	resizeTimeout  = 2 * time.Minute
)

func containerOf(p *corev1.Pod, name string) *corev1.Container {
	all := scenario.Containers(&p.Spec)
	if i := slices.IndexFunc(all, func(c *corev1.Container) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func isPassing(err error) bool {
	cause := apicall.FailureOf("", err).Cause
	return cause != model.Forbidden && cause != model.Rejected && cause != model.NotFound
}

// update gives each pod an entry of its own, since all pods of a scenario share the ConfigMap.
func (a *actor) update(ctx context.Context, update *model.Update) error {
	name := scenario.ObjectName(a.pod.Labels[model.ScenarioLabel], update.ConfigMap, a.options)
	if !slices.Contains(a.updated, name) {
		a.updated = append(a.updated, name)
	}
	return a.setEntry(ctx, name, &update.Text)
}

func (a *actor) setEntry(ctx context.Context, configMap string, text *string) error {
	return apicall.Retry(ctx, actionTries, isPassing, func() error {
		return a.patch(ctx, scenario.ConfigMap.Resource(), configMap, mergePatch{Data: map[string]*string{a.pod.Name: text}})
	})
}

// removeEntries keeps a ConfigMap from growing through a soak. An entry that stays goes with the run.
func (a *actor) removeEntries(ctx context.Context) {
	for _, name := range a.updated {
		_ = a.setEntry(ctx, name, nil)
	}
}

// hastenSync makes the kubelet refresh the pod's volumes now. Without the right to do so, that takes up to 90 s.
func (a *actor) hastenSync(ctx context.Context) {
	if len(a.updated) > 0 && (a.ownsNamespace || a.marksPods) {
		_ = a.patch(ctx, "pods", a.pod.Name, annotate(syncAnnotation, time.Now().UTC().Format(time.RFC3339)))
	}
}

type resizePatch struct {
	Spec struct {
		Containers     []corev1.Container `json:"containers,omitempty"`
		InitContainers []corev1.Container `json:"initContainers,omitempty"`
	} `json:"spec"`
}

// resize waits until the pod's status has the new resources.
func (a *actor) resize(ctx context.Context, action model.Action) (model.Outcome, error) {
	var patch resizePatch
	patch.Spec.Containers = []corev1.Container{{Name: action.Container, Resources: *action.Resize}}
	if slices.ContainsFunc(a.pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == action.Container }) {
		patch.Spec.Containers, patch.Spec.InitContainers = nil, patch.Spec.Containers
	}
	body, _ := json.Marshal(patch) // Kubernetes' types always marshal.
	err := apicall.Retry(ctx, actionTries, isPassing, func() error {
		return a.podCall(http.MethodPatch, a.pod.Name, "resize").SetHeader("Content-Type", string(types.StrategicMergePatchType)).Body(body).Timeout(callTimeout).Do(ctx).Error()
	})
	if err != nil {
		return model.Outcome{}, err
	}
	return a.repeat(ctx, cmp.Or(time.Duration(action.Within), resizeTimeout), func() (model.Outcome, error) { return resizeOutcome(a.pod, action) })
}

// resizeOutcome returns an error where the kubelet found no room, and so never asked the runtime.
func resizeOutcome(p *corev1.Pod, action model.Action) (model.Outcome, error) {
	var has corev1.ResourceRequirements
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if status.Name == action.Container && status.Resources != nil {
			has = *status.Resources
		}
	}
	wrong := cmp.Or(difference("limit", action.Resize.Limits, has.Limits), difference("request", action.Resize.Requests, has.Requests))
	for _, condition := range p.Status.Conditions {
		switch condition.Type {
		case corev1.PodResizePending:
			return model.Outcome{}, fmt.Errorf("the kubelet did not take the resize (%s): %s", condition.Reason, condition.Message)
		case corev1.PodResizeInProgress:
			wrong = cmp.Or(wrong, "expected it to end") + fmt.Sprintf(", with the resize in progress (%s)", cmp.Or(condition.Message, "no error"))
		default:
		}
	}
	if wrong != "" {
		wrong = "resize: " + wrong
	}
	return model.Outcome{Mismatch: wrong}, nil
}

func difference(kind string, want, has corev1.ResourceList) string {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, isWanted := want[name]; isWanted && !amount.Equal(has[name]) {
			return fmt.Sprintf("expected a %s %s of %s in the status, saw %s", name, kind, &amount, new(has[name]))
		}
	}
	return ""
}
