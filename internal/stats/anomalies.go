package stats

import "podchurn/internal/model"

func (t *Tally) rule(name string) *Anomaly {
	a := t.rules[name]
	if a == nil {
		a = &Anomaly{}
		t.rules[name] = a
	}
	return a
}

// Covered updates the ledger, and with it the denominators of the rule's rates.
func (t *Tally) Covered(change model.CoverageChange, state *model.PodState) {
	t.counts.Coverage.add(change.Rule, change.Class, model.Coverage{}.With(change.Outcome, change.Count))
	if !change.Outcome.IsChecked() {
		return
	}
	t.rule(change.Rule).Of += change.Count
	if state != nil {
		t.eachGroup(state, func(g *Group) { g.Exposed[change.Rule] += change.Count })
	}
}

// Tripped counts an anomaly.
func (t *Tally) Tripped(finding *model.Finding, state *model.PodState) {
	rule := finding.Rule
	severity := finding.Severity
	anomaly := t.rule(rule)
	anomaly.Pods++
	if anomaly.Pods == 1 && !t.now.IsZero() {
		anomaly.FirstAt = finding.Time
	}
	t.MetricsSink.Tripped(rule, severity)
	anomaly.Violations += oneIf(severity == model.Violation)
	if state == nil {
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
		t.countForThresholds(anomalyRate, pods, anomalous)
	}
}

// Excused counts an excuse. It expects state.Excused as it was before this excuse.
func (t *Tally) Excused(excuse model.Excuse, state *model.PodState) {
	t.counts.Pods.Excused += oneIf(excuse.Bounded && !state.Excused && !state.Plan.Control)
	t.counts.addExcuses(excuse.Explanation, Excuses{Pods: oneIf(excuse.First), Bounded: excuse.Bounded, Example: excuse})
}

// Violated is the rate so far of each rule that has had a violation, in the class with the highest lower bound.
func (t *Tally) Violated() map[string]Rate {
	rates := map[string]Rate{}
	for rule, anomaly := range t.rules {
		if anomaly.Violations == 0 {
			continue
		}
		for _, coverage := range t.counts.Coverage[rule] {
			if rate := RateOf(coverage.Tripped, coverage.Checked()); rate.Low >= rates[rule].Low {
				rates[rule] = rate
			}
		}
	}
	return rates
}

// Anomalies returns the violations and the warnings so far.
func (t *Tally) Anomalies() (violations, warnings int) { return t.violations, t.warnings }
