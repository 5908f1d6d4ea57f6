package verify

import (
	"slices"
	"time"

	"podchurn/internal/facts"
)

// provisionalExcuse is an excuse for lateness. It stands only if the pod is never judged again.
type provisionalExcuse struct {
	symptom     *symptom
	explanation *explanation
	evidence    string
}

// extendTimeout restarts the timeout of a pod whose node is behind, so that the rule judges it again later.
// It reports false if the pod can have no more time.
func (j *Judge) extendTimeout(s *symptom, v *podVerdicts, e *explanation, evidence string) bool {
	if !s.extendable || j.facts.Over || s.at.Sub(s.since) > s.limit+time.Duration(j.facts.Config.StartTimeout) {
		return false
	}
	v.provisional = &provisionalExcuse{symptom: s, explanation: e, evidence: evidence}
	j.facts.ExtendTimeouts(s.pod)
	return true
}

// finaliseProvisionalExcuse makes a provisional excuse final. A pod that met its expectations in the end needs none.
func (j *Judge) finaliseProvisionalExcuse(p *facts.Pod, v *podVerdicts) {
	excuse := v.provisional
	v.provisional = nil
	if excuse == nil || v.hasTripped(slices.Index(Rules, excuse.symptom.rule)) {
		return
	}
	if !p.Met || excuse.symptom.rule.group != expectationRules {
		j.excuse(excuse.symptom, v, excuse.explanation, excuse.evidence)
	}
}
