package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

// This file makes and removes the objects that the run's pods refer to.

// sharingTries is for processes that start or end together.
const sharingTries = 8

var (
	errTerminating = errors.New("it is still being deleted")
	errVanished    = errors.New("it keeps coming and going")
	errUsersClaim  = errors.New("the namespace has a claim of that name, whose volume may hold someone's data")
)

func (c *Client) objectCall(verb, namespace string, kind scenario.ObjectKind) *rest.Request {
	return c.core.Verb(verb).NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource()).Timeout(callTimeout)
}

func (c *session) getObject(ctx context.Context, key scenario.ObjectKey) (scenario.Object, error) {
	return c.getObjectIn(ctx, c.namespace, key)
}

func (c *Client) getObjectIn(ctx context.Context, namespace string, key scenario.ObjectKey) (scenario.Object, error) {
	got, err := c.objectCall("GET", namespace, key.Kind).Name(key.Name).Do(ctx).Get()
	if object, ok := got.(scenario.Object); ok || err != nil {
		return object, err
	}
	return nil, fmt.Errorf("the API server answered with a %T", got)
}

func (c *session) usedBy() string { return usedByPrefix + c.labels[model.ProcessLabel] }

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
	var remarks phrase.Remarks
	for _, object := range c.plan.Objects {
		key := scenario.KeyOf(object)
		if why := c.mayNotMake(ctx, key.Kind); why != "" {
			remarks.Add(key.String(), "not made, since "+why)
			continue
		}
		if claim, ok := object.(*corev1.PersistentVolumeClaim); ok {
			if err := c.checkClaim(ctx, "the claim "+key.Name, claim.ObjectMeta, &claim.Spec); err != nil {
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
		own := labels.Set{c.usedBy(): c.plan.RunID, entriesAnnotation: strconv.Itoa(countEntries(object))}
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), own))
	}
	isRace := func(err error) bool {
		return apierrors.IsConflict(err) || errors.Is(err, errTerminating) || errors.Is(err, errVanished) || strings.Contains(err.Error(), "status unknown for quota")
	}
	err = apicall.Retry(ctx, sharingTries, isRace, func() (err error) {
		remark, err = c.createOrJoin(ctx, object)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot make the %s: %w.\n%s", scenario.KeyOf(object), c.plan.Redactor.Refusal(err), mendObject(err))
	}
	return remark, nil
}

func mendObject(err error) string {
	switch {
	case errors.Is(err, errUsersClaim):
		return "Rename it in its file, or leave --create-claims out to let the pods write to that volume"
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return "Correct it in its file"
	case apierrors.IsNotFound(err):
		return mendRefusal(err)
	default:
		return "Pass a --namespace that has it, or that admits it"
	}
}

func (c *session) createOrJoin(ctx context.Context, object scenario.Object) (remark string, err error) {
	key := scenario.KeyOf(object)
	create := c.objectCall("POST", c.namespace, key.Kind).Param("fieldManager", fieldManager).Body(object)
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
	if isUnchanged(found) && len(users(found)) > 0 {
		return c.share(ctx, found)
	}
	c.held = slices.DeleteFunc(c.held, func(held scenario.ObjectKey) bool { return held == key })
	if key.Kind == scenario.Claim {
		return "", errUsersClaim
	}
	return "there already, so it is used as it is, and left alone", nil
}

// share adds this process to the users of an object that another has made.
func (c *session) share(ctx context.Context, object scenario.Object) (remark string, err error) {
	remark = "shared with another process of this run; the last to end removes it"
	if owner := object.GetLabels()[model.RunLabel]; owner != c.plan.RunID {
		remark = "shared with the run " + owner + "; the last to end removes it"
	}
	if c.plan.DryRun {
		return remark, nil
	}
	patch := newPatch(object.GetResourceVersion())
	patch.Metadata.Annotations[c.usedBy()] = &c.plan.RunID
	err = c.patch(ctx, scenario.KeyOf(object).Kind.Resource(), object.GetName(), patch)
	if apierrors.IsNotFound(err) {
		err = errVanished
	}
	return remark, err
}

// releaseObjects lets go of the run's objects, and returns a note on those that someone else has changed.
// The run's own namespace takes them with it.
func (c *session) releaseObjects(ctx context.Context) (note string, err error) {
	if c.ownsNamespace {
		return "", nil
	}
	var notes []string
	var errs []error
	for _, key := range c.held {
		var outcome fate
		err := apicall.Retry(ctx, sharingTries, isPassing, func() (err error) {
			outcome, err = c.release(ctx, key)
			return err
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", key, err))
			if !apierrors.IsForbidden(err) {
				break
			}
		} else if outcome == changed {
			notes = append(notes, changedNote(key))
		}
	}
	return strings.Join(notes, "; "), errors.Join(errs...)
}

func (c *session) release(ctx context.Context, key scenario.ObjectKey) (fate, error) {
	object, err := c.getObject(ctx, key)
	outcome := stillUsed
	if err == nil && users(object)[c.usedBy()] != "" {
		outcome, err = c.letGo(ctx, object, func(annotation, _ string) bool { return annotation == c.usedBy() })
	}
	if apierrors.IsNotFound(err) {
		return deleted, nil
	}
	return outcome, err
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
