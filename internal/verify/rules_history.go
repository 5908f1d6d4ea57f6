package verify

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// These rules set a status beside the ones before it.
var _ = register(statusRules,
	Rule{
		Name: "terminal-phase-changed", Reports: []string{k8s + "#58711"},
		Expected: "A pod that is Succeeded or Failed stays so.",
		Summary:  "A pod left the phase Succeeded or Failed.",
		Cause:    "The kubelet worked the phase out again after the runtime had forgotten the containers.",
		Headline: true,
		checks:   checks{check: ofPod(terminalPhaseChanged), exposed: func(p *facts.Pod) bool { return p.Before != nil && model.IsTerminal(p.Before.Status.Phase) }},
	},
	Rule{
		Name: "phase-regressed", Severity: model.Warning, Reports: []string{k8s + "#15671"},
		Expected: "A Running pod does not go back to Pending.",
		Summary:  "A Running pod went back to Pending.",
		Cause:    "A new sandbox, or a container status that went missing.",
		checks:   checks{check: ofPod(phaseRegressed), exposed: func(p *facts.Pod) bool { return p.Before != nil && p.Before.Status.Phase == corev1.PodRunning }},
	},
	Rule{
		Name:     "container-revived",
		Expected: "A container that has ended, and may not restart, stays terminated.",
		Summary:  "A terminated container that may not restart is waiting or running again.",
		Cause:    "The runtime dropped the container's record, and the kubelet took it for a new one.",
		checks:   checks{check: ofContainers(containerRevived), exposed: some(func(c *facts.Container) bool { return c.Past.Exit != nil && !c.MayRestart(c.Past.Exit.ExitCode) })},
	},
	Rule{
		Name:     "ran-twice",
		Expected: "A container that may not restart runs once.",
		Summary:  "A container that may not restart got a second container ID.",
		Cause:    "The runtime lost the first container or its sandbox, so the work was done again.",
		checks:   checks{check: ofContainers(ranTwice), exposed: some(func(c *facts.Container) bool { return c.Past.Started && !c.MayRestart(0) })},
	},
	Rule{
		Name: "exit-code-changed", Reports: []string{k8s + "#58711"},
		Expected: "A container's exit code, once reported, stays the same.",
		Summary:  "One container showed two exit codes.",
		Cause:    "The runtime or the kubelet replaced a real exit by a default.",
		checks:   checks{check: ofContainers(exitCodeChanged), exposed: some(func(c *facts.Container) bool { return c.Past.Exit != nil })},
	},
	Rule{
		Name:     "status-vanished",
		Expected: "A container's status stays in its pod's status until the pod is gone.",
		Summary:  "A container status that was there is gone.",
		Cause:    "Something wrote the pod's status without the containers that it had.",
		checks:   checks{check: ofContainers(statusVanished), exposed: some(func(c *facts.Container) bool { return c.Was != nil })},
	},
	Rule{
		Name: "restart-count-decreased", Reports: []string{"openshift/origin#4645"},
		Expected: "A container's restartCount never falls within one sandbox.",
		Summary:  "A container's restartCount fell, in the same sandbox.",
		Cause:    "The dead containers that the kubelet counts from were removed too soon.",
		checks:   checks{check: ofContainers(restartCountDecreased), exposed: some(func(c *facts.Container) bool { return c.Was != nil && c.Was.RestartCount > 0 })},
	},
)

func terminalPhaseChanged(p *facts.Pod) string {
	if was, now := p.Before.Status.Phase, p.Last.Status.Phase; model.IsTerminal(was) && now != was {
		return fmt.Sprintf("phase %s was followed by %s", was, now)
	}
	return ""
}

func phaseRegressed(p *facts.Pod) string {
	if p.Before.Status.Phase == corev1.PodRunning && p.Last.Status.Phase == corev1.PodPending {
		return "phase Running was followed by Pending"
	}
	return ""
}

func containerRevived(c *facts.Container) string {
	if c.Was == nil || c.Now == nil || c.Now.State.Terminated != nil {
		return ""
	}
	if end := c.Was.State.Terminated; facts.RanAndEnded(end) && !c.MayRestart(end.ExitCode) {
		return fmt.Sprintf("after %s it is %s", facts.DescribeExit(end), facts.DescribeState(c.Now))
	}
	return ""
}

func ranTwice(c *facts.Container) string {
	if c.Past.FirstID == "" || c.Now == nil || c.Now.ContainerID == "" || c.Now.ContainerID == c.Past.FirstID {
		return ""
	}
	// An exit that was not seen may have been a failure, which OnFailure restarts.
	code := int32(1)
	if c.Past.Succeeded && c.Past.ExitID != c.Now.ContainerID {
		code = 0
	}
	if c.MayRestart(code) {
		return ""
	}
	return fmt.Sprintf("it ran as %s and again as %s", c.Past.FirstID, c.Now.ContainerID)
}

func exitCodeChanged(c *facts.Container) string {
	if c.Past.Exit == nil || c.Past.ExitID == "" || c.Now == nil {
		return ""
	}
	end := c.Now.State.Terminated
	if c.Now.ContainerID != c.Past.ExitID || end == nil {
		if end = c.Now.LastTerminationState.Terminated; end == nil || end.ContainerID != c.Past.ExitID {
			return ""
		}
	}
	if end.ExitCode == c.Past.Exit.ExitCode || facts.IsUnknown(end) {
		return ""
	}
	return fmt.Sprintf("exit code %d became %d", c.Past.Exit.ExitCode, end.ExitCode)
}

func statusVanished(c *facts.Container) string {
	if c.Was != nil && c.Now == nil {
		return "its status is gone; it was " + facts.DescribeState(c.Was)
	}
	return ""
}

func restartCountDecreased(c *facts.Container) string {
	if c.Was != nil && c.Now != nil && c.Now.RestartCount < c.Was.RestartCount && !c.Pod.NewSandbox {
		return fmt.Sprintf("restartCount fell from %d to %d", c.Was.RestartCount, c.Now.RestartCount)
	}
	return ""
}
