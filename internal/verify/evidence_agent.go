package verify

import (
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that a node agent gives: of our own faults, and of daemons' restarts.

func wasHit(p *facts.Pod) bool { return p.Fault.MayHaveHit() }

// followsKill reports whether a symptom can be the honest outcome of the pod's fault. A success never
// is, nor is what came before the kill, or in the sandbox that replaced the dead one.
func followsKill(s *symptom) bool {
	f, end := &s.pod.Fault, s.end
	isSoon := s.at.Sub(f.SentAt) < s.pod.Run.DeathTimeout()+recoveryTime
	switch {
	case s.at.Before(f.SentAt):
		return false
	case end == nil && len(f.Containers) == 0 && s.rule.group != expectationRules:
		// The runtime may wait out its own timeout for a sandbox that was killed as it booted.
		return isSoon || !s.pod.Has(model.Started) && s.at.Sub(f.SentAt) < s.limit+kubeletSandboxTimeout
	case end == nil:
		return isSoon || s.rule.group == expectationRules && len(f.Containers) > 0
	case end.ExitCode == 0 && !s.diedWithSandbox:
		return false
	case f.NodeTime.IsZero() || !facts.RanAndEnded(end):
		return isSoon
	}
	// A container that was being created is not among those that the agent saw.
	wasThere := f.Hit(end.ContainerID) || !end.StartedAt.After(f.NodeTime.Add(timestampSlack))
	return wasThere && !end.FinishedAt.Time.Before(f.NodeTime)
}

// kubeletSandboxTimeout is when the kubelet gives up a sandbox that hangs, with a margin for its Event.
const kubeletSandboxTimeout = 4*time.Minute + 30*time.Second

func faultEvidence(s *symptom) facts.Evidence {
	if !followsKill(s) {
		return facts.Evidence{}
	}
	return facts.Evidence{At: s.pod.Fault.SentAt, Text: s.pod.DescribeFault()}
}

func injectedFault(s *symptom) facts.Evidence {
	if len(s.pod.Fault.Killed) == 0 {
		return facts.Evidence{}
	}
	return faultEvidence(s)
}

func faultInProgress(s *symptom) bool { return s.pod.Fault.InProgress() }

func unconfirmedFault(s *symptom) facts.Evidence {
	if f := &s.pod.Fault; f.Unknown || f.InProgress() && s.pod.Run.Over {
		return faultEvidence(s)
	}
	return facts.Evidence{}
}

// restartOf is the evidence of a daemon's new process, unless that came long before the symptom.
func restartOf(daemon string, s *symptom) facts.Evidence {
	if n := s.pod.Host; n != nil && n.Agent != nil && isRecent(n.Agent.Restarts[daemon].At, s) {
		return n.Agent.Restarts[daemon]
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

// daemonRestart explains what passes through the two daemons as it happens: a stream, and the course of a shutdown.
func daemonRestart(s *symptom) facts.Evidence {
	if p := s.pod; p.Actions.Mismatch == "" && !s.duringShutdown && (s.limit == 0 || !p.Deletion.Removed) {
		return facts.Evidence{}
	}
	return earliest(restartOf(model.KubeletDaemon, s), restartOf(model.RuntimeDaemon, s))
}
