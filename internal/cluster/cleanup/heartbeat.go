package cleanup

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/cluster/kube"
)

// Heartbeats tell "cleanup --all" that a run is still active.

const (
	// ActiveFor is how long after its last heartbeat a run counts as active.
	ActiveFor         = 2 * time.Minute
	heartbeatInterval = 30 * time.Second

	heartbeatAnnotation = "podchurn/alive-at"
	// longestWaitAnnotation is for a run that may not patch. It says for how long a pod counts as a heartbeat.
	longestWaitAnnotation = "podchurn/longest-wait"
)

// KeepAlive annotates the run's own namespace until ctx ends. In a shared namespace it annotates one of the
// run's objects, and its pods once it creates no new ones. It ignores errors, since another heartbeat follows.
func (o *Owned) KeepAlive(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
		defer cancel()
		patch := kube.TimestampPatch(heartbeatAnnotation)
		if o.OwnsNamespace {
			_ = o.Namespace.Client.In(metav1.NamespaceNone).Patch(ctx, "namespaces", o.Namespace.Name, patch)
			return
		}
		o.patchOneObject(ctx, patch)
		sinceCreate := time.Since(time.Unix(o.lastCreate.Load(), 0))
		if o.CanPatchPods && sinceCreate > heartbeatInterval {
			o.patchPods(ctx, patch)
		}
	}, heartbeatInterval)
}

// StartKeepAlive runs KeepAlive in the background until stop is called.
func (o *Owned) StartKeepAlive(ctx context.Context) (stop context.CancelFunc) {
	ctx, stop = context.WithCancel(ctx)
	go o.KeepAlive(ctx)
	return stop
}

// RecordCreate is called for each new pod, which is a heartbeat by itself.
func (o *Owned) RecordCreate() { o.lastCreate.Store(time.Now().Unix()) }

// patchOneObject skips those that someone else has modified or replaced.
func (o *Owned) patchOneObject(ctx context.Context, patch kube.MergePatch) {
	for _, key := range o.Objects {
		object, err := o.Namespace.GetObject(ctx, key)
		if err == nil && isUnchanged(object) {
			patch.Metadata.ResourceVersion = object.GetResourceVersion()
			_ = o.Namespace.Patch(ctx, key.Kind.Resource(), key.Name, patch)
			return
		}
	}
}

func (o *Owned) patchPods(ctx context.Context, patch kube.MergePatch) {
	const maxPatched = 100
	pods, _ := o.Namespace.ListPods(ctx, o.Selector)
	for i := range min(len(pods), maxPatched) {
		_ = o.Namespace.Patch(ctx, "pods", pods[i].Name, patch)
	}
}

// AnnotateLongestWait annotates a pod template if the run cannot send heartbeats.
func (o *Owned) AnnotateLongestWait(template *corev1.Pod) {
	if o.OwnsNamespace || o.CanPatchPods || o.DryRun {
		return
	}
	template.Annotations = labels.Merge(template.Annotations, labels.Set{longestWaitAnnotation: o.LongestWait.String()})
}

// lastHeartbeat is the latest time at which an object shows that its run is active.
func lastHeartbeat(object metav1.Object) time.Time {
	// A missing annotation gives zero.
	annotated, _ := time.Parse(time.RFC3339, object.GetAnnotations()[heartbeatAnnotation])
	longestWait, _ := time.ParseDuration(object.GetAnnotations()[longestWaitAnnotation])
	implied := object.GetCreationTimestamp().Add(longestWait)
	if annotated.After(implied) {
		return annotated
	}
	return implied
}
