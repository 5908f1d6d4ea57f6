package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Options selects the earlier runs whose leftovers Clean deletes.
type Options struct {
	// RunID is empty for every run that is no longer active, and Namespace for all that can be listed.
	RunID, Namespace string
	Force            bool
	Timeout          time.Duration
}

// Cleaned is what Clean did with one run's leftovers.
type Cleaned struct {
	RunID string
	// Spared is set if the run is still active.
	Spared bool
	// Objects does not count those that were deleted with their namespace.
	Pods, Objects, Namespaces int
	// Stuck names the pods that are stuck in Terminating.
	Stuck []string
	// Notes say what was left in place, or what the cluster is still deleting.
	Notes []string
}

// Clean deletes a run's pods and namespaces, and those of its objects that are unchanged and that no other run uses.
func Clean(ctx context.Context, client *kube.Client, options Options) ([]Cleaned, error) {
	if _, err := client.ServerVersion(ctx); err != nil {
		return nil, err
	}
	runs, err := findLeftovers(ctx, client, options)
	if err != nil {
		return nil, hint.Add(fmt.Errorf("cannot look for what runs left: %w", err), "Pass the --namespace that the run used")
	}
	var all []Cleaned
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		run := runs[id]
		cleaned := Cleaned{RunID: id, Spared: options.RunID == "" && run.isActive}
		if !cleaned.Spared {
			for _, namespace := range slices.Sorted(maps.Keys(run.ownsNamespace)) {
				errs = append(errs, cleaned.cleanNamespace(ctx, client.In(namespace), run, options))
			}
		}
		all = append(all, cleaned)
	}
	return all, errors.Join(errs...)
}

func (c *Cleaned) cleanNamespace(ctx context.Context, namespace *kube.Namespace, run *leftovers, options Options) error {
	swept, err := deletePods(ctx, namespace, podDeletion{
		selector:   model.RunLabel + "=" + c.RunID,
		timeout:    options.Timeout,
		force:      options.Force,
		waitForAll: true,
	})
	c.Pods += max(len(swept.Found)-len(swept.Left)+swept.HelperPods, 0)
	c.Stuck = append(c.Stuck, swept.Left...)
	if err != nil || len(swept.Left) > 0 {
		return err
	}
	if !run.ownsNamespace[namespace.Name] {
		return c.cleanObjects(ctx, namespace, run.objects)
	}
	note, err := deleteNamespace(ctx, namespace, namespaceTimeout)
	if note != "" {
		c.Notes = append(c.Notes, note)
	} else if err == nil {
		c.Namespaces++
	}
	return err
}

func (c *Cleaned) cleanObjects(ctx context.Context, namespace *kube.Namespace, objects []scenario.Object) error {
	var errs []error
	for _, listed := range objects {
		if listed.GetNamespace() != namespace.Name {
			continue
		}
		key := scenario.KeyOf(listed)
		var result releaseResult
		err := apicall.Retry(ctx, SharingTries, kube.IsTransient, func() (err error) {
			result, err = releaseForRun(ctx, namespace, key, c.RunID)
			return err
		})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", key, err))
		case result == deleted:
			c.Objects++
		case result == modified:
			c.Notes = append(c.Notes, modifiedNote(key))
		}
	}
	return errors.Join(errs...)
}

// releaseForRun reads the object again, since it may have changed while the pods were being deleted.
func releaseForRun(ctx context.Context, namespace *kube.Namespace, key scenario.ObjectKey, runID string) (releaseResult, error) {
	object, err := namespace.GetObject(ctx, key)
	if err != nil || !slices.Contains(runsOf(object), runID) {
		return stillUsed, err
	}
	return release(ctx, namespace, object, func(_, run string) bool { return run == runID })
}
