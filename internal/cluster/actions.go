package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// This file does a scenario's actions, and tells the runtime's failures from all others.

const (
	actionTries    = 3
	repeatInterval = time.Second
)

type right struct{ verb, resource string }

// rightFor has what RBAC asks for.
var rightFor = map[model.Verb]right{
	model.ExecVerb: {"create", "pods/exec"}, model.AttachVerb: {"create", "pods/attach"}, model.LogsVerb: {"get", "pods/log"},
	model.GetVerb: {"get", "pods/proxy"}, model.PortForwardVerb: {"create", "pods/portforward"},
	model.UpdateVerb: {"patch", "configmaps"}, model.ResizeVerb: {"patch", "pods/resize"},
}

var errDeleted = errors.New("the pod is being deleted")

// actor does the actions of one pod.
type actor struct {
	*session
	pod *corev1.Pod
	// updated has the ConfigMaps that hold an entry of the pod.
	updated []string
}

// Act does actions to a pod, up to the first that goes wrong. An error says that one could not be tried.
func (c *session) Act(ctx context.Context, name string, actions []model.Action) (outcome model.Outcome, err error) {
	a := &actor{session: c, pod: &corev1.Pod{}}
	a.pod.Name = name
	defer a.removeEntries(ctx)
	err = a.refresh(ctx)
	for i := 0; i < len(actions) && err == nil && outcome.Mismatch == ""; i++ {
		flake := outcome.Flake
		outcome, err = a.act(ctx, actions[i])
		outcome.Flake = cmp.Or(flake, outcome.Flake)
	}
	if err != nil || outcome != (model.Outcome{}) {
		// Only a pod that nobody has deleted has to answer.
		if latest := a.refresh(ctx); errors.Is(latest, errDeleted) {
			return model.Outcome{CutShort: true}, nil
		} else if latest != nil {
			return model.Outcome{}, latest
		}
	}
	return outcome, err
}

// refresh reads the pod again.
func (a *actor) refresh(ctx context.Context) error {
	return apicall.Retry(ctx, actionTries, func(err error) bool { return !errors.Is(err, errDeleted) }, func() error {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		p, err := a.Get(call, a.pod.Name)
		if err == nil && (p == nil || p.DeletionTimestamp != nil) {
			return errDeleted
		} else if err == nil {
			a.pod = p
		}
		return err
	})
}

// act blames the pod only once what it was compared with has been confirmed.
func (a *actor) act(ctx context.Context, action model.Action) (model.Outcome, error) {
	values, err := a.networkValues(ctx, action)
	if err != nil {
		return model.Outcome{}, err
	}
	outcome, err := a.do(ctx, a.expand(action, values))
	if outcome.Mismatch == "" {
		return outcome, err
	}
	confirmed, err := a.confirm(ctx, action, values)
	if err != nil {
		return model.Outcome{}, err
	} else if confirmed != values {
		outcome, err = a.do(ctx, a.expand(action, confirmed))
	}
	if outcome.Mismatch != "" && values.peerNode != "" && values.peerNode != a.pod.Spec.NodeName {
		outcome.Mismatch += "; the pod to reach is on " + values.peerNode + ", so check the network between the two nodes too"
	}
	return outcome, err
}

func (a *actor) expand(action model.Action, values networkValues) model.Action {
	network := strings.NewReplacer(model.PeerURL, values.peerURL, model.PeerName, values.peerName, model.MTU, values.mtu)
	container := cmp.Or(containerOf(a.pod, action.Container), &corev1.Container{})
	return action.Expanded(func(text string) string {
		text, _ = model.ExpandReport(network.Replace(text), a.pod, container)
		return text
	})
}

func (a *actor) do(ctx context.Context, action model.Action) (model.Outcome, error) {
	switch action.Verb() {
	case model.UpdateVerb:
		return model.Outcome{}, a.update(ctx, action.Update)
	case model.ResizeVerb:
		return a.resize(ctx, action)
	default:
		deadline := time.Now().Add(time.Duration(action.Within))
		return a.repeat(ctx, time.Duration(action.Within), func() (model.Outcome, error) { return a.askAtOnce(ctx, action, deadline) })
	}
}

