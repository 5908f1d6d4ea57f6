package verify

import (
	"slices"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file keeps the coverage ledger: one outcome for each pod and each rule that it was exposed to.

// MaxUnchecked is the share of a rule's pods, or of a run's time, that may go unchecked in a run that passes.
const MaxUnchecked = 0.05

// maxRules is the width of podVerdicts.exposed.
const maxRules = 64

func (v *podVerdicts) isExposed(rule int) bool { return v.exposed&(1<<rule) != 0 }

func (v *podVerdicts) hasTripped(rule int) bool { return v.outcomes[rule] == model.Tripped }

// record gives a pod an outcome under a rule, unless its current outcome takes precedence.
func (j *Judge) record(rule int, outcome model.RuleOutcome, p *facts.Pod, v *podVerdicts) {
	if v.isExposed(rule) {
		if v.outcomes[rule] >= outcome {
			return
		}
		j.count(rule, v.outcomes[rule], -1, p)
	}
	v.exposed |= 1 << rule
	v.outcomes[rule] = outcome
	j.count(rule, outcome, 1, p)
}

func (j *Judge) count(rule int, outcome model.RuleOutcome, n int, p *facts.Pod) {
	name := Rules[rule].Name
	if p.Node == "" && outcome.IsChecked() {
		p.ExposedUnbound = slices.DeleteFunc(p.ExposedUnbound, func(other string) bool { return other == name })
		if n > 0 {
			p.ExposedUnbound = append(p.ExposedUnbound, name)
		}
	}
	j.listener.Covered(model.CoverageChange{Rule: name, Class: p.Class, Outcome: outcome, Count: n}, &p.PodState)
}

// closeLedger gives a pod its final outcomes. It is clean only where the rule had its inputs, and where
// a symptom would not have been excused.
func (j *Judge) closeLedger(p *facts.Pod, v *podVerdicts) {
	j.finaliseProvisionalExcuse(p, v)
	usual := j.exposedIn[p.Scenario]
	if usual == nil {
		usual = new(uint64)
		j.exposedIn[p.Scenario] = usual
	}
	*usual |= v.exposed
	masking := maskingExplanations(p)
	for _, i := range j.onStatus {
		// A pod that was removed during a gap may have been exposed to the same rules as others of its scenario.
		mayBeExposed := v.isExposed(i) || p.GoneUnseen && *usual&(1<<i) != 0
		if !mayBeExposed {
			continue
		}
		isOpen := j.checks[i].isOpen != nil && j.checks[i].isOpen(p)
		if isOpen || Rules[i].lacksInput(p) {
			j.record(i, model.Unobserved, p, v)
		}
		if e := v.cutShortBy; e != nil && Rules[i].group == expectationRules && e.covers(Rules[i]) {
			j.record(i, e.outcome(), p, v)
		}
		for _, e := range masking {
			if e.covers(Rules[i]) {
				j.record(i, e.outcome(), p, v)
			}
		}
	}
}

// lacksInput reports whether a watch that the rule reads missed a part of the pod's life.
func (r *Rule) lacksInput(p *facts.Pod) bool {
	if p.PartlyObserved {
		return true
	}
	readsEvents := r.input == model.EventWatch || r.readsEventsOf != nil && r.readsEventsOf(p)
	return readsEvents && (p.EventsLost || p.Run.Watch(model.EventWatch).IsBehind(p.Run.Now))
}

// maskingExplanations returns those that would excuse a symptom of this pod, had it shown one.
func maskingExplanations(p *facts.Pod) (masking []*explanation) {
	for i := range explanations {
		if e := &explanations[i]; e.masks != nil && e.masks(p) {
			masking = append(masking, e)
		}
	}
	return masking
}

// nodeRule is one node under one rule.
type nodeRule struct {
	rule *Rule
	node string
}

// recordNode is record for a rule that judges nodes or the whole run. It reports whether the outcome changed.
func (j *Judge) recordNode(rule *Rule, node string, outcome model.RuleOutcome) bool {
	change := model.CoverageChange{Rule: rule.Name, Class: j.facts.ClassUnderTest()}
	key := nodeRule{rule, node}
	if earlier, isCounted := j.nodeOutcomes[key]; isCounted {
		if earlier >= outcome {
			return false
		}
		change.Outcome = earlier
		change.Count = -1
		j.listener.Covered(change, nil)
	}
	if rule.Unit == nodes {
		j.nodeOutcomes[key] = outcome
	}
	change.Outcome = outcome
	change.Count = 1
	j.listener.Covered(change, nil)
	return true
}
