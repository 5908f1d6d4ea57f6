package compare

import (
	"cmp"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// Signatures says of each signature in these runs, oldest first, whether it is new in the last, known from an earlier
// one, or gone. It returns nothing if a run has findings without signatures.
func Signatures(runs ...*result.Summary) (changes []result.SignatureChange) {
	if slices.ContainsFunc(runs, func(run *result.Summary) bool { return !run.HasSignatures() }) {
		return nil
	}
	// scenarios has those in which each signature showed.
	scenarios := map[key][]string{}
	var keys []key
	for _, run := range runs {
		eachGroup(run, func(k key, group stats.SignatureGroup) {
			if scenarios[k] == nil {
				keys = append(keys, k)
			}
			if !slices.Contains(scenarios[k], group.Scenario) {
				scenarios[k] = append(scenarios[k], group.Scenario)
			}
		})
	}
	for _, k := range keys {
		changes = append(changes, changeOf(k, scenarios[k], runs))
	}
	changes = slices.DeleteFunc(changes, func(c result.SignatureChange) bool { return c.Now.Of == 0 })
	slices.SortStableFunc(changes, func(a, b result.SignatureChange) int {
		// This order is new, known, gone.
		return cmp.Or(cmp.Compare(b.Status, a.Status), cmp.Compare(a.Rule, b.Rule))
	})
	return changes
}

// key is a signature in one class. The class under test is "", since its name may differ from run to run.
type key struct{ rule, message, class string }

func eachGroup(run *result.Summary, visit func(key, stats.SignatureGroup)) {
	for i := range run.Signatures {
		signature := &run.Signatures[i]
		for _, group := range signature.Groups {
			k := key{rule: signature.Rule, message: signature.Message}
			if slices.Contains(run.Environment.ClassNames()[1:], group.Class) {
				k.class = group.Class
			}
			visit(k, group)
		}
	}
}

func changeOf(k key, scenarios []string, runs []*result.Summary) result.SignatureChange {
	c := result.SignatureChange{Rule: k.rule, Message: k.message, Class: k.class}
	latest := len(runs) - 1
	lastSeen := latest
	for rateIn(k, scenarios, runs[lastSeen]).Pods == 0 {
		lastSeen--
	}
	// A gone signature's bound is over all the runs since it was last seen.
	split := min(lastSeen+1, latest)
	c.Before = rateIn(k, scenarios, runs[:split]...)
	c.Now = rateIn(k, scenarios, runs[split:]...)
	eachGroup(runs[latest], func(other key, group stats.SignatureGroup) { c.Fails = c.Fails || other == k && group.Fails() })
	switch {
	case c.Now.Pods == 0:
		c.Status = stats.GoneSignature
	case c.Before.Pods == 0:
		c.Status = stats.NewSignature
		// A rule that no earlier run violated is reported by its rate.
		isOldRule := slices.ContainsFunc(runs[:latest], func(run *result.Summary) bool { return run.Violates(c.Rule, "") })
		c.Regression = c.Fails && isOldRule
	default:
		c.Status = stats.KnownSignature
	}
	return c
}

// rateIn is over the pods on which the signature could have shown: those of its scenario, if it has only one.
func rateIn(k key, scenarios []string, runs ...*result.Summary) stats.Rate {
	scenario := ""
	if len(scenarios) == 1 {
		scenario = scenarios[0]
	}
	var pods, checked int
	for _, run := range runs {
		inRun := 0
		eachGroup(run, func(other key, group stats.SignatureGroup) {
			if other == k {
				inRun += group.Pods
			}
		})
		pods += inRun
		checked += max(inRun, run.Checked(k.rule, scenario, k.class))
	}
	return stats.RateOf(pods, checked)
}
