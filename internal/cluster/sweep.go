package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

const (
	parallelDeletes = 16
	sweepInterval   = 500 * time.Millisecond
)

// Sweep removes the run's pods and then its objects or its own namespace, never by force. It waits up to
// timeout for the pods that it had to delete. If any pod stays, so does the rest, as
// evidence. With no timeout it only sends the deletes.
func (c *session) Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error) {
	if c.releaseAgents != nil {
		c.releaseAgents()
	}
	if c.guard.stopWatch != nil {
		c.guard.stopWatch()
	}
	if c.selector == "" {
		return model.Swept{}, nil
	}
	swept, err := c.removePods(ctx, removal{namespace: c.namespace, selector: c.selector, timeout: timeout})
	if err != nil || len(swept.Left) > 0 && timeout > 0 {
		return swept, err
	}
	if c.ownsNamespace {
		swept.Note, err = c.removeNamespace(ctx, c.namespace, min(timeout, namespaceTimeout))
	} else {
		swept.Note, err = c.releaseObjects(ctx)
	}
	return swept, err
}

type removal struct {
	namespace, selector string
	timeout             time.Duration
	// waitForAll also waits for pods that were terminating already.
	waitForAll, force bool
}

func (c *Client) listPods(ctx context.Context, namespace, selector string) (pods []corev1.Pod, err error) {
	err = apicall.Retry(ctx, 4, func(err error) bool { return !apierrors.IsForbidden(err) }, func() error {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		list, err := c.podsIn(namespace).List(call, metav1.ListOptions{LabelSelector: selector})
		if err == nil {
			pods = list.Items
		}
		return err
	})
	return pods, err
}

func (c *Client) removePods(ctx context.Context, r removal) (model.Swept, error) {
	var swept model.Swept
	awaited := map[string]bool{}
	deadline := time.Now().Add(r.timeout)
	var deleteErr error
	err := wait.PollUntilContextCancel(ctx, sweepInterval, true, func(ctx context.Context) (bool, error) {
		pods, err := c.listPods(ctx, r.namespace, r.selector)
		if err != nil {
			return false, err
		}
		isFirst := !swept.Listed
		swept.Listed, swept.Left, swept.Canaries = true, nil, 0
		var deletes errgroup.Group
		deletes.SetLimit(parallelDeletes)
		for i := range pods {
			p := &pods[i]
			isCanary := p.Labels[model.CanaryLabel] != "" || p.Labels[model.ControlLabel] != ""
			if isCanary {
				swept.Canaries++
			} else if isFirst {
				swept.Found = append(swept.Found, p.Name)
			}
			swept.Left = append(swept.Left, p.Name)
			awaited[p.Name] = awaited[p.Name] || p.DeletionTimestamp == nil || r.waitForAll || isCanary
			if p.DeletionTimestamp == nil || r.force && isFirst {
				deletes.Go(func() error { return c.removePod(ctx, p, r.force) })
			}
		}
		deleteErr = deletes.Wait()
		worthWaiting := slices.ContainsFunc(swept.Left, func(name string) bool { return awaited[name] })
		return apierrors.IsForbidden(deleteErr) || !worthWaiting || !time.Now().Before(deadline), nil
	})
	return swept, cmp.Or(err, deleteErr)
}

// removePod gives a pod a second to stop, whatever its own grace period: nothing is being tested.
func (c *Client) removePod(ctx context.Context, p *corev1.Pod, force bool) error {
	grace := int64(1)
	if force {
		grace = 0
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.deletePod(ctx, p.Namespace, p.Name, p.UID, &grace); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	return nil
}
