package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Cleanup says what earlier runs' leftovers to remove.
type Cleanup struct {
	// RunID is empty for every run that is no longer active, and Namespace for all that can be listed.
	RunID, Namespace string
	Force            bool
	Timeout          time.Duration
}

// Cleaned is what became of one run's leftovers.
type Cleaned struct {
	RunID  string
	Spared bool
	// Objects counts those outside the namespaces.
	Pods, Objects, Namespaces int
	// Stuck names the pods that would not go.
	Stuck []string
	// Notes say what was left in place, or what the cluster has yet to finish by itself.
	Notes []string
}

// leftovers are what carries one run's label.
type leftovers struct {
	// namespaces holds each that has pods of the run, or is its own, and says which.
	namespaces map[string]bool
	objects    []scenario.Object
	isActive   bool
}

// Clean removes a run's pods and namespaces, and those of its objects that are unchanged and that no other run uses.
func (c *Client) Clean(ctx context.Context, what Cleanup) ([]Cleaned, error) {
	if _, err := c.serverVersion(ctx); err != nil {
		return nil, err
	}
	runs, err := c.findLeftovers(ctx, what)
	if err != nil {
		return nil, fmt.Errorf("cannot look for what runs left: %w.\nPass the --namespace that the run used", err)
	}
	var cleaned []Cleaned
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		outcome := Cleaned{RunID: id, Spared: what.RunID == "" && runs[id].isActive}
		for _, namespace := range slices.Sorted(maps.Keys(runs[id].namespaces)) {
			if !outcome.Spared {
				errs = append(errs, c.cleanNamespace(ctx, what, namespace, runs[id], &outcome))
			}
		}
		cleaned = append(cleaned, outcome)
	}
	return cleaned, errors.Join(errs...)
}

func (c *Client) cleanNamespace(ctx context.Context, what Cleanup, namespace string, run *leftovers, outcome *Cleaned) error {
	swept, err := c.removePods(ctx, removal{
		namespace: namespace, selector: model.RunLabel + "=" + outcome.RunID,
		timeout: what.Timeout, force: what.Force, waitForAll: true,
	})
	outcome.Pods += max(len(swept.Found)-len(swept.Left)+swept.Canaries, 0)
	outcome.Stuck = append(outcome.Stuck, swept.Left...)
	if err != nil || len(swept.Left) > 0 {
		return err
	} else if !run.namespaces[namespace] {
		return c.cleanObjects(ctx, namespace, run.objects, outcome)
	}
	note, err := c.removeNamespace(ctx, namespace, namespaceTimeout)
	if note != "" {
		outcome.Notes = append(outcome.Notes, note)
	} else if err == nil {
		outcome.Namespaces++
	}
	return err
}

func (c *Client) cleanObjects(ctx context.Context, namespace string, objects []scenario.Object, outcome *Cleaned) error {
	var errs []error
	for _, listed := range objects {
		if listed.GetNamespace() != namespace {
			continue
		}
		key := scenario.KeyOf(listed)
		var became fate
		err := apicall.Retry(ctx, sharingTries, isPassing, func() error {
			// Removing the pods took time, in which the object may have changed.
			object, err := c.getObjectIn(ctx, namespace, key)
			if err != nil || !slices.Contains(runsOf(object), outcome.RunID) {
				became = stillUsed
				return err
			}
			became, err = c.letGo(ctx, object, func(_, run string) bool { return run == outcome.RunID })
			return err
		})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", key, err))
		case became == deleted:
			outcome.Objects++
		case became == changed:
			outcome.Notes = append(outcome.Notes, changedNote(key))
		}
	}
	return errors.Join(errs...)
}

// runsOf lists the runs that made or use an object. A pod's own claim has none: it goes with the pod.
func runsOf(object scenario.Object) []string {
	owner := object.GetLabels()[model.RunLabel]
	if controller := metav1.GetControllerOf(object); owner == "" || controller != nil && controller.Kind == "Pod" {
		return nil
	}
	runs := slices.AppendSeq([]string{owner}, maps.Values(users(object)))
	slices.Sort(runs)
	return slices.Compact(runs)
}

func (c *Client) findLeftovers(ctx context.Context, what Cleanup) (map[string]*leftovers, error) {
	selector := model.RunLabel
	if what.RunID != "" {
		selector += "=" + what.RunID
	}
	runs := map[string]*leftovers{}
	add := func(id string, object metav1.Object, namespace string, isOwn bool) *leftovers {
		if runs[id] == nil {
			runs[id] = &leftovers{namespaces: map[string]bool{}}
		}
		run := runs[id]
		run.namespaces[namespace] = run.namespaces[namespace] || isOwn
		run.isActive = run.isActive || time.Since(lastAlive(object)) < ActiveFor
		return run
	}

	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A user who may not list namespaces has made none.
	if own, err := c.namespaces().List(call, metav1.ListOptions{LabelSelector: selector}); err == nil {
		for i := range own.Items {
			namespace := &own.Items[i]
			if isRunsNamespace(namespace) && (what.Namespace == "" || what.Namespace == namespace.Name) {
				add(namespace.Labels[model.RunLabel], namespace, namespace.Name, true)
			}
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, kind := range scenario.ObjectKinds {
		// A shared object has the label of only one of its runs.
		objects, err := c.listObjects(ctx, what.Namespace, kind, model.RunLabel)
		if apierrors.IsForbidden(err) && what.Namespace == "" {
			objects, err = c.listObjects(ctx, c.contextNamespace, kind, model.RunLabel)
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, object := range objects {
			for _, id := range runsOf(object) {
				if what.RunID == "" || what.RunID == id {
					run := add(id, object, object.GetNamespace(), false)
					run.objects = append(run.objects, object)
				}
			}
		}
	}
	pods, err := c.listPods(ctx, what.Namespace, selector)
	if apierrors.IsForbidden(err) && what.Namespace == "" {
		pods, err = c.listPods(ctx, c.contextNamespace, selector)
	}
	for i := range pods {
		add(pods[i].Labels[model.RunLabel], &pods[i], pods[i].Namespace, false)
	}
	return runs, err
}
