package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
)

// Watches says which optional watches RBAC allows.
type Watches struct{ Events, Nodes, AllPods bool }

func checkRBAC(ctx context.Context, namespace *kube.Namespace, canListNodes bool, result *cluster.PreflightResult) (Watches, error) {
	if denied := namespace.DeniedVerbs(ctx, "pods", "create", "delete", "list", "watch"); len(denied) > 0 {
		err := fmt.Errorf("this user may not %s pods in the namespace %s", strings.Join(denied, " or "), namespace.Name)
		return Watches{}, hint.Add(err, "Grant that, or pass a --namespace where the user may create, delete, list and watch pods")
	}
	clusterWide := namespace.Client.In(metav1.NamespaceAll)
	watches := Watches{
		Events:  namespace.CanListAndWatch(ctx, "events"),
		Nodes:   canListNodes && clusterWide.Can(ctx, "watch", "nodes"),
		AllPods: clusterWide.CanListAndWatch(ctx, "pods"),
	}
	if !watches.AllPods {
		result.Notef("evictions of other people's pods are not checked: this user may not list and watch all pods")
	}
	if !watches.Events {
		result.Notef("Events are not checked: this user may not list and watch them")
	}
	result.WatchesEvents = watches.Events
	return watches, nil
}

func checkWearRBAC(ctx context.Context, namespace *kube.Namespace, wear map[model.WearAction]float64) error {
	for _, action := range slices.Sorted(maps.Keys(wear)) {
		// A log read also tells whether a failed exec reached the runtime.
		verbs := []model.Verb{model.LogsVerb}
		if action != model.WearLogs {
			verbs = append(verbs, model.ExecVerb)
		}
		for _, verb := range verbs {
			if needed := actions.Permissions[verb]; !namespace.Can(ctx, needed.Verb, needed.Resource) {
				err := fmt.Errorf("--wear %s: this user may not %s %s in the namespace %s", action, needed.Verb, needed.Resource, namespace.Name)
				return hint.Add(err, "Grant that, or leave this action out")
			}
		}
	}
	return nil
}
