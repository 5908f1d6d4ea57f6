package cluster

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file tries the ways into a pod. A scenario is skipped only on evidence that someone closed
// its way on purpose. One that merely fails is left to the run to judge.

var pathCanary = scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{
	{
		Name: "web", Command: []string{"sh", "-c", "echo open | tee /tmp/path && exec httpd -f -p 8080 -h /tmp"},
		ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 10, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/path", Port: intstr.FromInt32(8080)}}},
	},
	{
		Name: "shell", Command: []string{"cat"}, Stdin: true,
		ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 10, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}},
	},
}}}

var (
	pathActions = []model.Action{
		{Container: "shell", Exec: []string{"echo", "open"}, Want: "open"},
		{Container: "shell", Attach: "open\n", Want: "open"},
		{Container: "web", Logs: true, Want: "open"},
		{Get: "8080/path", Want: "open"},
		{PortForward: "8080/path", Want: "open"},
	}
	// deniedByPolicy matches the refusals of Kata's agent policy, and of admission.
	deniedByPolicy = regexp.MustCompile(`blocked by policy|code = PermissionDenied|denied the request|denied request`)
)

func hasAction(test func(model.Action) bool) func(*scenario.Scenario) bool {
	return func(s *scenario.Scenario) bool { return slices.ContainsFunc(s.Expect.Actions, test) }
}

// uses returns a test for scenarios that have an action of the same kind.
func uses(action model.Action) func(*scenario.Scenario) bool {
	return hasAction(func(own model.Action) bool { return own.Verb() == action.Verb() })
}

// needsExecHook leaves a user's own pod to run as it is.
func needsExecHook(s *scenario.Scenario) bool { return !s.IsTemplate() && s.HasExecHook() }

func isReady(p *corev1.Pod, container string) bool {
	return slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container && s.Ready })
}

func (c *session) tryPaths(ctx context.Context, variant string) {
	if !c.result.anyScenario(func(s *scenario.Scenario) bool { return len(s.Expect.Actions) > 0 || needsExecHook(s) }) {
		return
	}
	const probeWait = 10 * time.Second
	startedAt := time.Now()
	arrived := func(p *corev1.Pod) bool {
		if !hasStarted("")(p) {
			startedAt = time.Now()
		}
		return hasStarted("")(p) && (isReady(p, "web") && isReady(p, "shell") || time.Since(startedAt) > probeWait)
	}
	t := trial{title: "the pod that tries the scenarios' actions", template: pathCanary.Build(c.options.OfVariant(variant)), arrived: arrived}
	err := c.try(ctx, t, func(p *corev1.Pod, _ time.Duration) error {
		c.skipClosedPaths(ctx, p)
		c.tryNetwork(ctx, p)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		c.result.notef("the scenarios' actions were not tried beforehand: their pod %s", firstLine(err))
	}
}

func (c *session) skipClosedPaths(ctx context.Context, p *corev1.Pod) {
	var policy string
	if probe := c.eventsOf(ctx, p)["Unhealthy"].Message; deniedByPolicy.MatchString(probe) {
		policy = "exec is denied by policy: " + probe
		c.result.skipWhere(needsExecHook, policy)
	}
	for _, action := range pathActions {
		if !c.result.anyScenario(uses(action)) {
			continue
		}
		resource := rightFor[action.Verb()].resource
		c.plan.Progress("trying " + resource)
		err := apicall.Retry(ctx, 2, func(error) bool { return true }, func() error {
			got, err := c.askOnce(ctx, p.Name, action)
			if mismatch := got.mismatch(); err == nil && mismatch != "" {
				return errors.New(mismatch)
			}
			return err
		})
		switch {
		case err == nil || ctx.Err() != nil:
		case deniedByPolicy.MatchString(err.Error()) || apierrors.IsForbidden(err):
			c.result.skipWhere(uses(action), resource+" is denied by policy: "+err.Error())
			// Where the kubelet's own exec fails too, the policy is the pod's and not the API server's.
			if len(action.Exec) > 0 && !isReady(p, "shell") {
				policy = "exec is denied by policy: " + err.Error()
				c.result.skipWhere(needsExecHook, policy)
			}
		case action.Get != "" && isReady(p, "web"):
			c.result.skipWhere(uses(action), "the API server cannot reach a pod's IP that its kubelet can: "+err.Error())
		case (action.Attach != "" || action.Logs) && policy != "":
			// A policy that denies the streams gives no error, only silence.
			c.result.skipWhere(uses(action), resource+" gets no answer, and "+policy)
		case action.Get == "" && !c.reachesKubelet(ctx, p.Name, err):
			c.result.skipWhere(uses(action), resource+" fails, and pods/log does not reach the kubelet: "+err.Error())
		}
	}
}
