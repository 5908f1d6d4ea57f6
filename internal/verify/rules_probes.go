package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(statusRules, Rule{
	Name:     "probe-errors",
	Severity: model.Warning,
	input:    model.EventWatch,
	Reports:  []string{"cri-o/cri-o#9274"},
	Needs:    "RBAC permission to watch Events, and a running container with a probe",
	Expected: "A probe of a running container passes or fails.",
	Summary: "The kubelet repeatedly could not run a container's probe. " +
		"It ignores such probes, so the container's readiness means nothing.",
	Cause:  "The runtime cannot exec in the container, which may be dead. Or the probe's command is not in the image.",
	checks: checks{check: containerCheck(probeErrors), timed: true, exposed: anyContainer(isProbed)},
})

func isProbed(c *facts.Container) bool {
	hasProbe := c.Spec.LivenessProbe != nil || c.Spec.ReadinessProbe != nil || c.Spec.StartupProbe != nil
	return hasProbe && c.IsRunning() && c.Pod.Run.Config.Events
}

func probeErrors(c *facts.Container) string {
	if !c.ProbeErrors.ArePersistent() {
		return ""
	}
	return "its probes keep ending in an error: " + runtimeError(c.ProbeErrors.Message)
}
