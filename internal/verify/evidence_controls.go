package verify

import (
	"fmt"

	"podchurn/internal/facts"
)

// mayBeOwnExit9 reports whether the symptom is an exit 9 that may be the program's own exit code on SIGTERM.
// That is ruled out once the node has reported 9 for a control pod.
func mayBeOwnExit9(s *symptom) bool {
	p := s.pod
	if !p.HasControls || p.Stats == nil || s.end.ExitCode != sigkill || s.container.KnowsExitOnTerm() {
		return false
	}
	wasStopped := s.wasSignalled || p.Disruption != "" || failedProbe(s) != ""
	return wasStopped && p.Stats.Controls.RawSignal == 0
}

func enoughControls(s *symptom) string {
	if !mayBeOwnExit9(s) || s.pod.Stats.Controls.Correct < s.container.History.ControlsNeeded(sigkill) {
		return ""
	}
	return fmt.Sprintf("node %s reported the kills of %d control pods as 137, and none as 9", s.pod.Node, s.pod.Stats.Controls.Correct)
}

func awaitsControls(s *symptom) bool {
	return mayBeOwnExit9(s) && !s.pod.Run.Over && s.pod.Stats.Controls.Correct < facts.MaxControls
}

func tooFewControls(s *symptom) string {
	if !mayBeOwnExit9(s) || awaitsControls(s) {
		return ""
	}
	return fmt.Sprintf("container %s needs %d control pods on node %s, and had %d",
		s.container.Spec.Name, s.container.History.ControlsNeeded(sigkill), s.pod.Node, s.pod.Stats.Controls.Correct)
}
