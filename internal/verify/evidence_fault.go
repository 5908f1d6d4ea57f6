package verify

import (
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that an injected fault caused a symptom.

func wasHit(p *facts.Pod) bool { return p.Fault.MayHaveHit() }

// followsKill reports whether a symptom can be the correctly reported result of the pod's fault. Exit 0 never
// is, nor is anything from before the kill, or from the sandbox that replaced the dead one.
func followsKill(s *symptom) bool {
	f := &s.pod.Fault
	end := s.end
	// A freeze lasts for as long as the pod.
	isSoon := s.at.Sub(f.SentAt) < s.pod.DeathTimeout()+recoveryTime || s.pod.IsFreezeVictim() && len(f.Containers) > 0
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

// kubeletSandboxTimeout is the kubelet's timeout for RunPodSandbox, with a margin for its Event.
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
