// Package repro makes a stored run's fault happen again, and narrows down what it needs. It plans the
// trials and reads their outcomes; a Runner sends the pods.
package repro

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// Anomaly is what a stored run shows of one rule.
type Anomaly struct {
	Rule   *verify.Rule
	Stored *result.Summary
	// Class is the RuntimeClass that showed it, and Findings are that class's.
	Class    string
	Findings []model.Finding
}

// Choose returns the fault of that rule, or with no rule the stored run's leading violation.
func Choose(stored *result.Result, rule string) (*Anomaly, error) {
	s := &stored.Summary
	switch {
	case s.Kind == model.Repro && s.Repro != nil:
		return nil, fmt.Errorf("this is itself the result of a repro; give the folder of the run %s", s.Repro.StoredRunID)
	case s.RunKind() == model.Verify:
		return nil, errors.New("this is the result of a saved stream, which does not say how its pods were made; churn them with --pod-template, and give that run's folder")
	}
	fired := verify.ByLikelyCause(maps.Keys(s.Anomalies))
	violates := func(rule string) bool { return s.Anomalies[rule].Violations > 0 }
	for _, leads := range []func(string) bool{s.Fails, violates} {
		if i := slices.IndexFunc(fired, leads); i >= 0 {
			rule = cmp.Or(rule, fired[i])
		}
	}
	known, isKnown := verify.RuleNamed(rule)
	switch {
	case len(fired) == 0:
		return nil, errors.New("no rule fired in this run, so there is nothing to reproduce; for a slowdown, use podchurn compare or podchurn trend")
	case rule == "":
		return nil, fmt.Errorf("this run has no violation; pass --rule with one of its warnings: %s", strings.Join(fired, ", "))
	case s.Anomalies[rule] == nil:
		return nil, fmt.Errorf("%s did not fire in this run; pass --rule with one that did: %s", rule, strings.Join(fired, ", "))
	case !isKnown:
		return nil, fmt.Errorf("this podchurn has no rule %s; upgrade it, or pass another --rule", rule)
	}
	f := &Anomaly{Rule: known, Stored: s, Class: s.Environment.ClassNames()[0]}
	f.Findings = slices.DeleteFunc(slices.Clone(stored.Findings), func(finding model.Finding) bool { return finding.Rule != rule })
	isOfOther := func(finding model.Finding) bool { return cmp.Or(finding.RuntimeClass, f.Class) != f.Class }
	if len(f.Findings) > 0 && !slices.ContainsFunc(f.Findings, func(finding model.Finding) bool { return !isOfOther(finding) }) {
		f.Class = f.Findings[0].RuntimeClass
	}
	f.Findings = slices.DeleteFunc(f.Findings, isOfOther)
	return f, nil
}

// IsLeak reports whether the rule counts nodes, and its findings name the pods that left something there.
func (f *Anomaly) IsLeak() bool {
	return f.Rule.Unit != verify.Pods && slices.ContainsFunc(f.Findings, func(finding model.Finding) bool { return finding.Pod != "" })
}

// IsOfPods is false for a fault of a node or of the whole run, which no pod's plan can be blamed for.
func (f *Anomaly) IsOfPods() bool { return f.Rule.Unit == verify.Pods || f.IsLeak() }

// LoadTime is how long the stored run sent pods.
func (f *Anomaly) LoadTime() time.Duration {
	return model.Seconds(f.Stored.Rate.LoadSeconds).Round(time.Second)
}

// shownAfter is the time from a pod's create to its finding.
func shownAfter(finding *model.Finding) time.Duration {
	if i := slices.IndexFunc(finding.Timeline, func(step model.Step) bool { return step.Offending }); i >= 0 {
		return model.Seconds(finding.Timeline[i].Seconds)
	}
	return 0
}

// longestTimeToShow is how long after its create a pod may take to show the fault, as with a time-out.
func (f *Anomaly) longestTimeToShow() (longest time.Duration) {
	for i := range f.Findings {
		longest = max(longest, shownAfter(&f.Findings[i]))
	}
	return longest
}

