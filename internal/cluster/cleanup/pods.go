package cleanup

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

const (
	parallelDeletes = 16
	podPollInterval = 500 * time.Millisecond
)

type podDeletion struct {
	selector string
	timeout  time.Duration
	// waitForAll also waits for pods that were already Terminating.
	waitForAll bool
	force      bool
}

func deletePods(ctx context.Context, namespace *kube.Namespace, d podDeletion) (model.Swept, error) {
	var swept model.Swept
	var deleteErr error
	awaited := map[string]bool{}
	deadline := time.Now().Add(d.timeout)
	err := wait.PollUntilContextCancel(ctx, podPollInterval, true, func(ctx context.Context) (bool, error) {
		pods, err := namespace.ListPods(ctx, d.selector)
		if err != nil {
			return false, err
		}
		isFirstList := !swept.Listed
		swept.Listed = true
		swept.Left = nil
		swept.HelperPods = 0
		var deletes errgroup.Group
		deletes.SetLimit(parallelDeletes)
		for i := range pods {
			p := &pods[i]
			isHelper := p.Labels[model.HelperLabel] != "" || p.Labels[model.ControlLabel] != ""
			isTerminating := p.DeletionTimestamp != nil
			if isHelper {
				swept.HelperPods++
			} else if isFirstList {
				swept.Found = append(swept.Found, p.Name)
			}
			swept.Left = append(swept.Left, p.Name)
			if !isTerminating || d.waitForAll || isHelper {
				awaited[p.Name] = true
			}
			if !isTerminating || (d.force && isFirstList) {
				deletes.Go(func() error { return deletePod(ctx, namespace, p, d.force) })
			}
		}
		deleteErr = deletes.Wait()
		if apierrors.IsForbidden(deleteErr) || !time.Now().Before(deadline) {
			return true, nil
		}
		return !slices.ContainsFunc(swept.Left, func(name string) bool { return awaited[name] }), nil
	})
	if err != nil {
		return swept, err
	}
	return swept, deleteErr
}

// deletePod overrides the pod's grace period with one second, since nothing is being tested.
func deletePod(ctx context.Context, namespace *kube.Namespace, p *corev1.Pod, force bool) error {
	grace := int64(1)
	if force {
		grace = 0
	}
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	err := namespace.DeletePod(ctx, p.Name, p.UID, &grace)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
