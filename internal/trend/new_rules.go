package trend

import (
	"maps"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/verify"
)

// addNewRules adds a regression for each rule that has failed every run since it was first violated. A few pods are
// too few for a step beyond the noise, but a violation is no noise.
func (g *Group) addNewRules(changes []Change) []Change {
	latest := g.Stored[len(g.Stored)-1]
	for _, rule := range verify.ByLikelyCause(maps.Keys(latest.Anomalies)) {
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Figure == rule && c.Regression }) {
			continue
		}
		for _, class := range latest.Environment.ClassNames() {
			if verify.UnitOf(rule) != verify.Pods {
				class = ""
			}
			first, isNew := g.failingSince(rule, class)
			if !isNew {
				continue
			}
			changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Figure == rule && c.first == first })
			changes = append(changes, Change{
				Figure: rule, Unit: Share, Kind: Step, Stands: true, Regression: true, first: first, last: first,
				After: g.Stored[first].RateOf(rule, class).Rate, Latest: latest.RateOf(rule, class).Rate,
			})
			break
		}
	}
	return changes
}

// failingSince returns the first run that violated a rule, and whether the rule is new and has failed each run from there on.
func (g *Group) failingSince(rule, class string) (first int, isNew bool) {
	first = slices.IndexFunc(g.Stored, func(run Stored) bool { return run.Violates(rule, class) })
	if first < 1 {
		return 0, false
	}
	for _, run := range g.Stored[first:] {
		if run.Verdict != result.Fail || !run.Fails(rule) || !run.Violates(rule, class) {
			return 0, false
		}
	}
	// One clean run before many that failed may have been a lucky one.
	return first, first > 1 || len(g.Stored) == 2
}
