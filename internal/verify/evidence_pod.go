package verify

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that is in a pod's own history, or in that of its like.

func slowPull(s *symptom) string { return textIf(!s.pod.Has(model.Started), s.pod.PendingPull) }

// imageOrConfig says why a container has not started, if the runtime has done all that it was asked to.
func imageOrConfig(s *symptom) string {
	p := s.pod
	if blocker := model.Blocker(p.Latest); s.limit == 0 || blocker != "" || p.Has(model.Started) {
		return textIf(s.limit > 0, blocker)
	}
	if mount := p.Event("FailedMount", "FailedAttachVolume"); mount != nil && !p.Ran && p.Event("FailedCreatePodSandBox", "Pulled") == nil {
		return mount.Message
	}
	// An init container that gets through in other pods is not at fault.
	return textIf(p.Any(func(c *facts.Container) bool {
		return c.BlocksStartup() && c.HasStarted() && !c.KnowsExit() && !c.History.Initialised
	}), "its init containers did not finish, here or in any other pod")
}

func hasNotStarted(s *symptom) bool { return !s.pod.Ran }

func wasEvictedAsExpected(p *facts.Pod) bool { return p.Disruption != "" && disrupted(p) == "" }

func wasDisrupted(p *facts.Pod) bool { return p.Disruption != "" && !wasEvictedAsExpected(p) }

func disruption(s *symptom) string { return textIf(wasDisrupted(s.pod), s.pod.Disruption) }

func expectedEviction(s *symptom) string {
	return textIf(wasEvictedAsExpected(s.pod), s.pod.Disruption)
}

func rejected(s *symptom) string { return rejection(s.pod) }

// lostContainer leaves an exit that the runtime itself reported to be judged.
func lostContainer(s *symptom) string {
	if s.rule.group == expectationRules || s.rule.Name == "phase-regressed" {
		return textIf(s.pod.Any((*facts.Container).IsLost) && expectedEviction(s) == "", "the kubelet lost track of one of its containers")
	} else if s.container != nil && !facts.RanAndEnded(s.end) {
		return containerLost(s.container)
	}
	return ""
}

func wasCancelled(s *symptom) bool {
	return facts.FailedToStart(s.end) && s.container.Runtime().NamesCancelledStart(s.end.Message)
}

// cancelledStart takes a message as evidence only of the link that it names.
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

// kubeletRestart needs to see the process where the message also names a link that the cancelled call took with it.
func kubeletRestart(s *symptom) facts.Evidence {
	if cancelled := cancelledStart(s); cancelled != "" {
		return facts.Evidence{Text: cancelled}
	}
	if wasCancelled(s) {
		return restartOf(model.KubeletDaemon, s)
	}
	return facts.Evidence{}
}

// looksLikeRuntimeRestart knows what a killed containerd leaves: a made-up end for a container that it was starting
// or that was due to end, and a real exit 0 with no start. A running container that had no cause to end has died.
func looksLikeRuntimeRestart(s *symptom) bool {
	c, end := s.container, s.end
	if end == nil || s.pod.Host == nil {
		return false
	}
	if facts.IsLostExit(end) {
		return !facts.RanAndEnded(end) || !c.Expect.Exit.IsNever() || s.wasSignalled
	}
	hasNoStart := !facts.RanAndEnded(end) && !facts.FailedToStart(end) && !facts.IsStatusUnknown(end)
	return end.ExitCode == 0 && hasNoStart && end.FinishedAt.Unix() > 0
}

// runtimeRestart takes a sign of the restart too, since a dying shim can leave the same marks.
func runtimeRestart(s *symptom) facts.Evidence {
	if !looksLikeRuntimeRestart(s) {
		return facts.Evidence{}
	}
	lost := s.pod.Host.RuntimeLost
	if !isRecent(lost.At, s) {
		lost = facts.Evidence{}
	}
	return earliest(lost, restartOf(model.RuntimeDaemon, s))
}

// isAboutShutdown reports whether the symptom is about how a deleted pod was stopped.
func isAboutShutdown(s *symptom) bool {
	return s.rule.group != expectationRules || s.limit > 0 && s.pod.Deletion.Removed
}

// stopCutOff wants the pod's own Event of a stop that lost the runtime. The kubelet then goes straight on
// to stop the sandbox, which kills what is in it with no grace period.
func stopCutOff(s *symptom) string {
	if !isAboutShutdown(s) {
		return ""
	}
	for _, e := range s.pod.Events {
		if e.Reason == "FailedKillPod" && strings.Contains(e.Message, `"KillContainer"`) && facts.IsRuntimeConnectionError(e.Message) {
			return e.Reason + ": " + e.Message
		}
	}
	return ""
}

// runtimeWasJustLost gives a busy kubelet time to send that Event.
func runtimeWasJustLost(s *symptom) bool {
	return s.pod.IsDeleted() && s.pod.Host != nil && isRecent(s.pod.Host.RuntimeLost.At, s) && s.pod.Run.Now.Sub(s.at) < recoveryTime
}

