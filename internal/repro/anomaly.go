// Package repro reproduces a stored run's finding, and narrows down its conditions. It plans the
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
	// Class is the RuntimeClass on which the rule fired, and Findings are that class's.
	Class    string
	Findings []model.Finding
}

// Choose returns the anomaly of that rule or, with no rule, the violation that is likeliest to have caused the others.
func Choose(stored *result.Result, rule string) (*Anomaly, error) {
	s := &stored.Summary
	switch {
	case s.Kind == model.Repro && s.Repro != nil:
		return nil, fmt.Errorf("this is itself the result of a repro; give the folder of the run %s", s.Repro.StoredRunID)
	case s.RunKind() == model.Explore:
		return nil, errors.New("this is a result of podchurn explore, which has reproduced and shrunk its findings itself; " +
			"to prove a fix, run a finding's scenario.yaml with podchurn check --scenario-file")
	case s.RunKind() == model.Verify:
		return nil, errors.New("this is the result of a saved stream, which does not say how its pods were made; " +
			"churn them with --pod-template, and give that run's folder")
	}
	fired := verify.ByLikelyCause(maps.Keys(s.Anomalies))
	violates := func(rule string) bool { return s.Anomalies[rule].Violations > 0 }
	for _, isPreferred := range []func(string) bool{s.Fails, violates} {
		if i := slices.IndexFunc(fired, isPreferred); i >= 0 {
			rule = cmp.Or(rule, fired[i])
		}
	}
	known, isKnown := verify.RuleNamed(rule)
	switch {
	case len(fired) == 0:
		return nil, errors.New("no rule fired in this run, so there is nothing to reproduce; " +
			"for a slowdown, use podchurn compare or podchurn trend")
	case rule == "":
		return nil, fmt.Errorf("this run has no violation; pass --rule with one of its warnings: %s", strings.Join(fired, ", "))
	case s.Anomalies[rule] == nil:
		return nil, fmt.Errorf("%s did not fire in this run; pass --rule with one that did: %s", rule, strings.Join(fired, ", "))
	case !isKnown:
		return nil, fmt.Errorf("this podchurn has no rule %s; upgrade it, or pass another --rule", rule)
	}
	a := &Anomaly{Rule: known, Stored: s, Class: s.Environment.ClassNames()[0]}
	ofRule := slices.DeleteFunc(slices.Clone(stored.Findings), func(f model.Finding) bool { return f.Rule != rule })
	isOfClass := func(f model.Finding) bool { return cmp.Or(f.RuntimeClass, a.Class) == a.Class }
	if len(ofRule) > 0 && !slices.ContainsFunc(ofRule, isOfClass) {
		a.Class = ofRule[0].RuntimeClass
	}
	a.Findings = slices.DeleteFunc(ofRule, func(f model.Finding) bool { return !isOfClass(f) })
	return a, nil
}

// IsLeak reports whether the rule counts nodes, and its findings name the pods that left something there.
func (a *Anomaly) IsLeak() bool {
	namesPod := slices.ContainsFunc(a.Findings, func(finding model.Finding) bool { return finding.Pod != "" })
	return a.Rule.Unit != verify.Pods && !a.Rule.OfWholeLoad && namesPod
}

// IsOfPods is false for a finding on a node or on the whole run, which cannot be attributed to a pod.
func (a *Anomaly) IsOfPods() bool { return a.Rule.Unit == verify.Pods || a.IsLeak() }

// LoadTime is how long the stored run sent pods.
func (a *Anomaly) LoadTime() time.Duration {
	return model.Seconds(a.Stored.Rate.LoadSeconds).Round(time.Second)
}

// timeToFinding is the time from a pod's create to its finding.
func timeToFinding(finding *model.Finding) time.Duration {
	if i := slices.IndexFunc(finding.Timeline, func(step model.Step) bool { return step.Offending }); i >= 0 {
		return model.Seconds(finding.Timeline[i].Seconds)
	}
	return 0
}

// longestTimeToFinding is how long after its create a pod may take to trip the rule, such as one on a timeout.
func (a *Anomaly) longestTimeToFinding() (longest time.Duration) {
	for i := range a.Findings {
		longest = max(longest, timeToFinding(&a.Findings[i]))
	}
	return longest
}

// needsWholeLoad reports whether a part of the stored load would not be representative of it.
func (a *Anomaly) needsWholeLoad() bool {
	return !a.IsOfPods() || a.Stored.Settings.Shape.RampTo > 0 || a.affectsBackground()
}

