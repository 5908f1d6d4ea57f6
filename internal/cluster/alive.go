package cluster

import (
	"context"
	"fmt"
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

// KeepAlive marks the run's own namespace until ctx ends. In a shared one it marks the pods, once
// no new ones come.
func (c *session) KeepAlive(ctx context.Context) {
	const maxMarked = 100
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, aliveAnnotation, time.Now().UTC().Format(time.RFC3339))
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		// A mark that is lost is made up for by the next.
		if c.ownsNamespace {
			_, _ = c.namespaces().Patch(ctx, c.namespace, types.MergePatchType, patch, metav1.PatchOptions{})
		} else if c.marksPods && time.Since(time.Unix(c.lastCreate.Load(), 0)) > aliveInterval {
			pods, _ := c.listPods(ctx, c.namespace, c.selector)
			for i := range pods[:min(len(pods), maxMarked)] {
				_, _ = c.podsIn(c.namespace).Patch(ctx, pods[i].Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
	}, aliveInterval)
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
func lastAlive(object *metav1.ObjectMeta) time.Time {
	// An annotation that is not there gives zero.
	marked, _ := time.Parse(time.RFC3339, object.Annotations[aliveAnnotation])
	longestWait, _ := time.ParseDuration(object.Annotations[waitAnnotation])
	return slices.MaxFunc([]time.Time{marked, object.CreationTimestamp.Add(longestWait)}, time.Time.Compare)
}
