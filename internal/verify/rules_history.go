package verify

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// These rules compare a status with the ones before it.
var _ = register(statusRules,
	Rule{
		Name:     "terminal-phase-changed",
		Reports:  []string{k8s + "#58711"},
		Expected: "A pod that is Succeeded or Failed stays so.",
		Summary:  "A pod left the phase Succeeded or Failed.",
		Cause:    "The kubelet recomputed the phase after the runtime had lost the containers.",
		Headline: true,
		checks: checks{
			check:   podCheck(terminalPhaseChanged),
			exposed: func(p *facts.Pod) bool { return p.Previous != nil && model.IsTerminal(p.Previous.Status.Phase) },
		},
	},
	Rule{
		Name:     "phase-regressed",
		Severity: model.Warning,
		Reports:  []string{k8s + "#15671"},
		Expected: "A Running pod does not go back to Pending.",
		Summary:  "A Running pod went back to Pending.",
		Cause:    "A new sandbox, or a container status that went missing.",
		checks: checks{
			check:   podCheck(phaseRegressed),
			exposed: func(p *facts.Pod) bool { return p.Previous != nil && p.Previous.Status.Phase == corev1.PodRunning },
		},
	},
	Rule{
		Name:     "container-revived",
		Expected: "A container that has ended, and may not restart, stays terminated.",
		Summary:  "A terminated container that may not restart is waiting or running again.",
		Cause:    "The runtime dropped the container's record, and the kubelet treated it as a new one.",
		checks: checks{
			check:   containerCheck(containerRevived),
			exposed: anyContainer(func(c *facts.Container) bool { return c.Past.Exit != nil && !c.MayRestart(c.Past.Exit.ExitCode) }),
		},
	},
	Rule{
		Name:     "ran-twice",
		Expected: "A container that may not restart runs once.",
		Summary:  "A container that may not restart got a second container ID.",
		Cause:    "The runtime lost the first container or its sandbox, so the work was done again.",
		checks: checks{
			check:   containerCheck(ranTwice),
			exposed: anyContainer(func(c *facts.Container) bool { return c.Past.Started && !c.MayRestart(0) }),
		},
	},
	Rule{
		Name:     "exit-code-changed",
		Reports:  []string{k8s + "#58711"},
		Expected: "A container's exit code, once reported, stays the same.",
		Summary:  "One container showed two exit codes.",
		Cause:    "The runtime or the kubelet replaced a real exit by a default.",
		checks: checks{
			check:   containerCheck(exitCodeChanged),
			exposed: anyContainer(func(c *facts.Container) bool { return c.Past.Exit != nil }),
		},
	},
	Rule{
		Name:     "status-vanished",
		Expected: "A container's status stays in its pod's status until the pod is gone.",
		Summary:  "A container status that was there is gone.",
		Cause:    "Something wrote the pod's status without the containers that it had.",
		checks: checks{
			check:   containerCheck(statusVanished),
			exposed: anyContainer(func(c *facts.Container) bool { return c.OldStatus != nil }),
		},
	},
	Rule{
		Name:     "restart-count-decreased",
		Reports:  []string{"openshift/origin#4645"},
		Expected: "A container's restartCount never falls within one sandbox.",
		Summary:  "A container's restartCount fell, in the same sandbox.",
		Cause:    "The dead containers that the kubelet counts from were removed too soon.",
		checks: checks{
			check:   containerCheck(restartCountDecreased),
			exposed: anyContainer(func(c *facts.Container) bool { return c.OldStatus != nil && c.OldStatus.RestartCount > 0 }),
		},
	},
)

func terminalPhaseChanged(p *facts.Pod) string {
	was := p.Previous.Status.Phase
	now := p.Latest.Status.Phase
	if model.IsTerminal(was) && now != was {
		return fmt.Sprintf("phase %s was followed by %s", was, now)
	}
	return ""
}

func phaseRegressed(p *facts.Pod) string {
	if p.Previous.Status.Phase == corev1.PodRunning && p.Latest.Status.Phase == corev1.PodPending {
		return "phase Running was followed by Pending"
	}
	return ""
}

func containerRevived(c *facts.Container) string {
	if c.OldStatus == nil || c.Status == nil || c.Status.State.Terminated != nil {
		return ""
	}
	if end := c.OldStatus.State.Terminated; facts.RanAndEnded(end) && !c.MayRestart(end.ExitCode) {
		return fmt.Sprintf("after %s it is %s", facts.DescribeExit(end), facts.DescribeState(c.Status))
	}
	return ""
}

func ranTwice(c *facts.Container) string {
	if c.Past.FirstID == "" || c.Status == nil || c.Status.ContainerID == "" || c.Status.ContainerID == c.Past.FirstID {
		return ""
	}
	// An exit that was not seen may have been a failure, which OnFailure restarts.
	code := int32(1)
	if c.Past.Succeeded && c.Past.ExitID != c.Status.ContainerID {
		code = 0
	}
	if c.MayRestart(code) {
		return ""
	}
	return fmt.Sprintf("it ran as %s and again as %s", c.Past.FirstID, c.Status.ContainerID)
}

func exitCodeChanged(c *facts.Container) string {
	if c.Past.Exit == nil || c.Past.ExitID == "" || c.Status == nil {
		return ""
	}
	end := c.Status.State.Terminated
	if c.Status.ContainerID != c.Past.ExitID || end == nil {
		end = c.Status.LastTerminationState.Terminated
		if end == nil || end.ContainerID != c.Past.ExitID {
			return ""
		}
	}
	if end.ExitCode == c.Past.Exit.ExitCode || facts.IsStatusUnknown(end) {
		return ""
	}
	return fmt.Sprintf("exit code %d became %d", c.Past.Exit.ExitCode, end.ExitCode)
}

func statusVanished(c *facts.Container) string {
	if c.OldStatus != nil && c.Status == nil {
		return "its status is gone; it was " + facts.DescribeState(c.OldStatus)
	}
	return ""
}

func restartCountDecreased(c *facts.Container) string {
	if c.OldStatus != nil && c.Status != nil && c.Status.RestartCount < c.OldStatus.RestartCount && !c.Pod.SandboxReplaced {
		return fmt.Sprintf("restartCount fell from %d to %d", c.OldStatus.RestartCount, c.Status.RestartCount)
	}
	return ""
}
