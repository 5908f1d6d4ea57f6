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
	// Notes say what the cluster has yet to finish by itself.
	Notes []string
}

// leftovers are what carries one run's label.
type leftovers struct {
	// namespaces holds each that has pods of the run, or is its own, and says which.
	namespaces map[string]bool
	objects    []scenario.Object
	isActive   bool
}

// Clean removes what carries a run's label, and nothing else.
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
	for _, object := range objects {
		if object.GetNamespace() != namespace {
			continue
		}
		// A pod's own claim has gone with it.
		if err := c.deleteObject(ctx, object, nil); err == nil {
			outcome.Objects++
		} else if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", scenario.KeyOf(object), err))
		}
	}
	return errors.Join(errs...)
}

func (c *Client) findLeftovers(ctx context.Context, what Cleanup) (map[string]*leftovers, error) {
	selector := model.RunLabel
	if what.RunID != "" {
		selector += "=" + what.RunID
	}
	runs := map[string]*leftovers{}
	add := func(object metav1.Object, namespace string, isOwn bool) *leftovers {
		id := object.GetLabels()[model.RunLabel]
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
			if name := own.Items[i].Name; what.Namespace == "" || what.Namespace == name {
				add(&own.Items[i].ObjectMeta, name, true)
			}
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, kind := range scenario.ObjectKinds {
		objects, err := c.listObjects(ctx, what.Namespace, kind, selector)
		if apierrors.IsForbidden(err) && what.Namespace == "" {
			objects, err = c.listObjects(ctx, c.contextNamespace, kind, selector)
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, object := range objects {
			run := add(object, object.GetNamespace(), false)
			run.objects = append(run.objects, object)
		}
	}
	pods, err := c.listPods(ctx, what.Namespace, selector)
	if apierrors.IsForbidden(err) && what.Namespace == "" {
		pods, err = c.listPods(ctx, c.contextNamespace, selector)
	}
	for i := range pods {
		add(&pods[i].ObjectMeta, pods[i].Namespace, false)
	}
	return runs, err
}
