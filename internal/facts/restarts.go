package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Restarts counts the restarts that followed a real run.
func (c *Container) Restarts() int32 {
	if previous, _ := c.Terminations(); c.Status == nil || !c.Past.Started && !RanAndEnded(previous) {
		return 0
	}
	return c.Status.RestartCount - c.Past.restartsBeforeStart
}

// MayRestart reports whether any policy lets the container run again after this exit code.
func (c *Container) MayRestart(code int32) bool {
	switch {
	case c.Pod.Any((*Container).mayRestartAll):
		return true
	case c.Role == Ephemeral:
		return false
	case c.SpecChanged || len(c.Spec.RestartPolicyRules) > 0:
		return true
	case c.Role == PlainInit:
		// A new sandbox runs the init containers again, and can come and go between two statuses.
		return c.restartPolicy() != corev1.RestartPolicyNever || c.Pod.SandboxReplaced
	default:
		return c.policyRestarts(code)
	}
}

// NeedsRestart reports whether the container has terminated, and its restart policy requires a restart.
func (c *Container) NeedsRestart() bool {
	end := latestTermination(c.Status)
	if !RanAndEnded(end) || len(c.Spec.RestartPolicyRules) > 0 {
		return false
	}
	if c.Role == Sidecar {
		return !c.Pod.nothingLeftToRun()
	}
	return c.policyRestarts(end.ExitCode)
}

func (c *Container) mayRestartAll() bool {
	return slices.ContainsFunc(c.Spec.RestartPolicyRules, func(r corev1.ContainerRestartRule) bool {
		return r.Action == corev1.ContainerRestartRuleActionRestartAllContainers
	})
}

func (c *Container) restartPolicy() corev1.RestartPolicy {
	switch {
	case c.Role == Ephemeral:
		return corev1.RestartPolicyNever
	case c.Spec.RestartPolicy != nil:
		return corev1.RestartPolicy(*c.Spec.RestartPolicy)
	default:
		return c.Pod.Latest.Spec.RestartPolicy
	}
}

func (c *Container) policyRestarts(code int32) bool {
	policy := c.restartPolicy()
	if policy == corev1.RestartPolicyNever {
		return false
	}
	return code != 0 || policy != corev1.RestartPolicyOnFailure && c.Role != PlainInit
}

// nothingLeftToRun reports whether the kubelet has nothing left to run, and so stops the sidecars and the sandbox.
func (p *Pod) nothingLeftToRun() bool {
	initFailed := p.Any(func(c *Container) bool {
		return c.Role == PlainInit && c.hasFinalExit() && c.Status.State.Terminated.ExitCode != 0
	})
	hasWorkLeft := p.Any(func(c *Container) bool { return c.Role == Regular && !c.hasFinalExit() })
	return p.IsTerminal() || initFailed || !hasWorkLeft
}

// hasFinalExit reports whether the container has terminated and will not restart. It does not evaluate
// restartPolicyRules, and assumes that none matches.
func (c *Container) hasFinalExit() bool {
	_, end := c.Terminations()
	return end != nil && (len(c.Spec.RestartPolicyRules) > 0 || !c.policyRestarts(end.ExitCode))
}
