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
	for _, run := range runs {
		for i := range run.Signatures {
			signature := &run.Signatures[i]
			isListed := slices.ContainsFunc(changes, func(c result.SignatureChange) bool { return isOf(&c, signature) })
			if signature.Pods > 0 && !isListed {
				changes = append(changes, changeOf(signature, runs))
			}
		}
	}
	changes = slices.DeleteFunc(changes, func(c result.SignatureChange) bool { return c.Now.Of == 0 })
	slices.SortStableFunc(changes, func(a, b result.SignatureChange) int {
		// This order is new, known, gone.
		return cmp.Or(cmp.Compare(b.Status, a.Status), cmp.Compare(a.Rule, b.Rule))
	})
	return changes
}

func isOf(c *result.SignatureChange, signature *stats.Signature) bool {
	return signature.Rule == c.Rule && signature.Message == c.Message
}

func changeOf(signature *stats.Signature, runs []*result.Summary) result.SignatureChange {
	c := result.SignatureChange{Rule: signature.Rule, Message: signature.Message}
	latest := len(runs) - 1
	lastSeen := latest
	for rateIn(&c, signature, runs[lastSeen]).Pods == 0 {
		lastSeen--
	}
	// A gone signature's bound is over all the runs since it was last seen.
	split := min(lastSeen+1, latest)
	c.Before = rateIn(&c, signature, runs[:split]...)
	c.Now = rateIn(&c, signature, runs[split:]...)
	c.Fails = slices.ContainsFunc(runs[latest].Signatures, func(s stats.Signature) bool { return isOf(&c, &s) && s.Fails() })
	switch {
	case c.Now.Pods == 0:
		c.Status = stats.GoneSignature
	case c.Before.Pods == 0:
		c.Status = stats.NewSignature
		// A rule that no earlier run violated is a regression by itself.
		isOldRule := slices.ContainsFunc(runs[:latest], func(run *result.Summary) bool { return run.Violates(c.Rule, "") })
		c.Regression = c.Fails && isOldRule
	default:
		c.Status = stats.KnownSignature
	}
	return c
}

// rateIn is over the pods on which the signature could have shown: those of its scenario, if it has only one.
func rateIn(c *result.SignatureChange, first *stats.Signature, runs ...*result.Summary) stats.Rate {
	scenario := ""
	if len(first.Groups) == 1 {
		scenario = first.Groups[0].Scenario
	}
	var pods, checked int
	for _, run := range runs {
		inRun := 0
		for i := range run.Signatures {
			if isOf(c, &run.Signatures[i]) {
				inRun += run.Signatures[i].Pods
			}
		}
		pods += inRun
		checked += max(inRun, run.Checked(c.Rule, scenario, ""))
	}
	return stats.RateOf(pods, checked)
}
