package preflight

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

var subresourceScenario = helperpod.Scenario(
	corev1.Container{
		Name:           "web",
		Command:        []string{"sh", "-c", "echo open | tee /tmp/path && exec httpd -f -p 8080 -h /tmp"},
		ReadinessProbe: everySecond(corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/path", Port: intstr.FromInt32(8080)}}),
	},
	corev1.Container{
		Name:           "shell",
		Command:        []string{"cat"},
		Stdin:          true,
		ReadinessProbe: everySecond(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}),
	},
)

func everySecond(handler corev1.ProbeHandler) *corev1.Probe {
	return &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 10, ProbeHandler: handler}
}

// subresourceActions has an action for each subresource. Exec is first, since its denial can explain the others.
var subresourceActions = []model.Action{
	{Container: "shell", Exec: []string{"echo", "open"}, Want: "open"},
	{Container: "shell", Attach: "open\n", Want: "open"},
	{Container: "web", Logs: true, Want: "open"},
	{Get: "8080/path", Want: "open"},
	{PortForward: "8080/path", Want: "open"},
}

// subresourceCheck tries exec, attach, logs, proxy, port-forward and the pod network. It skips a scenario only
// on evidence that what it needs is blocked on purpose. Any other failure is left for the run to judge.
type subresourceCheck struct {
	helpers *helperpod.Runner
	streams actions.Streams
	network *actions.Network
	result  *cluster.PreflightResult
}

func hasAction(matches func(model.Action) bool) func(*scenario.Scenario) bool {
	return func(s *scenario.Scenario) bool { return slices.ContainsFunc(s.Expect.Actions, matches) }
}

// needsExecHook is false for a user's own pod, which is always run.
func needsExecHook(s *scenario.Scenario) bool { return !s.IsTemplate() && s.HasExecHook() }

func (c *subresourceCheck) run(ctx context.Context, options scenario.Options) {
	if !c.result.AnyScenario(func(s *scenario.Scenario) bool { return len(s.Expect.Actions) > 0 || needsExecHook(s) }) {
		return
	}
	const readinessTimeout = 10 * time.Second
	startedAt := time.Now()
	isReadyOrLate := func(p *corev1.Pod) bool {
		if !helperpod.HasStarted(p) {
			startedAt = time.Now()
			return false
		}
		isReady := helperpod.IsReady(p, "web") && helperpod.IsReady(p, "shell")
		return isReady || time.Since(startedAt) > readinessTimeout
	}
	template := subresourceScenario.Build(options)
	pod := helperpod.Pod{Title: "the pod that tries the scenarios' actions", Template: template, Until: isReadyOrLate}
	err := c.helpers.Run(ctx, pod, func(p helperpod.Started) error {
		c.skipBlockedActions(ctx, p.Pod)
		c.checkMTU(ctx, p.Pod)
		c.checkPeer(ctx, p.Pod)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		c.result.Notef("the scenarios' actions were not tried beforehand: their pod %s", hint.Strip(err))
	}
}

func (c *subresourceCheck) skipBlockedActions(ctx context.Context, p *corev1.Pod) {
	var execDenial string
	if probe := c.helpers.Events(ctx, p)["Unhealthy"].Message; helperpod.IsPolicyDenial(probe) {
		execDenial = "exec is denied by policy: " + probe
		c.result.SkipWhere(needsExecHook, execDenial)
	}
	for _, action := range subresourceActions {
		verb := action.Verb()
		usesVerb := hasAction(func(other model.Action) bool { return other.Verb() == verb })
		if !c.result.AnyScenario(usesVerb) {
			continue
		}
		subresource := actions.Permissions[verb].Resource
		c.helpers.Progress("trying " + subresource)
		err := c.try(ctx, p, action)
		switch {
		case err == nil || ctx.Err() != nil:
		case helperpod.IsPolicyDenial(err.Error()) || apierrors.IsForbidden(err):
			c.result.SkipWhere(usesVerb, subresource+" is denied by policy: "+err.Error())
			// If the kubelet's exec probe fails too, the policy is kata-agent's and not the API server's.
			if verb == model.ExecVerb && !helperpod.IsReady(p, "shell") {
				execDenial = "exec is denied by policy: " + err.Error()
				c.result.SkipWhere(needsExecHook, execDenial)
			}
		case verb == model.GetVerb:
			if helperpod.IsReady(p, "web") {
				c.result.SkipWhere(usesVerb, "the API server cannot reach a pod's IP that its kubelet can: "+err.Error())
			}
		case execDenial != "" && (verb == model.AttachVerb || verb == model.LogsVerb):
			// A policy that denies reading the streams gives no error, only empty output.
			c.result.SkipWhere(usesVerb, subresource+" gets no answer, and "+execDenial)
		case !c.streams.ReachesKubelet(ctx, p.Name, err):
			c.result.SkipWhere(usesVerb, subresource+" fails, and pods/log does not reach the kubelet: "+err.Error())
		}
	}
}

func (c *subresourceCheck) try(ctx context.Context, p *corev1.Pod, action model.Action) error {
	return apicall.Retry(ctx, 2, func(error) bool { return true }, func() error {
		mismatch, err := c.streams.RunOnce(ctx, p.Name, action)
		if err == nil && mismatch != "" {
			return errors.New(mismatch)
		}
		return err
	})
}
