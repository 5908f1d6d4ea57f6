// Package cleanup tracks what a run owns, and deletes it: in the sweep at the run's end, or in "podchurn cleanup".
package cleanup

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Owned is what one podchurn process has created in a cluster.
type Owned struct {
	Namespace *kube.Namespace
	// OwnsNamespace is set if the process created the namespace.
	OwnsNamespace bool
	// Labels are on each of its pods: the run's ID, its shard, and in a shared namespace the process's ID.
	Labels labels.Set
	// Selector matches its pods. It is empty until it is known to match no others.
	Selector     string
	CanPatchPods bool
	// LongestWait is how long the run may continue after it has created its last pod.
	LongestWait time.Duration
	DryRun      bool
	// FreezesVMs makes the sweep wait for stuck pods too, since they go once their VMs are continued.
	FreezesVMs bool
	// Objects are those that it has created or shares.
	Objects []scenario.ObjectKey

	// lastCreate is in Unix seconds.
	lastCreate atomic.Int64
}

func (o *Owned) runID() string { return o.Labels[model.RunLabel] }

// usedBy is the annotation that marks an object as used by this process.
func (o *Owned) usedBy() string { return usedByPrefix + o.Labels[model.ProcessLabel] }

// Mark labels and annotates an object that is about to be created.
func (o *Owned) Mark(object scenario.Object) {
	object.SetLabels(labels.Set{model.RunLabel: o.runID()})
	if o.OwnsNamespace || o.DryRun {
		return
	}
	annotations := labels.Set{o.usedBy(): o.runID(), entriesAnnotation: strconv.Itoa(countEntries(object))}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), annotations))
}

// Track adds an object to those that the sweep releases.
func (o *Owned) Track(key scenario.ObjectKey) {
	if !o.DryRun && !slices.Contains(o.Objects, key) {
		o.Objects = append(o.Objects, key)
	}
}

// Untrack undoes Track.
func (o *Owned) Untrack(key scenario.ObjectKey) {
	o.Objects = slices.DeleteFunc(o.Objects, func(tracked scenario.ObjectKey) bool { return tracked == key })
}

// Share adds this process to the users of an object for which IsShareable is true.
func (o *Owned) Share(ctx context.Context, object scenario.Object) error {
	if o.DryRun {
		return nil
	}
	patch := kube.NewPatch(object.GetResourceVersion())
	patch.Metadata.Annotations[o.usedBy()] = new(o.runID())
	return o.Namespace.Patch(ctx, scenario.KeyOf(object).Kind.Resource(), object.GetName(), patch)
}
