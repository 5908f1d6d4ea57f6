package compare

import (
	"fmt"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

var howToGetSamples = map[model.Latency]string{
	model.StartLatency:     "run more pods, or raise --keep",
	model.TerminateLatency: "delete more pods before they end",
}

func compareLatencies(c *result.Comparison, base, next *result.Summary, isComparable bool) (regressions []string, err error) {
	isDistorted := base.Stages.Distorted || next.Stages.Distorted
	if isDistorted {
		c.Notes = append(c.Notes, "the stages that Events time are not compared: they are distorted in one of the runs")
	}
	for _, latency := range model.Latencies {
		isSampled := base.LatencyUnderTest(latency).Count > 0 && next.LatencyUnderTest(latency).Count > 0
		if !isSampled || latency.IsOwnLag() || isDistorted && latency.IsTimedByEvents() {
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
		isReported := false
		for _, percentile := range []float64{50, 90, 99} {
			l := result.LatencyChange{
				Latency:    latency,
				Percentile: percentile,
				BaseCount:  before.TotalCount(),
				NewCount:   after.TotalCount(),
				BaseMs:     stats.Millis(before.ValueAtPercentile(percentile)),
				NewMs:      stats.Millis(after.ValueAtPercentile(percentile)),
			}
			var isSlower bool
			l.P, isSlower = quantileTest(before, after, percentile)
			l.Significant = l.P < result.LatencyAlpha
			if !l.Significant {
				l.Needed = samplesNeeded(l.BaseCount, l.NewCount, percentile)
			}
			minRiseMs := float64(time.Duration(c.Sizes.Latency).Milliseconds())
			isLarge := l.NewMs > l.BaseMs*(1+c.Sizes.Relative) && l.NewMs-l.BaseMs > minRiseMs
			l.Regression = isComparable && l.Significant && isSlower && isLarge
			c.Latencies = append(c.Latencies, l)
			if l.Regression && !isReported {
				isReported = true
				from := result.Number(l.BaseMs / 1000)
				to := result.Number(l.NewMs / 1000)
				regressions = append(regressions, fmt.Sprintf("%s latency rose: p%g from %ss to %ss", latency, percentile, from, to))
			}
		}
	}
	return regressions, nil
}

// tooFewSamples says which of the two main medians could not have shown a rise. One that neither run
// samples, as start with --delete-after, is left out, unless both are.
func tooFewSamples(c *result.Comparison, base, next *result.Summary) (reasons []string) {
	var unsampled []string
	for _, latency := range []model.Latency{model.StartLatency, model.TerminateLatency} {
		before := base.LatencyUnderTest(latency).Count
		after := next.LatencyUnderTest(latency).Count
		if before+after == 0 {
			unsampled = append(unsampled, fmt.Sprintf("%s is not compared: neither run has a sample of it", latency))
		} else if needed := samplesNeeded(before, after, 50); needed > 0 {
			const format = "%s has too few samples (%d and %d) to show any change in its median, and needs %d in each run: %s"
			reasons = append(reasons, fmt.Sprintf(format, latency, before, after, needed, howToGetSamples[latency]))
		}
	}
	if len(unsampled) > 1 {
		return unsampled
	}
	c.Notes = append(c.Notes, unsampled...)
	return reasons
}
