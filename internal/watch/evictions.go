package watch

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/model"
)

// evictionOf returns false unless a pod has just failed because of node pressure or preemption. One that exceeded its own
// storage limit, or that was drained, would have been evicted without the load too.
func evictionOf(change apiwatch.EventType, object runtime.Object) (model.Observation, bool) {
	p, ok := object.(*corev1.Pod)
	if !ok || change != apiwatch.Added {
		return model.Observation{}, false
	}
	why := ""
	if status := &p.Status; status.Reason == "Preempting" || status.Reason == "Evicted" && !isStorageLimitEviction(status.Message) {
		why = strings.TrimSpace(status.Reason + ": " + status.Message)
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonPreemptionByScheduler {
			why = c.Message
		}
	}
	message := fmt.Sprintf("the pod %s/%s was evicted from it (%.300s)", p.Namespace, p.Name, why)
	return model.Observation{Kind: model.Evicted, Node: &model.Node{Name: p.Spec.NodeName}, Message: message}, why != ""
}

// isStorageLimitEviction matches the kubelet's three messages about a pod's storage limits.
func isStorageLimitEviction(message string) bool {
	return strings.Contains(message, " exceed") && strings.Contains(message, " limit")
}