// needsWholeLoad says that a part of the stored load is no sample of it.
func (f *Anomaly) needsWholeLoad() bool {
	return !f.IsOfPods() || f.Stored.Settings.Shape.RampTo > 0 || f.isInBackground()
}

// isInBackground reports whether the pods of --background had the fault.
func (f *Anomaly) isInBackground() bool {
	return f.Stored.Settings.Shape.Background > 0 && slices.Contains(f.Scenarios(), model.BackgroundScenario)
}

// DefaultBudget has room for some eight trials.
func (f *Anomaly) DefaultBudget() time.Duration {
	budget := max(10*time.Minute, 8*f.longestTimeToShow())
	if f.needsWholeLoad() {
		budget += f.LoadTime()
	}
	return budget.Round(time.Minute)
}

// onset is how long the load must run before its clean pods say anything. That is so where the stored cases
// all came later than chance would have it, as on a node that wears out.
func (f *Anomaly) onset() time.Duration {
	if f.needsWholeLoad() {
		return f.LoadTime()
	}
	first := f.LoadTime()
	for i := range f.Findings {
		first = min(first, f.Findings[i].Time.Add(-shownAfter(&f.Findings[i])).Sub(f.Stored.StartedAt)-model.Seconds(f.Stored.Rate.FillSeconds))
	}
	cases := max(f.Stored.RateOf(f.Rule.Name, "").Pods, len(f.Findings))
	if len(f.Findings) == 0 || first <= 0 || math.Pow(1-first.Seconds()/f.LoadTime().Seconds(), float64(cases)) > alpha {
		return 0
	}
	return min(first*3/2, f.LoadTime()).Round(time.Second)
}

// planOf returns the plan that repeats a finding's pod on the class under test.
func planOf(finding *model.Finding) model.Plan {
	plan := finding.Plan
	if plan.Scenario == "" {
		return model.Plan{Scenario: finding.Scenario, Delete: model.DeletePlan{After: model.AfterSettled}}
	}
	plan.Variant = ""
	return plan
}

// countIn is the stored cases among some pods, of those that could have shown it. owns picks their findings.
func (f *Anomaly) countIn(name string, group *stats.Group, owns func(*model.Finding) bool) result.Count {
	if !f.IsLeak() {
		return result.Count{Name: name, Pods: group.Tripped[f.Rule.Name], Of: group.Exposed[f.Rule.Name]}
	}
	pods := map[string]bool{}
	for i := range f.Findings {
		if finding := &f.Findings[i]; finding.Pod != "" && owns(finding) {
			pods[finding.Pod] = true
		}
	}
	return result.Count{Name: name, Pods: len(pods), Of: group.Pods}
}

func (f *Anomaly) byNode() (counts []result.Count) {
	for name, node := range f.Stored.Nodes {
		counts = append(counts, f.countIn(name, &node.Group, func(finding *model.Finding) bool { return finding.Node == name }))
	}
	return counts
}

func (f *Anomaly) byScenario() (counts []result.Count) {
	for name, scenario := range f.Stored.Scenarios {
		counts = append(counts, f.countIn(name, &scenario.Group, func(finding *model.Finding) bool { return finding.Scenario == name }))
	}
	return counts
}

// Scenarios names those in which the stored run had a case.
func (f *Anomaly) Scenarios() []string {
	names := (&result.Question{Counts: f.byScenario()}).Showing()
	slices.Sort(names)
	return names
}

// rate is the stored one, on these nodes or else in these scenarios.
func (f *Anomaly) rate(nodes, scenarios []string) stats.Rate {
	whole := f.Stored.RateOf(f.Rule.Name, "")
	if !f.IsOfPods() {
		return whole
	}
	counts, names := f.byScenario(), scenarios
	if len(nodes) > 0 {
		counts, names = f.byNode(), nodes
	}
	part := sum(slices.DeleteFunc(counts, func(c result.Count) bool { return !slices.Contains(names, c.Name) }))
	if isAll := part.Pods == whole.Pods && part.Of == whole.Of; !f.IsLeak() && (isAll || part.Pods == 0) {
		return f.Stored.RateOf(f.Rule.Name, f.Class)
	}
	return stats.RateOf(part.Pods, part.Of)
}
