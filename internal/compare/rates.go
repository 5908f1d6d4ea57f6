package compare

import (
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// compareRates takes each class separately, so that a fall in one cannot hide a rise in another. The rates are over
// clean and tripped pods, so excused and unobserved ones cannot hide it either.
func compareRates(c *result.Comparison, base, next *result.Summary) (regressions []string) {
	fired := maps.Clone(base.Anomalies)
	maps.Copy(fired, next.Anomalies)
	for _, rule := range slices.Sorted(maps.Keys(fired)) {
		unit := verify.UnitOf(rule)
		baseClasses := base.Environment.ClassNames()
		newClasses := next.Environment.ClassNames()
		if unit != verify.Pods || len(newClasses) == 1 || len(baseClasses) != len(newClasses) {
			baseClasses = []string{""}
			newClasses = []string{""}
		}
		for i, class := range newClasses {
			r := result.RateChange{
				Rule:     rule,
				Class:    class,
				Severity: fired[rule].Severity,
				Base:     base.RateOf(rule, baseClasses[i]),
				New:      next.RateOf(rule, class),
			}
			r.P = stats.Fisher(int64(r.Base.Pods), int64(r.Base.Of), int64(r.New.Pods), int64(r.New.Of))
			// A rule that counts nodes or runs has already allowed for noise.
			r.Significant = r.P < result.RateAlpha || unit != verify.Pods && r.Base.Of > 0 && r.Base.Pods == 0
			hasRisen := r.Significant && r.New.Rate > r.Base.Rate*(1+c.Sizes.Relative)
			isNew := next.Violates(rule, class) && !base.Violates(rule, baseClasses[i])
			r.Regression = next.Fails(rule) && (hasRisen || isNew)
			c.Anomalies = append(c.Anomalies, r)
			counts := fmt.Sprintf("from %d of %d to %d of %d %s", r.Base.Pods, r.Base.Of, r.New.Pods, r.New.Of, unit)
			if r.Regression && hasRisen {
				regressions = append(regressions, r.Title()+" rose "+counts)
			} else if r.Regression {
				regressions = append(regressions, r.Title()+" fails the new run, and the base had no violation of it: "+counts)
			}
		}
	}
	return regressions
}
