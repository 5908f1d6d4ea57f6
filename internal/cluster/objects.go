package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file makes and removes the objects that the run's pods refer to.

// usedByPrefix begins an annotation for each process that uses an object. The shards of a run share their
// objects, and the one that takes the last annotation off removes the object.
const usedByPrefix = "podchurn/used-by-"

// sharingTries is for shards that start or end together.
const sharingTries = 8

var errTerminating = errors.New("it is still being deleted")

func (c *Client) objectCall(verb, namespace string, kind scenario.ObjectKind) *rest.Request {
	return c.core.Verb(verb).NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource()).Timeout(callTimeout)
}

func (c *session) getObject(ctx context.Context, key scenario.ObjectKey) (scenario.Object, error) {
	got, err := c.objectCall("GET", c.namespace, key.Kind).Name(key.Name).Do(ctx).Get()
	if object, ok := got.(scenario.Object); ok || err != nil {
		return object, err
	}
	return nil, fmt.Errorf("the API server answered with a %T", got)
}

// mergePatch changes entries, and removes those that are nil. With a version it fails on any other.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Data map[string]*string `json:"data,omitempty"`
}

func annotate(key string, value *string) (patch mergePatch) {
	patch.Metadata.Annotations = map[string]*string{key: value}
	return patch
}

func (c *session) patch(ctx context.Context, resource, name string, patch mergePatch) error {
	body, _ := json.Marshal(patch) // It holds only strings.
	return c.core.Patch(types.MergePatchType).Namespace(c.namespace).Resource(resource).Name(name).Body(body).Timeout(callTimeout).Do(ctx).Error()
}

func (c *session) usedBy() string { return usedByPrefix + c.labels[model.ProcessLabel] }

func users(object scenario.Object) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(object.GetAnnotations())), func(key string) bool { return !strings.HasPrefix(key, usedByPrefix) })
}

// mayNotMake says which right is missing to make objects of a kind and to remove them again, or "".
func (c *session) mayNotMake(ctx context.Context, kind scenario.ObjectKind) string {
	if why, isKnown := c.missingRights[kind]; isKnown {
		return why
	}
	why, verbs := "", []string{"create", "get", "list", "patch", "delete"}
	if missing := slices.DeleteFunc(verbs, func(verb string) bool { return c.may(ctx, verb, kind.Resource(), c.namespace) }); len(missing) > 0 {
		why = fmt.Sprintf("this user may not %s %s", strings.Join(missing, " or "), kind.Resource())
	}
	c.missingRights[kind] = why
	return why
}

// makeObjects makes those of the templates' files.
func (c *session) makeObjects(ctx context.Context) error {
	var remarks model.Remarks
	for _, object := range c.plan.Objects {
		key := scenario.KeyOf(object)
		if why := c.mayNotMake(ctx, key.Kind); why != "" {
			remarks.Add(key.String(), "not made, since "+why)
			continue
		}
		if claim, ok := object.(*corev1.PersistentVolumeClaim); ok && !c.exists(ctx, key) {
			if err := c.checkClaim(ctx, "the claim "+key.Name, claim); err != nil {
				return err
			}
		}
		remark, err := c.provide(ctx, object)
		if err != nil {
			return err
		}
		remarks.Add(key.String(), remark)
	}
	c.result.Notes = append(c.result.Notes, remarks.Lines()...)
	return nil
}

// exists is false in a namespace that is the run's own, or would be.
func (c *session) exists(ctx context.Context, key scenario.ObjectKey) bool {
	if c.plan.Namespace == "" {
		return false
	}
	_, err := c.getObject(ctx, key)
	return err == nil
}

// provide makes an object, or uses its namesake. It returns which, for the user.
func (c *session) provide(ctx context.Context, given scenario.Object) (remark string, err error) {
	object, _ := given.DeepCopyObject().(scenario.Object)
	object.SetLabels(labels.Set{model.RunLabel: c.plan.RunID})
	if !c.ownsNamespace && !c.plan.DryRun {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{c.usedBy(): "true"}))
	}
	isRace := func(err error) bool {
		return apierrors.IsConflict(err) || errors.Is(err, errTerminating) || errors.Is(err, errVanished) || strings.Contains(err.Error(), "status unknown for quota")
	}
	err = model.Retry(ctx, sharingTries, isRace, func() (err error) {
		remark, err = c.createOrJoin(ctx, object)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot make the %s: %w.\n%s", scenario.KeyOf(object), err, mendObject(err))
	}
	return remark, nil
}

