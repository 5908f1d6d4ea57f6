package verify

import (
	"cmp"
	"strings"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// plannedRestartOf is the evidence that podchurn restarted one of these daemons, unless that was long before the symptom.
func plannedRestartOf(s *symptom, daemons ...string) facts.Evidence {
	if s.pod.Host == nil {
		return facts.Evidence{}
	}
	return s.pod.Host.PlannedRestart(s.at.Add(-recoveryTime), s.at, daemons...)
}

// plannedRestart explains the warnings of a pod that was on its node during the outage. It does not explain the loss
// of a container that should have kept running.
func plannedRestart(s *symptom) facts.Evidence {
	c := s.container
	mustSurvive := s.rule.LosesExit && c.Expect.Exit.IsNever() && !s.wasSignalled
	if !s.pod.SawRestart || mustSurvive {
		return facts.Evidence{}
	}
	return plannedRestartOf(s, model.Daemons...)
}

// restartOf is the evidence that a daemon restarted, unless that was long before the symptom.
func restartOf(daemon string, s *symptom) facts.Evidence {
	if planned := plannedRestartOf(s, daemon); planned.Text != "" {
		return planned
	}
	if n := s.pod.Host; n != nil && n.Agent != nil && isRecent(n.Agent.Restarts[daemon].At, s) {
		return n.Agent.Restarts[daemon].Evidence
	}
	return facts.Evidence{}
}

// earliest returns the evidence that began first.
func earliest(a, b facts.Evidence) facts.Evidence {
	if a.Text == "" || b.Text != "" && b.At.Before(a.At) {
		return b
	}
	return a
}

func censusIsBehind(s *symptom) bool {
	n := s.pod.Host
	return n != nil && n.Agent != nil && n.Agent.AwaitsCensusAfter(s.at) && s.pod.Run.Now.Sub(s.at) < time.Minute
}

// daemonRestart explains what a restart of the kubelet or the runtime interrupts: an action's stream, or a graceful shutdown.
func daemonRestart(s *symptom) facts.Evidence {
	if p := s.pod; p.Actions.Mismatch == "" && !s.duringShutdown && (s.limit == 0 || !p.Deletion.Removed) {
		return facts.Evidence{}
	}
	return earliest(restartOf(model.KubeletDaemon, s), restartOf(model.RuntimeDaemon, s))
}

// kubeletRestart accepts a cancelled start as evidence. If the message also names a failed connection, the node
// agent must have seen the kubelet restart.
func kubeletRestart(s *symptom) facts.Evidence {
	if cancelled := cancelledStart(s); cancelled != "" {
		return facts.Evidence{Text: cancelled}
	}
	if wasCancelled(s) {
		return restartOf(model.KubeletDaemon, s)
	}
	return facts.Evidence{}
}

// looksLikeRuntimeRestart matches what a killed containerd leaves: a lost exit for a container that was starting
// or was expected to end, and exit 0 with no startedAt. A lost exit of any other container is a real death.
func looksLikeRuntimeRestart(s *symptom) bool {
	c := s.container
	end := s.end
	if end == nil || s.pod.Host == nil {
		return false
	}
	if facts.IsLostExit(end) {
		return !facts.RanAndEnded(end) || !c.Expect.Exit.IsNever() || s.wasSignalled
	}
	hasNoStart := !facts.RanAndEnded(end) && !facts.FailedToStart(end) && !facts.IsStatusUnknown(end)
	return end.ExitCode == 0 && hasNoStart && end.FinishedAt.Unix() > 0
}

// runtimeRestart needs evidence of the restart itself too, since a dying shim can leave the same status.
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

func runtimeRestartWarning(s *symptom) string {
	return cmp.Or(textIf(facts.RanAndEnded(s.end), "container-lost"), "start-interrupted")
}

// isAboutShutdown reports whether the symptom is about how a deleted pod was stopped.
func isAboutShutdown(s *symptom) bool {
	return s.rule.group != expectationRules || s.limit > 0 && s.pod.Deletion.Removed
}

// stopCutOff needs the pod's own FailedKillPod Event that says that the connection to the runtime failed. The
// kubelet then stops the sandbox at once, which kills its containers with no grace period.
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
