package stats

import "podchurn/internal/model"

// This file counts what the judge decides.

func (t *Tally) rule(name string) *Anomaly {
	a := t.rules[name]
	if a == nil {
		a = &Anomaly{}
		t.rules[name] = a
	}
	return a
}

// Exposed counts a pod that could trip a rule.
func (t *Tally) Exposed(rule string, state *model.PodState) {
	if t.rule(rule).Of++; state != nil {
		t.eachGroup(state, func(g *Group) { g.Exposed[rule]++ })
	}
}

// Tripped counts an anomaly.
func (t *Tally) Tripped(finding *model.Finding, state *model.PodState) {
	rule, severity := finding.Rule, finding.Severity
	anomaly := t.rule(rule)
	if anomaly.Pods++; anomaly.Pods == 1 && !t.now.IsZero() {
		anomaly.FirstAt = finding.Time
	}
	t.MetricsSink.Tripped(rule, severity)
	if anomaly.Violations += oneIf(severity == model.Violation); state == nil {
		return
	}
	t.window.Anomalies[rule]++
	t.eachGroup(state, func(g *Group) { g.Tripped[rule]++ })
	if len(state.Rules) == 1 && !state.Plan.Control {
		t.counts.Pods.Anomalous++
		t.countAnomalous(state, 0, 1)
	}
}

// countAnomalous keeps the pods of --versus from diluting a threshold.
func (t *Tally) countAnomalous(state *model.PodState, pods, anomalous int) {
	if state.Plan.Variant == "" {
		t.count(anomalyRate, pods, anomalous)
	}
}

// Excused counts an excuse. The pod's Excused does not include it yet.
func (t *Tally) Excused(excuse model.Excuse, state *model.PodState) {
	t.counts.Pods.Excused += oneIf(excuse.Bounded && !state.Excused && !state.Plan.Control)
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
