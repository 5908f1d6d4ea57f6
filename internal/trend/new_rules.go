package trend

import (
	"maps"
	"slices"

	"podchurn/internal/compare"
	"podchurn/internal/result"
	"podchurn/internal/verify"
)

// addNewRules adds a regression for each rule that has failed every run since it was first violated. A few pods are
// too few for a significant step, but a violation is never noise.
func addNewRules(g *result.TrendGroup, changes []result.TrendChange) []result.TrendChange {
	latest := g.Stored[len(g.Stored)-1]
	for _, rule := range verify.ByLikelyCause(maps.Keys(latest.Anomalies)) {
		if slices.ContainsFunc(changes, func(c result.TrendChange) bool { return c.Figure == rule && c.Regression }) {
			continue
		}
		for _, class := range latest.Environment.ClassNames() {
			if verify.UnitOf(rule) != verify.Pods {
				class = ""
			}
			first, isNew := failingSince(g, rule, class)
			if !isNew {
				continue
			}
			changes = slices.DeleteFunc(changes, func(c result.TrendChange) bool { return c.Figure == rule && c.FirstIndex == first })
			changes = append(changes, result.TrendChange{
				Figure:     rule,
				Unit:       result.UnitShare,
				Kind:       result.StepChange,
				Stands:     true,
				Regression: true,
				FirstIndex: first,
				LastIndex:  first,
				After:      g.Stored[first].RateOf(rule, class).Rate,
				Latest:     latest.RateOf(rule, class).Rate,
			})
			break
		}
	}
	return changes
}

// failingSince returns the first run that violated a rule, and whether the rule is new and has failed each run from there on.
func failingSince(g *result.TrendGroup, rule, class string) (first int, isNew bool) {
	first = slices.IndexFunc(g.Stored, func(run result.StoredRun) bool { return run.Violates(rule, class) })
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

// signaturesOf goes back as far as the runs have signatures.
func signaturesOf(g *result.TrendGroup) []result.SignatureChange {
	var runs []*result.Summary
	for _, run := range g.Stored {
		runs = append(runs, run.Summary)
		if !run.HasSignatures() {
			runs = nil
		}
	}
	if len(runs) < 2 {
		return nil
	}
	changes := compare.Signatures(runs...)
	for i := range changes {
		changes[i].Regression = changes[i].Regression && g.IsCurrent
	}
	return changes
}
