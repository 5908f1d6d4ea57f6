// Package helperpod runs single pods outside the load, such as the canary, and explains why one does not start.
//
// Its errors have no subject, as in "was refused: ...". The caller says which pod it was.
package helperpod

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/scenario"
)

const (
	pollInterval = 200 * time.Millisecond
	// ProgressInterval is the time between progress messages.
	ProgressInterval = 10 * time.Second
	// A pull is not the runtime's work, so --start-timeout does not apply to it.
	pullTimeout = 30 * time.Minute
)

// Pod describes a helper pod.
type Pod struct {
	// Title names the pod in progress messages.
	Title    string
	Template *corev1.Pod
	// Until is the condition to wait for.
	Until func(*corev1.Pod) bool
	// IsParallel is set when many run at once. Each is then polled less often, and reports no progress.
	IsParallel bool
}

// Runner runs helper pods in a namespace.
type Runner struct {
	Namespace *kube.Namespace
	// IsNewNamespace is set if the namespace has only just been created.
	IsNewNamespace bool
	StartTimeout   time.Duration
	Progress       func(string)
	Redactor       *redact.Redactor
}

// Started is a helper pod that has met its condition.
type Started struct {
	*corev1.Pod
	// SinceBinding is how long that took.
	SinceBinding time.Duration
}

// Run creates a pod, waits for its condition, calls inspect, and deletes the pod.
func (r *Runner) Run(ctx context.Context, pod Pod, inspect func(Started) error) error {
	started, err := r.Start(ctx, "canary-", pod)
	if started.Pod != nil {
		defer r.Delete(ctx, started.Pod)
	}
	if err != nil {
		return err
	}
	return inspect(started)
}

// Start creates a pod and waits for its condition. If the create succeeded, it returns the pod even with an error.
func (r *Runner) Start(ctx context.Context, namePrefix string, pod Pod) (Started, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout+r.StartTimeout+kube.CallTimeout)
	defer cancel()
	created, err := r.create(ctx, namePrefix, *pod.Template)
	if err != nil {
		return Started{}, hint.Add(fmt.Errorf("was refused: %w", r.Redactor.Refusal(err)), AdmissionHint(err))
	}
	started, err := r.waitFor(ctx, pod, created)
	switch {
	case wait.Interrupted(err):
		return started, fmt.Errorf("was not waited for: %w", err)
	case err != nil:
		return started, err
	case started.Status.Reason != "":
		err = fmt.Errorf("failed on %s: %s: %s", started.Spec.NodeName, started.Status.Reason, started.Status.Message)
		return started, hint.Add(err, "Pass another --node or --node-selector")
	}
	return started, nil
}

func (r *Runner) create(ctx context.Context, namePrefix string, p corev1.Pod) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	p.GenerateName = namePrefix
	p.Labels = labels.Merge(p.Labels, labels.Set{model.HelperLabel: "true"})
	return r.Namespace.Pods().Create(ctx, &p, metav1.CreateOptions{})
}

func (r *Runner) waitFor(ctx context.Context, pod Pod, p *corev1.Pod) (Started, error) {
	interval := pollInterval
	if pod.IsParallel {
		interval = time.Second
	}
	createdAt := time.Now()
	boundAt := createdAt
	timeoutFrom := createdAt
	progressAt := createdAt
	var events Events
	var eventsReadAt time.Time
	err := wait.PollUntilContextCancel(ctx, interval, false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
		defer cancel()
		if latest, err := r.Namespace.GetPod(ctx, p.Name); err == nil {
			if latest == nil {
				return false, hint.Add(errors.New("was deleted by someone else"), "Pass a --namespace that nothing else cleans")
			}
			p = r.Redactor.Status(latest)
		}
		if p.Spec.NodeName == "" {
			boundAt = time.Now()
		}
		if pod.Until(p) {
			return true, nil
		}
		age := time.Since(createdAt)
		isSlow := age > min(unschedulableTimeout, r.StartTimeout)
		if isSlow && time.Since(eventsReadAt) > time.Second {
			events = r.Events(ctx, p)
			eventsReadAt = time.Now()
		}
		if events.isPulling() && age < pullTimeout {
			timeoutFrom = time.Now()
		}
		if !pod.IsParallel && time.Since(progressAt) > ProgressInterval {
			progressAt = time.Now()
			r.Progress(fmt.Sprintf("waiting for %s, %s so far: %s", pod.Title, age.Round(time.Second), events.describe(p)))
		}
		return false, diagnose(p, events, time.Since(timeoutFrom), r.StartTimeout)
	})
	return Started{Pod: p, SinceBinding: time.Since(boundAt)}, err
}

// Delete deletes a pod and waits briefly until it is gone, since it counts against a quota.
// The sweep deals with one that stays.
func (r *Runner) Delete(ctx context.Context, p *corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := r.Namespace.DeletePod(ctx, p.Name, p.UID, new(int64(1))); err != nil {
		return
	}
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		latest, err := r.Namespace.GetPod(ctx, p.Name)
		return latest == nil, err
	})
}

// Scenario returns a scenario with these containers, from which a helper pod's template can be built.
func Scenario(containers ...corev1.Container) *scenario.Scenario {
	return &scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: containers}}
}
