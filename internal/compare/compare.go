// Package compare finds what got worse between two results. A regression is a change that is
// both beyond noise and beyond a stated size, or a failure on a rule that the base did not violate.
package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// Compare sets two summaries side by side.
func Compare(base, next *result.Summary, sizes result.MinChange) (*result.Comparison, error) {
	c := &result.Comparison{
		SchemaVersion: result.SchemaVersion, Simulated: base.Simulated || next.Simulated, Sizes: sizes,
		Base: result.ComparedRun{RunID: base.RunID, Verdict: base.Verdict}, New: result.ComparedRun{RunID: next.RunID, Verdict: next.Verdict}, Differences: differences(base, next),
	}
	var unfair []string
	for _, d := range c.Differences {
		if d.Unfair {
			unfair = append(unfair, fmt.Sprintf("the runs differ in their %s, so they cannot be compared fairly", d.What))
		}
	}
	if base.Verdict == result.Inconclusive {
		unfair = append(unfair, "the base run was inconclusive: "+strings.Join(base.Reasons, "; "))
	}
	// Latency follows the load. A violation's rate is over the pods that could trip it, so its rise stands in any case.
	regressions := compareRates(c, base, next)
	slower, err := compareLatencies(c, base, next, len(unfair) == 0)
	if err != nil {
		return nil, err
	}
	baseCut, nextCut := WhyNotWhole(base), WhyNotWhole(next)
	switch regressions, tooLittle := append(regressions, slower...), append(unfair, tooFewSamples(c, base, next)...); {
	case len(regressions) > 0:
		c.Verdict, c.Reasons, c.Notes = result.Fail, regressions, append(c.Notes, tooLittle...)
	case len(tooLittle) > 0:
		c.Verdict, c.Reasons = result.Inconclusive, tooLittle
	case next.Verdict == result.Inconclusive:
		c.Verdict, c.Reasons = result.Inconclusive, []string{"the new run was inconclusive: " + strings.Join(next.Reasons, "; ")}
	case baseCut != "":
		c.Verdict, c.Reasons = result.Inconclusive, []string{"the base run is not whole: " + baseCut}
	case nextCut != "":
		c.Verdict, c.Reasons = result.Inconclusive, []string{"the new run is not whole: " + nextCut}
	default:
		c.Verdict, c.Reasons = result.Pass, []string{"no change is both beyond noise and beyond the stated sizes"}
		if next.Verdict == result.Fail {
			c.Reasons = append(c.Reasons, "the new run did fail on its own terms: "+strings.Join(next.Reasons, "; "))
		}
	}
	return c, nil
}

// compareRates takes each class by itself, so that a fall in one cannot hide a rise in another.
func compareRates(c *result.Comparison, base, next *result.Summary) (regressions []string) {
	fired := maps.Clone(base.Anomalies)
	maps.Copy(fired, next.Anomalies)
	for _, rule := range slices.Sorted(maps.Keys(fired)) {
		unit, before, after := verify.UnitOf(rule), base.Environment.ClassNames(), next.Environment.ClassNames()
		if unit != verify.Pods || len(after) == 1 || len(before) != len(after) {
			before, after = []string{""}, []string{""}
		}
		for i, class := range after {
			r := result.RateChange{Rule: rule, Class: class, Severity: fired[rule].Severity, Base: base.RateOf(rule, before[i]), New: next.RateOf(rule, class)}
			r.P = stats.Fisher(int64(r.Base.Pods), int64(r.Base.Of), int64(r.New.Pods), int64(r.New.Of))
			// The rules of a whole run count nodes, and have allowed for noise themselves.
			r.Significant = r.P < result.RateAlpha || unit != verify.Pods && r.Base.Of > 0 && r.Base.Pods == 0
			hasRisen := r.Significant && r.New.Rate > r.Base.Rate*(1+c.Sizes.Relative)
			isNew := next.Violates(rule, class) && !base.Violates(rule, before[i])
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

// tooFewSamples says which of the two main medians could not have shown a rise. One that neither run
// samples, as start with --delete-after, is left out, unless both are.
func tooFewSamples(c *result.Comparison, base, next *result.Summary) (reasons []string) {
	var unsampled []string
	for _, latency := range []model.Latency{model.StartLatency, model.TerminateLatency} {
		before, after := base.LatencyUnderTest(latency).Count, next.LatencyUnderTest(latency).Count
		if before+after == 0 {
			unsampled = append(unsampled, fmt.Sprintf("%s is not compared: neither run has a sample of it", latency))
		} else if needed := samplesNeeded(before, after, 50); needed > 0 {
			reasons = append(reasons, fmt.Sprintf("%s has too few samples (%d and %d) to show any change in its median, and needs %d in each run: %s",
				latency, before, after, needed, map[model.Latency]string{model.StartLatency: "run more pods, or raise --keep", model.TerminateLatency: "delete more pods before they end"}[latency]))
		}
	}
	if len(unsampled) > 1 {
		return unsampled
	}
	c.Notes = append(c.Notes, unsampled...)
	return reasons
}

func compareLatencies(c *result.Comparison, base, next *result.Summary, isFair bool) (regressions []string, err error) {
	isDistorted := base.Stages.Distorted || next.Stages.Distorted
	if isDistorted {
		c.Notes = append(c.Notes, "the stages that Events time are not compared: they are distorted in one of the runs")
	}
	for _, latency := range model.Latencies {
		if latency.IsOwnLag() || isDistorted && latency.IsTimedByEvents() || base.LatencyUnderTest(latency).Count == 0 || next.LatencyUnderTest(latency).Count == 0 {
			continue
		}
		before, err := base.LatencyUnderTest(latency).Decode()
		if err != nil {
			return nil, err
		}
		after, err := next.LatencyUnderTest(latency).Decode()
		if err != nil {
			return nil, err
		}
		named := false
		for _, percentile := range []float64{50, 90, 99} {
			l := result.LatencyChange{
				Latency: latency, Percentile: percentile, BaseCount: before.TotalCount(), NewCount: after.TotalCount(),
				BaseMs: stats.Millis(before.ValueAtPercentile(percentile)), NewMs: stats.Millis(after.ValueAtPercentile(percentile)),
			}
			var isSlower bool
			l.P, isSlower = quantileTest(before, after, percentile)
			if l.Significant = l.P < result.LatencyAlpha; !l.Significant {
				l.Needed = samplesNeeded(l.BaseCount, l.NewCount, percentile)
			}
			l.Regression = isFair && l.Significant && isSlower && l.NewMs > l.BaseMs*(1+c.Sizes.Relative) &&
				l.NewMs-l.BaseMs > float64(time.Duration(c.Sizes.Latency).Milliseconds())
			if c.Latencies = append(c.Latencies, l); l.Regression && !named {
				named = true
				regressions = append(regressions, fmt.Sprintf("%s latency rose: p%g from %ss to %ss", latency, percentile, result.Number(l.BaseMs/1000), result.Number(l.NewMs/1000)))
			}
		}
	}
	return regressions, nil
}

func differences(base, next *result.Summary) []result.FactDifference {
	found := []result.FactDifference{}
	before, after := base.Facts(), next.Facts()
	for i, fact := range before {
		if fact.Value != after[i].Value {
			found = append(found, result.FactDifference{What: fact.Name, Base: fact.Value, New: after[i].Value, Unfair: fact.ShapesLoad})
		}
	}
	return found
}
