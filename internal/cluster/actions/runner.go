// Package actions performs a scenario's actions on a running pod: exec, attach, logs, HTTP requests,
// ConfigMap updates, resizes and stats. It tells the runtime's failures from all others.
package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

const (
	maxTries     = 3
	pollInterval = time.Second
)

// Permission is what RBAC must allow for an action.
type Permission struct{ Verb, Resource string }

// Permissions has the permission for each kind of action.
var Permissions = map[model.Verb]Permission{
	model.ExecVerb:        {Verb: "create", Resource: "pods/exec"},
	model.AttachVerb:      {Verb: "create", Resource: "pods/attach"},
	model.LogsVerb:        {Verb: "get", Resource: "pods/log"},
	model.GetVerb:         {Verb: "get", Resource: "pods/proxy"},
	model.PortForwardVerb: {Verb: "create", Resource: "pods/portforward"},
	model.UpdateVerb:      {Verb: "patch", Resource: "configmaps"},
	model.ResizeVerb:      {Verb: "patch", Resource: "pods/resize"},
	model.StatsVerb:       {Verb: "get", Resource: "nodes/proxy"},
}

var errDeleted = errors.New("the pod is being deleted")

// Runner performs actions on the pods of a run. It is safe for concurrent use.
type Runner struct {
	Streams Streams
	Network *Network
	// Options name the scenarios' ConfigMaps.
	Options      scenario.Options
	CanPatchPods bool
}

// podActions performs the actions of one pod.
type podActions struct {
	runner    *Runner
	namespace *kube.Namespace
	pod       *corev1.Pod
	// updated names the ConfigMaps that have an entry for the pod.
	updated []string
}

// Act performs actions on a pod, up to the first mismatch. An error means that one could not be attempted.
func (r *Runner) Act(ctx context.Context, name string, actions []model.Action) (model.ActionOutcome, error) {
	a := &podActions{runner: r, namespace: r.Streams.Namespace, pod: &corev1.Pod{}}
	a.pod.Name = name
	defer a.removeEntries(ctx)
	outcome, err := a.performAll(ctx, actions)
	if err == nil && outcome == (model.ActionOutcome{}) {
		return outcome, nil
	}
	// A pod that is being deleted does not have to respond.
	refreshErr := a.refresh(ctx)
	if errors.Is(refreshErr, errDeleted) {
		return model.ActionOutcome{CutShort: true}, nil
	}
	if refreshErr != nil {
		return model.ActionOutcome{}, refreshErr
	}
	return outcome, err
}

// performAll keeps the first flake.
func (a *podActions) performAll(ctx context.Context, actions []model.Action) (model.ActionOutcome, error) {
	var total model.ActionOutcome
	if err := a.refresh(ctx); err != nil {
		return total, err
	}
	for _, action := range actions {
		outcome, err := a.performAndConfirm(ctx, action)
		total.Mismatch = outcome.Mismatch
		total.TimedOut = outcome.TimedOut
		if total.Flake == "" {
			total.Flake = outcome.Flake
		}
		if err != nil || total.Mismatch != "" {
			return total, err
		}
	}
	return total, nil
}

// refresh reads the pod again.
func (a *podActions) refresh(ctx context.Context) error {
	isRetriable := func(err error) bool { return !errors.Is(err, errDeleted) }
	return apicall.Retry(ctx, maxTries, isRetriable, func() error {
		ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
		defer cancel()
		p, err := a.namespace.GetPod(ctx, a.pod.Name)
		if err != nil {
			return err
		}
		if p == nil || p.DeletionTimestamp != nil {
			return errDeleted
		}
		a.pod = p
		return nil
	})
}

// performAndConfirm reports a mismatch only after it has confirmed the expected network values.
func (a *podActions) performAndConfirm(ctx context.Context, action model.Action) (model.ActionOutcome, error) {
	values, err := a.runner.Network.valuesFor(ctx, a.pod, action)
	if err != nil {
		return model.ActionOutcome{}, err
	}
	outcome, err := a.perform(ctx, a.expand(action, values))
	if outcome.Mismatch == "" {
		return outcome, err
	}
	confirmed, err := a.runner.Network.confirm(ctx, a.pod, action, values)
	if err != nil {
		return model.ActionOutcome{}, err
	}
	if confirmed != values {
		outcome, err = a.perform(ctx, a.expand(action, confirmed))
	}
	crossesNodes := values.peerNode != "" && values.peerNode != a.pod.Spec.NodeName
	if outcome.Mismatch != "" && crossesNodes {
		outcome.Mismatch += "; the peer pod is on " + values.peerNode + ", so check the network between the two nodes too"
	}
	return outcome, err
}

// expand replaces an action's placeholders.
func (a *podActions) expand(action model.Action, values networkValues) model.Action {
	replacer := strings.NewReplacer(
		model.PeerURL, values.peerURL,
		model.PeerName, values.peerName,
		model.MTU, values.mtu,
		model.PodStart, unixSeconds(a.pod.Status.StartTime),
		model.ContainerStart, unixSeconds(containerStart(a.pod, action.Container)),
	)
	container := FindContainer(a.pod, action.Container)
	if container == nil {
		container = &corev1.Container{}
	}
	return action.Expanded(func(text string) string {
		text, _ = model.ExpandReport(replacer.Replace(text), a.pod, container)
		return text
	})
}

func unixSeconds(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return strconv.FormatInt(t.Unix(), 10)
}

// containerStart is nil unless the container is running.
func containerStart(p *corev1.Pod, name string) *metav1.Time {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if status.Name == name && status.State.Running != nil {
			return &status.State.Running.StartedAt
		}
	}
	return nil
}

// FindContainer returns the container or init container with that name, or nil.
func FindContainer(p *corev1.Pod, name string) *corev1.Container {
	for _, container := range scenario.Containers(&p.Spec) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

func (a *podActions) perform(ctx context.Context, action model.Action) (model.ActionOutcome, error) {
	switch action.Verb() {
	case model.UpdateVerb:
		return model.ActionOutcome{}, a.updateConfigMap(ctx, action.Update)
	case model.ResizeVerb:
		return a.resize(ctx, action)
	case model.StatsVerb:
		return a.stats(ctx, action)
	default:
		timeout := time.Duration(action.Within)
		deadline := time.Now().Add(timeout)
		streams := a.runner.Streams
		streams.podStart = startTimeOf(a.pod)
		return a.poll(ctx, timeout, func() (model.ActionOutcome, error) {
			return streams.runCopies(ctx, a.pod.Name, action, deadline)
		})
	}
}

type outcomeCheck func() (model.ActionOutcome, error)

// poll calls check until it finds no mismatch, or the timeout has passed.
func (a *podActions) poll(ctx context.Context, timeout time.Duration, check outcomeCheck) (model.ActionOutcome, error) {
	var outcome model.ActionOutcome
	deadline := time.Now().Add(timeout)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (done bool, err error) {
		// The last check begins after the deadline, so that a slow one does not use up the pod's time.
		isLast := !time.Now().Before(deadline)
		outcome, err = check()
		if err != nil || outcome.Mismatch == "" || isLast {
			return true, err
		}
		a.triggerSync(ctx)
		return false, a.refresh(ctx)
	})
	if err != nil {
		return model.ActionOutcome{}, err
	}
	if outcome.Mismatch != "" && timeout > 0 {
		outcome.Mismatch += fmt.Sprintf(", still after %s", model.Duration(timeout))
	}
	return outcome, nil
}
