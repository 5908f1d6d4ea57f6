package cleanup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Sweep deletes the run's pods, never by force, and then its namespace or its objects. It waits up to timeout
// for the pods that it deleted. If a pod stays, so does the rest, as evidence. With no timeout it only sends the deletes.
func (o *Owned) Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error) {
	if o.Selector == "" {
		return model.Swept{}, nil
	}
	swept, err := deletePods(ctx, o.Namespace, podDeletion{selector: o.Selector, timeout: timeout, waitForAll: o.FreezesVMs})
	hasStuckPods := timeout > 0 && len(swept.Left) > 0
	if err != nil || hasStuckPods {
		return swept, err
	}
	if o.OwnsNamespace {
		swept.Note, err = deleteNamespace(ctx, o.Namespace, min(timeout, namespaceTimeout))
	} else {
		swept.Note, err = o.releaseObjects(ctx)
	}
	return swept, err
}

// Rollback undoes a failed preflight, which has created no pod. If ctx is cancelled, it only sends the deletes.
func (o *Owned) Rollback(ctx context.Context) error {
	timeout := namespaceTimeout
	if ctx.Err() != nil {
		timeout = 0
	}
	ctx = context.WithoutCancel(ctx)
	if o.OwnsNamespace {
		_, err := deleteNamespace(ctx, o.Namespace, timeout)
		return err
	}
	_, err := o.releaseObjects(ctx)
	return err
}

// releaseObjects returns a note on the objects that someone else has modified.
func (o *Owned) releaseObjects(ctx context.Context) (note string, err error) {
	var notes []string
	var errs []error
	for _, key := range o.Objects {
		var result releaseResult
		err := apicall.Retry(ctx, SharingTries, kube.IsTransient, func() (err error) {
			result, err = o.releaseObject(ctx, key)
			return err
		})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			errs = append(errs, fmt.Errorf("cannot remove the %s: %w", key, err))
			if !apierrors.IsForbidden(err) {
				// The API server is failing, so the other objects would fail too, and slowly.
				return strings.Join(notes, "; "), errors.Join(errs...)
			}
		case result == modified:
			notes = append(notes, modifiedNote(key))
		}
	}
	return strings.Join(notes, "; "), errors.Join(errs...)
}

func (o *Owned) releaseObject(ctx context.Context, key scenario.ObjectKey) (releaseResult, error) {
	object, err := o.Namespace.GetObject(ctx, key)
	if err != nil || users(object)[o.usedBy()] == "" {
		return stillUsed, err
	}
	return release(ctx, o.Namespace, object, func(annotation, _ string) bool { return annotation == o.usedBy() })
}