// affectsBackground reports whether the pods of --background tripped the rule.
func (a *Anomaly) affectsBackground() bool {
	return a.Stored.Settings.Shape.Background > 0 && slices.Contains(a.Scenarios(), model.BackgroundScenario)
}

// DefaultBudget allows for about eight trials.
func (a *Anomaly) DefaultBudget() time.Duration {
	budget := max(10*time.Minute, 8*a.longestTimeToFinding())
	if a.needsWholeLoad() {
		budget += a.LoadTime()
	}
	return budget.Round(time.Minute)
}

// minLoadTime is how long the load must run before its clean pods count. It is zero unless the stored findings
// all came significantly late in the run, as on a node that degrades over time.
func (a *Anomaly) minLoadTime() time.Duration {
	if a.needsWholeLoad() {
		return a.LoadTime()
	}
	loadStart := a.Stored.StartedAt.Add(model.Seconds(a.Stored.Rate.FillSeconds))
	first := a.LoadTime()
	for i := range a.Findings {
		finding := &a.Findings[i]
		createdAt := finding.Time.Add(-timeToFinding(finding))
		first = min(first, createdAt.Sub(loadStart))
	}
	findings := max(a.Stored.RateOf(a.Rule.Name, "").Pods, len(a.Findings))
	chanceAllLate := math.Pow(1-first.Seconds()/a.LoadTime().Seconds(), float64(findings))
	if len(a.Findings) == 0 || first <= 0 || chanceAllLate > alpha {
		return 0
	}
	return min(first*3/2, a.LoadTime()).Round(time.Second)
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

// countIn counts the stored findings in a group of pods. belongs picks those of the group.
func (a *Anomaly) countIn(name string, group *stats.Group, belongs func(*model.Finding) bool) result.Count {
	if !a.IsLeak() {
		return result.Count{Name: name, Pods: group.Tripped[a.Rule.Name], Of: group.Exposed[a.Rule.Name]}
	}
	pods := map[string]bool{}
	for i := range a.Findings {
		if finding := &a.Findings[i]; finding.Pod != "" && belongs(finding) {
			pods[finding.Pod] = true
		}
	}
	return result.Count{Name: name, Pods: len(pods), Of: group.Pods}
}

func (a *Anomaly) byNode() (counts []result.Count) {
	for name, node := range a.Stored.Nodes {
		count := a.countIn(name, &node.Group, func(finding *model.Finding) bool { return finding.Node == name })
		if a.IsLeak() {
			// A node whose pods were unobserved is no evidence that the leak is confined to the others.
			count.Of = max(a.podsCheckedForLeak(a.Stored.NodeAgents, name), count.Pods)
		}
		counts = append(counts, count)
	}
	return counts
}

// podsCheckedForLeak counts the pods on a node that its agent found clean or leaking.
func (a *Anomaly) podsCheckedForLeak(agents []model.AgentReport, node string) int {
	for i := range agents {
		if agents[i].Node == node {
			return agents[i].PodsChecked(a.Rule.AwaitsResidue)
		}
	}
	return 0
}

func (a *Anomaly) byScenario() (counts []result.Count) {
	for name, scenario := range a.Stored.Scenarios {
		counts = append(counts, a.countIn(name, &scenario.Group, func(finding *model.Finding) bool { return finding.Scenario == name }))
	}
	return counts
}

// Scenarios names those in which the stored run had a finding.
func (a *Anomaly) Scenarios() []string {
	names := (&result.Question{Counts: a.byScenario()}).Showing()
	slices.Sort(names)
	return names
}

// rate is the stored rate on these nodes or else in these scenarios.
func (a *Anomaly) rate(nodes, scenarios []string) stats.Rate {
	whole := a.Stored.RateOf(a.Rule.Name, "")
	if !a.IsOfPods() {
		return whole
	}
	counts := a.byScenario()
	names := scenarios
	if len(nodes) > 0 {
		counts = a.byNode()
		names = nodes
	}
	part := sum(slices.DeleteFunc(counts, func(c result.Count) bool { return !slices.Contains(names, c.Name) }))
	isAll := part.Pods == whole.Pods && part.Of == whole.Of
	if !a.IsLeak() && (isAll || part.Pods == 0) {
		return a.Stored.RateOf(a.Rule.Name, a.Class)
	}
	return stats.RateOf(part.Pods, part.Of)
}
