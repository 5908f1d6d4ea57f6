package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	pollInterval, progressInterval = 200 * time.Millisecond, 10 * time.Second
	// A canary that the scheduler or the kubelet has given a reason for is waited for this long.
	unschedulableTimeout, sandboxTimeout = 5 * time.Second, 20 * time.Second
	// A pull is not the runtime's work, so --start-timeout does not apply to it.
	pullTimeout = 30 * time.Minute
)

var errImage = errors.New("cannot use its image")

// trial is a pod that is run outside any load.
type trial struct {
	// title is what the user is told that it is.
	title    string
	template *corev1.Pod
	// arrived says that it has come far enough.
	arrived func(*corev1.Pod) bool
	// isParallel trials run side by side, so each is looked at less often, and waits in silence.
	isParallel bool
}

func (t *trial) pollInterval() time.Duration {
	if t.isParallel {
		return time.Second
	}
	return pollInterval
}

// try creates a trial's pod, waits until it has arrived, lets inspect look at it, and deletes it.
func (c *session) try(ctx context.Context, t trial, inspect func(p *corev1.Pod, took time.Duration) error) error {
	p, took, err := c.launch(ctx, "canary-", t)
	if p != nil {
		defer c.deleteCanary(ctx, p)
	}
	if err != nil {
		return err
	}
	return inspect(p, took)
}

// launch creates a trial's pod and waits until it has arrived. The pod is nil only if it was refused.
func (c *session) launch(ctx context.Context, namePrefix string, t trial) (*corev1.Pod, time.Duration, error) {
	canary := *t.template
	canary.GenerateName, canary.Labels = namePrefix, labels.Merge(canary.Labels, labels.Set{model.CanaryLabel: "true"})
	ctx, cancel := context.WithTimeout(ctx, pullTimeout+c.plan.StartTimeout+callTimeout)
	defer cancel()
	call, endCall := context.WithTimeout(ctx, callTimeout)
	defer endCall()
	p, err := c.podsIn(c.namespace).Create(call, &canary, metav1.CreateOptions{})
	if err != nil {
		return nil, 0, fmt.Errorf("was refused: %w.\n%s", c.plan.Redactor.Refusal(err), mendRefusal(err))
	}
	p, took, err := c.await(ctx, t, p)
	if wait.Interrupted(err) {
		err = fmt.Errorf("was not waited for: %w", err)
	} else if err == nil && p.Status.Reason != "" {
		err = fmt.Errorf("failed on %s: %s: %s.\nPass another --node or --node-selector", p.Spec.NodeName, p.Status.Reason, p.Status.Message)
	}
	return p, took, err
}

// firstLine leaves out an error's way out.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// await returns the pod as it arrived, and how long that took from its binding.
func (c *session) await(ctx context.Context, t trial, p *corev1.Pod) (*corev1.Pod, time.Duration, error) {
	created := time.Now()
	bound, clockFrom, lastShown := created, created, created
	var events podEvents
	var eventsRead time.Time
	err := wait.PollUntilContextCancel(ctx, t.pollInterval(), false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if latest, err := c.Get(ctx, p.Name); err == nil && latest == nil {
			return false, errors.New("was deleted by someone else.\nPass a --namespace that nothing else cleans")
		} else if err == nil {
			p = c.plan.Redactor.Status(latest)
		}
		if p.Spec.NodeName == "" {
			bound = time.Now()
		}
		if t.arrived(p) {
			return true, nil
		}
		if time.Since(eventsRead) > time.Second && time.Since(created) > min(unschedulableTimeout, c.plan.StartTimeout) {
			events, eventsRead = c.eventsOf(ctx, p), time.Now()
		}
		if events.isPulling() && time.Since(created) < pullTimeout {
			clockFrom = time.Now()
		}
		if time.Since(lastShown) > progressInterval && !t.isParallel {
			lastShown = time.Now()
			c.plan.Progress(fmt.Sprintf("waiting for %s, %s so far: %s", t.title, time.Since(created).Round(time.Second), events.describe(p)))
		}
		return false, findObstacle(p, events, time.Since(clockFrom), c.plan.StartTimeout)
	})
	return p, time.Since(bound), err
}

// deleteCanary deletes a canary and gives it a moment to go, since it counts against a quota. Sweep
// deals with one that stays.
func (c *session) deleteCanary(ctx context.Context, p *corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if c.Delete(ctx, p.Name, p.UID, new(int64(1))) == nil {
		_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			left, err := c.Get(ctx, p.Name)
			return left == nil, err
		})
	}
}

// Get returns nil for a pod that is gone. It lists, so that a run needs no right to get.
func (c *session) Get(ctx context.Context, name string) (*corev1.Pod, error) {
	list, err := c.podsIn(c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

func findObstacle(p *corev1.Pod, events podEvents, waited, timeout time.Duration) error {
	if blocker := model.Blocker(p); strings.HasPrefix(blocker, "CreateContainerConfigError") {
		return fmt.Errorf("cannot start: %s.\nPass a --namespace that has what the pod refers to", blocker)
	} else if blocker != "" {
		return fmt.Errorf("%w: %s.\nPass --image with one that the nodes can pull, or --image-pull-secret. A pod of your own keeps the image that its file names", errImage, blocker)
	}
	if events == nil {
		return nil
	}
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
		// The kubelet tries these again, so one may pass.
		for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			if message := model.CreateError(&status); message != "" {
				return fmt.Errorf("could not start its container %s: %s.\n%s", status.Name, message, mendStart(message, "Correct its command or its image"))
			}
		}
	}
	if waited > timeout {
		return fmt.Errorf("did not run within %s (%s).\nRaise --start-timeout, or pass --no-canary to have the run judge this", timeout, events.describe(p))
	}
	return nil
}

// podEvents are a pod's Events by reason.
type podEvents map[string]corev1.Event

// eventsOf returns none where they cannot be read.
func (c *session) eventsOf(ctx context.Context, p *corev1.Pod) podEvents {
	byReason := podEvents{}
	if list, err := typed[corev1.Event, corev1.EventList](&c.clients, c.core, "events", c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.UID)}); err == nil {
		for _, event := range list.Items {
			// An image that was there already has a Pulled with no Pulling.
			if event.Reason == "Pulled" && strings.Contains(event.Message, "already present") {
				continue
			}
			if c.plan.Redactor.Covers(p) {
				event.Message = c.plan.Redactor.Event(event.Reason, event.Message)
			}
			// Failures with different messages are separate Events. A denial says the most.
			known := byReason[event.Reason]
			if event.Count += known.Count; deniedByPolicy.MatchString(known.Message) {
				event.Message = known.Message
			}
			byReason[event.Reason] = event
		}
	}
	return byReason
}

func (e podEvents) isPulling() bool { return e["Pulling"].Count > e["Pulled"].Count+e["Failed"].Count }

// describe says what a pod is waiting for.
func (e podEvents) describe(p *corev1.Pod) string {
	text := "it is " + string(model.StageOf(p))
	if p.Spec.NodeName != "" {
		text += " on " + p.Spec.NodeName
	}
	for _, reason := range []string{"Pulling", "FailedCreatePodSandBox", "FailedMount", "Failed", "TriggeredScaleUp"} {
		if event, ok := e[reason]; ok && (reason != "Pulling" || e.isPulling()) {
			return text + "; " + event.Message
		}
	}
	return text
}
