package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

// This file runs one pod outside any load, and says what keeps it from starting.

const (
	pollInterval = 200 * time.Millisecond
	// A canary that the scheduler or the kubelet has given a reason for is waited for this long.
	unschedulableTimeout, sandboxTimeout = 5 * time.Second, 20 * time.Second
)

var errImage = errors.New("cannot use its image")

// runCanary creates a pod, waits until it has arrived, lets inspect look at it, and deletes it.
func (c *session) runCanary(ctx context.Context, template *corev1.Pod, arrived func(*corev1.Pod) bool, inspect func(*corev1.Pod, time.Duration) error) error {
	canary := *template
	canary.GenerateName, canary.Labels = "canary-", labels.Merge(template.Labels, labels.Set{model.CanaryLabel: "true"})
	ctx, cancel := context.WithTimeout(ctx, c.plan.StartTimeout+callTimeout)
	defer cancel()
	p, err := c.podsIn(c.namespace).Create(ctx, &canary, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("was refused: %w.\n%s", err, mendRefusal(err))
	}
	defer c.deleteCanary(ctx, p)

	created := time.Now()
	bound := created
	err = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		if latest, err := c.findPod(ctx, p.Name); err == nil && latest == nil {
			return false, errors.New("was deleted by someone else.\nPass a --namespace that nothing else cleans")
		} else if err == nil {
			p = latest
		}
		if p.Spec.NodeName == "" {
			bound = time.Now()
		}
		if arrived(p) {
			return true, nil
		}
		return false, c.findObstacle(ctx, p, time.Since(created), c.plan.StartTimeout)
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("was not waited for: %w", err)
	} else if err != nil {
		return err
	}
	if p.Status.Reason != "" {
		return fmt.Errorf("failed on %s: %s: %s.\nPass another --node or --node-selector", p.Spec.NodeName, p.Status.Reason, p.Status.Message)
	}
	return inspect(p, time.Since(bound))
}

// deleteCanary deletes a canary and gives it a moment to go, since it counts against a quota. Sweep
// deals with one that stays.
func (c *session) deleteCanary(ctx context.Context, p *corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if c.Delete(ctx, p.Name, p.UID, new(int64(1))) == nil {
		_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			left, err := c.findPod(ctx, p.Name)
			return left == nil, err
		})
	}
}

// findPod returns nil for a pod that is gone. It lists, so that a run needs no right to get.
func (c *session) findPod(ctx context.Context, name string) (*corev1.Pod, error) {
	list, err := c.podsIn(c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

func (c *session) findObstacle(ctx context.Context, p *corev1.Pod, waited, timeout time.Duration) error {
	if blocker := model.Blocker(p); strings.HasPrefix(blocker, "CreateContainerConfigError") {
		return fmt.Errorf("cannot start: %s.\nPass a --namespace that has what the pod refers to", blocker)
	} else if blocker != "" {
		return fmt.Errorf("%w: %s.\nPass --image with one that the nodes can pull, or --image-pull-secret", errImage, blocker)
	}
	if waited < min(unschedulableTimeout, timeout) {
		return nil
	}
	events := c.eventsOf(ctx, p)
	_, scalingUp := events["TriggeredScaleUp"]
	for _, condition := range p.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable && !scalingUp {
			return fmt.Errorf("cannot be scheduled: %s\nPass --toleration for a taint, or another --node-selector, --node or --runtime-class", condition.Message)
		}
	}
	if waited > min(sandboxTimeout, timeout) {
		if event, ok := events["FailedCreatePodSandBox"]; ok && (event.Count > 1 || waited > timeout) {
			return fmt.Errorf("gets no sandbox: %s.\nPass a --runtime-class that the nodes can run, or choose the nodes with --node-selector", event.Message)
		}
		if event, ok := events["FailedMount"]; ok && event.Count > 3 {
			return fmt.Errorf("cannot mount a volume: %s.\nPass a --namespace that has what the pod refers to", event.Message)
		}
	}
	if waited > timeout {
		return fmt.Errorf("did not run within %s (it is %s).\nRaise --start-timeout, or pass --no-canary to have the run judge this", timeout, model.StageOf(p))
	}
	return nil
}

// eventsOf returns a pod's Events by reason, or none where they cannot be read.
func (c *session) eventsOf(ctx context.Context, p *corev1.Pod) map[string]corev1.Event {
	byReason := map[string]corev1.Event{}
	if list, err := typed[corev1.Event, corev1.EventList](&c.clients, c.core, "events", c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.UID)}); err == nil {
		for _, event := range list.Items {
			// Failures with different messages are separate Events.
			event.Count += byReason[event.Reason].Count
			byReason[event.Reason] = event
		}
	}
	return byReason
}
