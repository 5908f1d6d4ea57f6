package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that is in a pod's own history, or in that of other pods of the same spec.

func slowPull(s *symptom) string { return textIf(!s.pod.Has(model.Started), s.pod.PendingPull) }

// imageOrConfig says why a container has not started, where the cause is its image, its config or its volumes.
func imageOrConfig(s *symptom) string {
	if s.limit <= 0 {
		return ""
	}
	p := s.pod
	if blocker := model.ImageOrConfigError(p.Latest); blocker != "" || p.Has(model.Started) {
		return blocker
	}
	mount := p.Event("FailedMount", "FailedAttachVolume")
	if mount != nil && !p.Ran && p.Event("FailedCreatePodSandBox", "Pulled") == nil {
		return mount.Message
	}
	// An init container that finishes in other pods is not the cause.
	neverFinishes := func(c *facts.Container) bool {
		return c.BlocksStartup() && c.HasStarted() && !c.KnowsExit() && !c.History.Initialised
	}
	return textIf(p.Any(neverFinishes), "its init containers did not finish, here or in any other pod")
}

func hasNotStarted(s *symptom) bool { return !s.pod.Ran }

func wasEvictedAsExpected(p *facts.Pod) bool { return p.Disruption != "" && disrupted(p) == "" }

func wasDisrupted(p *facts.Pod) bool { return p.Disruption != "" && !wasEvictedAsExpected(p) }

func disruption(s *symptom) string { return textIf(wasDisrupted(s.pod), s.pod.Disruption) }

func expectedEviction(s *symptom) string {
	return textIf(wasEvictedAsExpected(s.pod), s.pod.Disruption)
}

func rejected(s *symptom) string { return rejection(s.pod) }

// lostContainer does not explain an exit that the runtime itself reported.
func lostContainer(s *symptom) string {
	if s.rule.group == expectationRules || s.rule.Name == "phase-regressed" {
		isLost := s.pod.Any((*facts.Container).IsLost) && expectedEviction(s) == ""
		return textIf(isLost, "the kubelet lost track of one of its containers")
	}
	if s.container != nil && !s.mustSurvive && !facts.RanAndEnded(s.end) {
		return containerLost(s.container)
	}
	return ""
}

func wasCancelled(s *symptom) bool {
	return facts.FailedToStart(s.end) && s.container.Runtime().NamesCancelledStart(s.end.Message)
}

// cancelledStart does not apply if the message also names a failed connection to the shim or kata-agent.
func cancelledStart(s *symptom) string {
	if !wasCancelled(s) || s.container.Runtime().NamesBrokenLink(s.end.Message) {
		return ""
	}
	return facts.DescribeExit(s.end) + withMessage(s.end)
}

func ownDelete(s *symptom) string {
	if !s.pod.IsDeleted() {
		return ""
	}
	end := s.end
	endedAtOnce := end.Message == "" && end.FinishedAt.Sub(end.StartedAt.Time) <= 2*timestampSlack
	if endedAtOnce && s.container.Runtime().IsSignalledInit(facts.ExitOf(end)) {
		return facts.DescribeExit(end) + " as it started"
	}
	return cancelledStart(s)
}

// mayBeOwnExit reports whether the exit code may be the program's own, which only another pod's exit can show.
func mayBeOwnExit(s *symptom) bool {
	return facts.RanAndEnded(s.end) && !s.container.KnowsExit() && !facts.IsLostExit(s.end) && !s.container.SandboxDeathIsConfirmed(s.end)
}

func ownExitCode(s *symptom) string {
	isOwn := mayBeOwnExit(s) && s.container.HasEndedByItselfWith(s.end.ExitCode)
	return textIf(isOwn, "the same container exited with this code in a pod that nothing was stopping")
}

// awaitsOwnExit gives another pod of a job the time to show how it ends by itself.
func awaitsOwnExit(s *symptom) bool {
	if s.rule.Name == "raw-signal-exit" || !mayBeOwnExit(s) || len(s.container.History.OwnExits) > 0 {
		return false
	}
	isJob := !s.container.MayRestart(0)
	return isJob && s.pod.Run.Now.Sub(s.at) <= time.Duration(s.pod.Run.Config.StartTimeout)
}

// neverEnded applies where nothing shows that the workload can finish within the timeout.
func neverEnded(s *symptom) string {
	c := s.container
	if c == nil || s.limit == 0 || len(c.History.OwnExits) > 0 || s.pod.Expect.Within > 0 {
		return ""
	}
	return fmt.Sprintf("container %s still ran after %s, and has not ended in any other pod", c.Spec.Name, model.Duration(s.limit))
}

// wrongExit keeps one wrong exit, whether a finding or excused, from counting again as the wrong phase that follows.
func wrongExit(s *symptom) string {
	if !s.followsExit {
		return ""
	}
	for _, c := range s.pod.Containers {
		if end := c.FindTermination(func(end *facts.Termination) bool { return classify(c, end) != legalExit }); end != nil {
			return "container " + c.Spec.Name + " ended with " + facts.DescribeExit(end)
		}
	}
	return ""
}

func actionNotDelivered(s *symptom) string {
	if failure := s.pod.Actions.Failure; failure != nil {
		return failure.Message
	}
	return ""
}

// watchGap applies where a gap or an outage can have hidden a new sandbox, a shortened grace period,
// an exit, or a whole shutdown.
func watchGap(s *symptom) string {
	p := s.pod
	if s.rule.group == expectationRules {
		mayHaveMissedShutdown := s.limit > 0 && p.Deletion.Removed && (p.PartlyObserved || p.SawOutage)
		return textIf(mayHaveMissedShutdown, "the pod watch or the node was down during the pod's life")
	}
	if s.rule.Name == "success-without-run" && !facts.IsStatusUnknown(s.end) {
		return ""
	}
	// A new sandbox that the gap hid resets the count at once.
	if s.rule.Name == "restart-count-decreased" && s.at.Sub(p.RelistedAt) > recoveryTime {
		return ""
	}
	return textIf(p.PartlyObserved, "the pod changed during a gap in the watch")
}
