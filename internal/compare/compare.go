// Package compare finds what got worse between two results. A regression is a change that is
// both statistically significant and larger than a minimum size, or a failure on a rule that the base did not violate.
package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// Compare finds the regressions of next against base.
func Compare(base, next *result.Summary, sizes result.MinChange) (*result.Comparison, error) {
	if !base.HasRates() || !next.HasRates() {
		return nil, errors.New("podchurn explore chooses its pods, so its result has no rate or latency to compare; " +
			"give two results of a churn or a check")
	}
	c := &result.Comparison{
		SchemaVersion: result.SchemaVersion,
		Simulated:     base.Simulated || next.Simulated,
		Sizes:         sizes,
		Base:          result.ComparedRun{RunID: base.RunID, Verdict: base.Verdict},
		New:           result.ComparedRun{RunID: next.RunID, Verdict: next.Verdict},
		Differences:   differences(base, next),
	}
	notComparable := whyNotComparable(c, base)
	// Latency depends on the load. A rule's rate is over the pods that it was checked on, so a rise counts under any load.
	regressions := compareRates(c, base, next)
	c.Signatures = Signatures(base, next)
	for _, signature := range c.Signatures {
		if signature.Regression {
			regressions = append(regressions, signature.Rule+" fails the new run with a signature that the base lacks: "+signature.Message)
		}
	}
	slower, err := compareLatencies(c, base, next, len(notComparable) == 0)
	if err != nil {
		return nil, err
	}
	regressions = append(regressions, slower...)
	inconclusive := slices.Concat(notComparable, tooFewSamples(c, base, next))
	switch fall, isCertain := fallOfAutoRate(base, next, sizes); {
	case fall == "" || len(notComparable) > 0:
	case isCertain:
		regressions = append(regressions, fall)
	default:
		inconclusive = append(inconclusive, fall+", which one search cannot tell from noise; run both again, or use podchurn trend")
	}
	incomplete := whyEitherIsIncomplete(base, next)
	c.Verdict = verdict.Of(len(regressions) > 0, len(inconclusive) > 0 || incomplete != "")
	switch {
	case len(regressions) > 0:
		c.Reasons = regressions
		c.Notes = append(c.Notes, inconclusive...)
	case len(inconclusive) > 0:
		c.Reasons = inconclusive
	case incomplete != "":
		c.Reasons = []string{incomplete}
	default:
		c.Reasons = []string{"no change is both statistically significant and over the minimum size"}
		if next.Verdict == result.Fail {
			c.Reasons = append(c.Reasons, "the new run itself failed: "+strings.Join(next.Reasons, "; "))
		}
	}
	return c, nil
}

// fallOfAutoRate describes a fall beyond the minimum size, or returns "". The latencies may not show it, since each
// run soaks at half of what its nodes hold. A search times as few as ten pods, so only a halving is certain.
func fallOfAutoRate(base, next *result.Summary, sizes result.MinChange) (fall string, isCertain bool) {
	before := base.Rate.Requested
	after := next.Rate.Requested
	if base.Settings.AutoRate == nil || next.Settings.AutoRate == nil || after == 0 || after*(1+sizes.Relative) >= before {
		return "", false
	}
	return fmt.Sprintf("the rate of --qps auto fell from %s to %s pods/s", result.Number(before), result.Number(after)), 2*after <= before
}

func whyNotComparable(c *result.Comparison, base *result.Summary) (reasons []string) {
	for _, d := range c.Differences {
		if d.ChangesLoad {
			reasons = append(reasons, fmt.Sprintf("the runs differ in their %s, so they are not comparable", d.What))
		}
	}
	if base.Verdict == result.Inconclusive {
		reasons = append(reasons, "the base run was inconclusive: "+strings.Join(base.Reasons, "; "))
	}
	return reasons
}

func differences(base, next *result.Summary) []result.FactDifference {
	found := []result.FactDifference{}
	before := base.Facts()
	after := next.Facts()
	for i, fact := range before {
		if fact.Value != after[i].Value {
			found = append(found, result.FactDifference{
				What:        fact.Name,
				Base:        fact.Value,
				New:         after[i].Value,
				ChangesLoad: fact.ShapesLoad,
			})
		}
	}
	return found
}