func mendObject(err error) string {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return "Correct it in its file"
	} else if apierrors.IsNotFound(err) {
		return mendRefusal(err)
	}
	return "Pass a --namespace that has it, or that admits it"
}

var errVanished = errors.New("it keeps coming and going")

func (c *session) createOrJoin(ctx context.Context, object scenario.Object) (remark string, err error) {
	key, create := scenario.KeyOf(object), c.objectCall("POST", c.namespace, scenario.KeyOf(object).Kind).Body(object)
	if c.plan.DryRun {
		create.Param("dryRun", metav1.DryRunAll)
	} else if !slices.Contains(c.held, key) {
		// A call that is cut off may still take effect.
		c.held = append(c.held, key)
	}
	// Validation and quota would refuse a create before its name is looked at.
	if c.exists(ctx, key) {
		return c.join(ctx, key)
	}
	err = create.Do(ctx).Error()
	switch exists := apierrors.IsAlreadyExists(err); {
	case err == nil, exists && c.plan.DryRun && c.plan.Namespace == "":
	case exists && c.ownsNamespace && key == defaultAccount:
		// Kubernetes was quicker, in a namespace that is the run's alone.
		err = c.objectCall("PUT", c.namespace, key.Kind).Name(key.Name).Body(object).Do(ctx).Error()
		return "made for the run, and removed with it", err
	case exists:
		return c.join(ctx, key)
	default:
		return "", err
	}
	if c.result.Made = append(c.result.Made, object); c.plan.DryRun {
		return "would be made for the run, and removed with it", nil
	}
	return "made for the run, and removed with it", nil
}

func (c *session) join(ctx context.Context, key scenario.ObjectKey) (remark string, err error) {
	found, err := c.getObject(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		return "", errVanished
	case err != nil:
		return "", err
	case found.GetDeletionTimestamp() != nil:
		return "", errTerminating
	}
	owner := found.GetLabels()[model.RunLabel]
	if owner == c.plan.RunID && len(users(found)) > 0 && !c.plan.DryRun {
		patch := annotate(c.usedBy(), new("true"))
		patch.Metadata.ResourceVersion = found.GetResourceVersion()
		if err = c.patch(ctx, key.Kind.Resource(), key.Name, patch); apierrors.IsNotFound(err) {
			err = errVanished
		}
		return "shared with another process of this run; the last to end removes it", err
	}
	c.held = slices.DeleteFunc(c.held, func(held scenario.ObjectKey) bool { return held == key })
	if owner != "" {
		return "made by the run " + owner + ", and used as it is; it goes when that run ends or is cleaned up", nil
	}
	return "there already, so it is used as it is, and left alone", nil
}

// releaseObjects removes the objects that no other process uses. The run's own namespace takes them with it.
func (c *session) releaseObjects(ctx context.Context) error {
	if c.ownsNamespace {
		return nil
	}
	var errs []error
	for _, key := range c.held {
		if err := model.Retry(ctx, sharingTries, isPassing, func() error { return c.release(ctx, key) }); err != nil {
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", key, err))
			if !apierrors.IsForbidden(err) {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func (c *session) release(ctx context.Context, key scenario.ObjectKey) error {
	object, err := c.getObject(ctx, key)
	switch {
	case err != nil, !slices.Contains(users(object), c.usedBy()):
	case len(users(object)) == 1:
		err = c.deleteObject(ctx, object, new(object.GetResourceVersion()))
	default:
		patch := annotate(c.usedBy(), nil)
		patch.Metadata.ResourceVersion = object.GetResourceVersion()
		err = c.patch(ctx, key.Kind.Resource(), key.Name, patch)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// deleteObject leaves a namesake alone, and any other version if one is given.
func (c *Client) deleteObject(ctx context.Context, object scenario.Object, version *string) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: version}}
	return c.objectCall("DELETE", object.GetNamespace(), scenario.KeyOf(object).Kind).Name(object.GetName()).Body(options).Do(ctx).Error()
}

func (c *Client) listObjects(ctx context.Context, namespace string, kind scenario.ObjectKind, selector string) (objects []scenario.Object, err error) {
	list, err := c.objectCall("GET", namespace, kind).Param("labelSelector", selector).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(scenario.Object); ok {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}
