package verify

import (
	"cmp"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that a node agent gives: of our own faults, and of daemons' restarts.

// followsKill reports whether a symptom can be the honest outcome of the pod's fault. A success never
// is, nor is what came before the kill, or in the sandbox that replaced the dead one.
func followsKill(s *suspicion) bool {
	f, end := &s.pod.Fault, s.end
	isSoon := s.at.Sub(f.SentAt) < s.pod.Run.SilenceLimit()+recoveryTime
	switch {
	case s.at.Before(f.SentAt):
		return false
	case end == nil:
		return isSoon || s.rule.group == expectationRules && len(f.Containers) > 0
	case end.ExitCode == 0 && !s.withSandbox:
		return false
	case f.NodeTime.IsZero() || !facts.RanAndEnded(end):
		return isSoon
	}
	// A container that was being created is not among those that the agent saw.
	wasThere := f.Hit(end.ContainerID) || !end.StartedAt.After(f.NodeTime.Add(timestampSlack))
	return wasThere && !end.FinishedAt.Time.Before(f.NodeTime)
}

func injectedFault(s *suspicion) string {
	if len(s.pod.Fault.Killed) == 0 || !followsKill(s) {
		return ""
	}
	return s.pod.DescribeFault()
}

func faultIsUnderWay(s *suspicion) bool { return s.pod.Fault.IsUnderWay() }

func unconfirmedFault(s *suspicion) string {
	if f := &s.pod.Fault; (f.Unknown || f.IsUnderWay() && s.pod.Run.Over) && followsKill(s) {
		return s.pod.DescribeFault()
	}
	return ""
}

// restartOf is the sign of a daemon's new process, if it came shortly before the symptom.
func restartOf(daemon string, s *suspicion) string {
	if n := s.pod.Host; n != nil && n.Agent != nil && covers(n.Agent.Restarts[daemon].At, s) {
		return n.Agent.Restarts[daemon].Text
	}
	return ""
}

func censusIsBehind(s *suspicion) bool {
	n := s.pod.Host
	return n != nil && n.Agent != nil && n.Agent.MayYetShow(s.at) && s.pod.Run.Now.Sub(s.at) < time.Minute
}

// daemonRestart explains what passes through the two daemons as it happens: a stream, and the course of a shutdown.
func daemonRestart(s *suspicion) string {
	if p := s.pod; p.Actions.Mismatch == "" && !s.ofShutdown && (s.limit == 0 || !p.Deletion.Done) {
		return ""
	}
	return cmp.Or(restartOf(model.KubeletDaemon, s), restartOf(model.RuntimeDaemon, s))
}
