package stats

import "podchurn/internal/model"

// This file counts what the judge decides.

func (t *Tally) rule(name string) *Anomaly {
	if t.rules[name] == nil {
		t.rules[name] = &Anomaly{}
	}
	return t.rules[name]
}

// Exposed counts a pod that could trip a rule.
func (t *Tally) Exposed(rule string, state *model.PodState) {
	if t.rule(rule).Of++; state != nil {
		t.eachGroup(state, func(g *Group) { g.Exposed[rule]++ })
	}
}

func (noMetrics) Tripped(string, model.Severity) {}

// Excused counts an excuse. The pod's Excused does not include it yet.
func (t *Tally) Excused(excuse model.Excuse, state *model.PodState) {
	t.counts.Pods.Excused += oneIf(excuse.Bounded && !state.Excused)
	t.counts.addExcuses(excuse.Explanation, Excuses{Pods: oneIf(excuse.First), Bounded: excuse.Bounded, Example: excuse})
}

// Violated is the rate so far of each rule that has had a violation.
func (t *Tally) Violated() map[string]Rate {
	rates := map[string]Rate{}
	for rule, anomaly := range t.rules {
		if anomaly.Violations > 0 {
			rates[rule] = RateOf(anomaly.Pods, anomaly.Of)
		}
	}
	return rates
}

// Anomalies returns the violations and the warnings so far.
func (t *Tally) Anomalies() (violations, warnings int) {
	for _, anomaly := range t.rules {
		violations += anomaly.Violations
		warnings += anomaly.Pods - anomaly.Violations
	}
	return violations, warnings
}
