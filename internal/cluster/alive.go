package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// This file leaves, and reads, the signs that tell "cleanup --all" that a run goes on.

const (
	// ActiveFor is how long after its last sign of life a run is taken to be going on.
	ActiveFor     = 2 * time.Minute
	aliveInterval = 30 * time.Second

	aliveAnnotation = "podchurn/alive-at"
	// waitAnnotation is for a run that may patch nothing. It says how long a pod counts as a sign.
	waitAnnotation = "podchurn/longest-wait"
)

// KeepAlive marks the run's own namespace until ctx ends. In a shared one it marks one of the run's
// objects, and the pods once no new ones come.
func (c *session) KeepAlive(ctx context.Context) {
	const maxMarked = 100
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := annotate(aliveAnnotation, time.Now().UTC().Format(time.RFC3339))
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		// A mark that is lost is made up for by the next.
		if c.ownsNamespace {
			body, _ := json.Marshal(patch)
			_, _ = c.namespaces().Patch(ctx, c.namespace, types.MergePatchType, body, metav1.PatchOptions{})
		} else {
			c.markOneObject(ctx, patch)
		}
		if c.marksPods && time.Since(time.Unix(c.lastCreate.Load(), 0)) > aliveInterval {
			pods, _ := c.listPods(ctx, c.namespace, c.selector)
			for i := range pods[:min(len(pods), maxMarked)] {
				_ = c.patch(ctx, "pods", pods[i].Name, patch)
			}
		}
	}, aliveInterval)
}

// markOneObject passes over those that someone else has changed or replaced.
func (c *session) markOneObject(ctx context.Context, patch mergePatch) {
	for _, key := range c.held {
		object, err := c.getObject(ctx, key)
		if err == nil && isUnchanged(object) {
			patch.Metadata.ResourceVersion = object.GetResourceVersion()
			_ = c.patch(ctx, key.Kind.Resource(), key.Name, patch)
			return
		}
	}
}

// keepAliveMeanwhile returns the function that ends it.
func (c *session) keepAliveMeanwhile(ctx context.Context) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	go c.KeepAlive(ctx)
	return stop
}

func (c *session) markLongestWait(template *corev1.Pod) {
	if !c.ownsNamespace && !c.marksPods && !c.plan.DryRun {
		template.Annotations = labels.Merge(template.Annotations, labels.Set{waitAnnotation: c.plan.LongestWait.String()})
	}
}

// lastAlive is the latest time at which an object shows its run to be going on.
func lastAlive(object metav1.Object) time.Time {
	// An annotation that is not there gives zero.
	marked, _ := time.Parse(time.RFC3339, object.GetAnnotations()[aliveAnnotation])
	longestWait, _ := time.ParseDuration(object.GetAnnotations()[waitAnnotation])
	return slices.MaxFunc([]time.Time{marked, object.GetCreationTimestamp().Add(longestWait)}, time.Time.Compare)
}