func runtimeRestartWarning(s *symptom) string {
	return cmp.Or(textIf(facts.RanAndEnded(s.end), "container-lost"), "start-interrupted")
}

// mayBeProbeKill reports whether a failed probe could have ended the container in this way.
func mayBeProbeKill(s *symptom) bool {
	c, end := s.container, s.end
	if !c.HasKillingProbe() || !facts.RanAndEnded(end) || end.Reason == "OOMKilled" || facts.IsLostExit(end) || c.SandboxDeathIsConfirmed(end) {
		return false
	}
	return isKillCode(end.ExitCode) || mayExitOnTermWith(c, end.ExitCode)
}

// failedProbe wants the kubelet's Event of killing this very instance. Its spam filter drops those
// after some five restarts, and then an earlier one must do.
func failedProbe(s *symptom) string {
	const filteredAfter = 5
	name, unhealthy := s.container.Spec.Name, ""
	for _, e := range s.pod.Events {
		switch isOfInstance := e.Time.IsZero() || !e.Time.Before(s.end.StartedAt.Time) || s.container.Restarts() >= filteredAfter; {
		case !isOfInstance || !mayBeProbeKill(s):
		case e.Reason == "Unhealthy" && e.Container == name && (strings.HasPrefix(e.Message, "Liveness probe failed") || strings.HasPrefix(e.Message, "Startup probe failed")):
			unhealthy = e.Message
		case e.Reason != "Killing":
		case strings.Contains(e.Message, "ontainer "+name+" failed ") || e.Message == "FailedPostStartHook":
			return e.Message
		case unhealthy != "" && e.Container == name && !s.container.MayRestart(s.end.ExitCode):
			// With no container to keep or to restart, the kubelet stops the whole pod, and does not say why.
			return e.Message + ", after: " + unhealthy
		}
	}
	return ""
}

// eventsAreBehind holds until the kubelet has sent an Event from after the kill: it queues them when it is busy.
func eventsAreBehind(s *symptom) bool {
	return mayBeProbeKill(s) && !s.pod.Host.LatestEvent.After(s.end.FinishedAt.Time) && s.pod.Run.Now.Sub(s.at) < time.Minute
}

func probeUnchecked(s *symptom) string {
	return textIf(mayBeProbeKill(s) && (!s.pod.Run.Config.Events || s.pod.EventsLost), "it has a probe, and only an Event could tell whether that failed")
}

// mayBeOwnExit reports whether nothing but another pod's exit could show this code to be the program's own.
func mayBeOwnExit(s *symptom) bool {
	return facts.RanAndEnded(s.end) && !s.container.KnowsExit() && !facts.IsLostExit(s.end) && !s.container.SandboxDeathIsConfirmed(s.end)
}

func ownExitCode(s *symptom) string {
	return textIf(mayBeOwnExit(s) && s.container.HasEndedByItselfWith(s.end.ExitCode), "the same container ended with this code in a pod that was left alone")
}

// awaitsOwnExit gives another pod of a job the time to show how it ends by itself.
func awaitsOwnExit(s *symptom) bool {
	if s.rule.Name == "raw-signal-exit" || !mayBeOwnExit(s) || len(s.container.History.OwnExits) > 0 {
		return false
	}
	isJob := !s.container.MayRestart(0)
	return isJob && s.pod.Run.Now.Sub(s.at) <= time.Duration(s.pod.Run.Config.StartTimeout)
}

// neverEnded holds where nothing shows that the workload is able to end in the time that it has.
func neverEnded(s *symptom) string {
	c := s.container
	if c == nil || s.limit == 0 || len(c.History.OwnExits) > 0 || s.pod.Expect.Within > 0 {
		return ""
	}
	return fmt.Sprintf("container %s still ran after %s, and none like it has ended", c.Spec.Name, model.Duration(s.limit))
}

// wrongExit keeps one wrong exit, whether a finding or excused, from counting again as the phase that follows.
func wrongExit(s *symptom) string {
	for _, c := range s.pod.Containers {
		if end := c.FindTermination(func(end *facts.Termination) bool { return s.followsExit && classify(c, end) != legalExit }); end != nil {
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

// watchGap holds where a patchy or late view can hide a new sandbox, a shortened grace period,
// an exit, or the whole of a shutdown.
func watchGap(s *symptom) string {
	p := s.pod
	if s.rule.group == expectationRules {
		return textIf(s.limit > 0 && p.Deletion.Removed && (p.PartlyObserved || p.SawOutage), "the watch or the node was out during the pod's life")
	}
	return textIf(p.PartlyObserved && (s.rule.Name != "success-without-run" || facts.IsStatusUnknown(s.end)), "the pod changed during a gap in the watch")
}
