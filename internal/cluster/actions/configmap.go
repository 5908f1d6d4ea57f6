package actions

import (
	"context"
	"slices"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

const syncAnnotation = "podchurn/sync-at"

// updateConfigMap gives each pod its own entry, since all pods of a scenario share the ConfigMap.
func (a *podActions) updateConfigMap(ctx context.Context, update *model.Update) error {
	name := scenario.ObjectName(a.pod.Labels[model.ScenarioLabel], update.ConfigMap, a.runner.Options)
	if !slices.Contains(a.updated, name) {
		a.updated = append(a.updated, name)
	}
	return a.setEntry(ctx, name, &update.Text)
}

func (a *podActions) setEntry(ctx context.Context, configMap string, text *string) error {
	patch := kube.MergePatch{Data: map[string]*string{a.pod.Name: text}}
	return apicall.Retry(ctx, maxTries, kube.IsTransient, func() error {
		return a.namespace.Patch(ctx, scenario.ConfigMap.Resource(), configMap, patch)
	})
}

// removeEntries keeps a ConfigMap from growing during a soak. If it fails, the entry is deleted with the ConfigMap.
func (a *podActions) removeEntries(ctx context.Context) {
	for _, name := range a.updated {
		_ = a.setEntry(ctx, name, nil)
	}
}

// triggerSync annotates the pod, so that the kubelet refreshes its volumes now and not up to 90 s later.
func (a *podActions) triggerSync(ctx context.Context) {
	if len(a.updated) > 0 && a.runner.CanPatchPods {
		_ = a.namespace.Patch(ctx, "pods", a.pod.Name, kube.TimestampPatch(syncAnnotation))
	}
}