// repeat asks until the answer is right or the time is up.
func (a *actor) repeat(ctx context.Context, limit time.Duration, ask func() (model.Outcome, error)) (outcome model.Outcome, err error) {
	deadline := time.Now().Add(limit)
	err = wait.PollUntilContextCancel(ctx, repeatInterval, true, func(ctx context.Context) (bool, error) {
		// The last try begins after the deadline, so that a slow one does not use up the pod's time.
		isLast := !time.Now().Before(deadline)
		if outcome, err = ask(); err != nil || outcome.Mismatch == "" || isLast {
			return true, err
		}
		a.hastenSync(ctx)
		return false, a.refresh(ctx)
	})
	if err != nil {
		return model.Outcome{}, err
	} else if outcome.Mismatch != "" && limit > 0 {
		outcome.Mismatch += fmt.Sprintf(", still after %s", model.Duration(limit))
	}
	return outcome, nil
}

func (a *actor) askAtOnce(ctx context.Context, action model.Action, deadline time.Time) (outcome model.Outcome, err error) {
	copies := max(action.Copies, 1)
	outcomes, errs := make([]model.Outcome, copies), make([]error, copies)
	var group sync.WaitGroup
	for i := range copies {
		group.Go(func() { outcomes[i], errs[i] = a.ask(ctx, action, deadline) })
	}
	group.Wait()
	wrong := 0
	for _, one := range outcomes {
		outcome.Mismatch, outcome.Flake, wrong = cmp.Or(outcome.Mismatch, one.Mismatch), cmp.Or(outcome.Flake, one.Flake), wrong+min(len(one.Mismatch), 1)
	}
	if wrong == 0 {
		return outcome, cmp.Or(errs...)
	} else if copies > 1 {
		outcome.Mismatch += fmt.Sprintf(" (%d of %d at once went wrong)", wrong, copies)
	}
	return outcome, nil
}

// ask tries a stream again when it breaks, but not when it brings a wrong answer.
func (a *actor) ask(ctx context.Context, action model.Action, deadline time.Time) (outcome model.Outcome, err error) {
	var got *answer
	var failures []error
	err = apicall.Retry(ctx, actionTries, func(error) bool { return true }, func() (err error) {
		// Each try gets what is left of the action's time.
		action.Within = model.Duration(time.Until(deadline))
		if got, err = a.askOnce(ctx, a.pod.Name, action); err != nil {
			failures = append(failures, err)
		}
		return err
	})
	verb := action.Verb()
	switch {
	case err != nil && (got == nil || !a.reachesKubelet(ctx, a.pod.Name, err)):
		return outcome, err
	case errors.Is(err, context.DeadlineExceeded):
		outcome.Mismatch = fmt.Sprintf("%s: %s, and it timed out on each of %d tries; a slow action needs a longer within",
			verb, cmp.Or(got.mismatch(), "the right answer came"), len(failures))
		return outcome, nil
	case err != nil:
		outcome.Mismatch = fmt.Sprintf("%s: %s, and the error: %v", verb, cmp.Or(got.mismatch(), "the right answer came"), err)
		return outcome, nil
	case len(failures) > 0 && a.reachesKubelet(ctx, a.pod.Name, failures[0]):
		outcome.Flake = fmt.Sprintf("%s worked only on try %d; the first ended with: %v", verb, len(failures)+1, failures[0])
	}
	if mismatch := got.mismatch(); mismatch != "" {
		outcome.Mismatch = string(verb) + ": " + mismatch
	}
	return outcome, nil
}

// reachesKubelet tells a failure in the runtime from one on the way there.
func (c *session) reachesKubelet(ctx context.Context, name string, failure error) bool {
	if apierrors.IsForbidden(failure) || apierrors.IsUnauthorized(failure) || apierrors.IsTooManyRequests(failure) {
		return false
	}
	p, err := c.Get(ctx, name)
	if err != nil || p == nil {
		return false
	}
	_, err = c.logOf(ctx, p)
	return err == nil
}
