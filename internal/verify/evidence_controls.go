package verify

import (
	"fmt"

	"podchurn/internal/facts"
)

// mayBeOwn9 reports whether the symptom is an exit 9 that may be the program's answer to SIGTERM, on a node
// that has reported no control pod's kill so.
func mayBeOwn9(s *suspicion) bool {
	p := s.pod
	if !p.HasControls || p.Lane == nil || s.end.ExitCode != sigkill || s.container.KnowsExitOnTerm() {
		return false
	}
	wasStopped := s.wasSignalled || p.Disruption != "" || failedProbe(s) != ""
	return wasStopped && p.Lane.Controls.Raw == 0
}

func honestControls(s *suspicion) string {
	if !mayBeOwn9(s) || s.pod.Lane.Controls.Honest < s.container.History.ControlsNeeded(sigkill) {
		return ""
	}
	return fmt.Sprintf("node %s reported the kills of %d control pods as 137, and none as 9", s.pod.Node, s.pod.Lane.Controls.Honest)
}

func controlsAreComing(s *suspicion) bool {
	return mayBeOwn9(s) && !s.pod.Run.Over && s.pod.Lane.Controls.Honest < facts.MaxControls
}

func tooFewControls(s *suspicion) string {
	if !mayBeOwn9(s) || controlsAreComing(s) {
		return ""
	}
	return fmt.Sprintf("container %s needs %d control pods on node %s, and had %d",
		s.container.Spec.Name, s.container.History.ControlsNeeded(sigkill), s.pod.Node, s.pod.Lane.Controls.Honest)
}
