package trend

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// This file says which figures a run has, and on what scale the noise of each is even.

// scale maps a figure's values to where their noise does not depend on their level.
type scale struct {
	to, from func(float64) float64
	// floor is the least noise that is assumed there, for a typical run's number of samples.
	floor func(samples float64) float64
}

func ofCounts(samples float64) float64 { return 1 / math.Sqrt(samples) }

var (
	logScale = scale{
		to: func(ms float64) float64 { return math.Log(max(ms, 0.1)) }, from: math.Exp, floor: func(float64) float64 { return 0.01 },
	}
	// shareScale and countScale give binomial and Poisson counts a variance of one over the samples.
	shareScale = scale{
		to:   func(share float64) float64 { return 2 * math.Asin(math.Sqrt(min(max(share, 0), 1))) },
		from: func(y float64) float64 { return math.Pow(math.Sin(min(max(y, 0), math.Pi)/2), 2) }, floor: ofCounts,
	}
	countScale = scale{
		to: func(mean float64) float64 { return 2 * math.Sqrt(max(mean, 0)) }, from: func(y float64) float64 { return math.Pow(max(y, 0)/2, 2) }, floor: ofCounts,
	}
)

func linearScale(floor float64) scale {
	same := func(value float64) float64 { return value }
	return scale{to: same, from: same, floor: func(float64) float64 { return floor }}
}

// measure is how one figure is read off a run.
type measure struct {
	name string
	unit result.FigureUnit
	scale
	// least is the smallest change that counts, in the figure's unit.
	least float64
	// isWarning figures never make a regression.
	isWarning bool
	// read returns no samples where the run does not have the figure.
	read func(*result.Summary) (value float64, samples int)
}

func measuresOf(runs []result.StoredRun, sizes result.MinChange) []measure {
	return slices.Concat(ruleMeasures(runs), latencyMeasures(sizes), leakMeasures(runs))
}

func ruleMeasures(runs []result.StoredRun) (all []measure) {
	violated := map[string]bool{}
	for _, run := range runs {
		for rule, anomaly := range run.Anomalies {
			violated[rule] = violated[rule] || anomaly.Violations > 0
		}
	}
	for _, rule := range verify.ByLikelyCause(maps.Keys(violated)) {
		all = append(all, measure{name: rule, unit: result.UnitShare, scale: shareScale, isWarning: !violated[rule], read: func(s *result.Summary) (float64, int) {
			rate := verdict.RateUnderTest(s, rule)
			return rate.Rate, rate.Of
		}})
	}
	return all
}

func latencyMeasures(sizes result.MinChange) (all []measure) {
	// A percentile with fewer samples than these is little more than the slowest of them.
	needs := map[int]int64{50: 3, 90: 30, 99: 300}
	for _, latency := range model.Latencies {
		if latency.IsOwnLag() {
			continue
		}
		for _, percentile := range slices.Sorted(maps.Keys(needs)) {
			all = append(all, measure{
				name: fmt.Sprintf("%s.p%d", latency, percentile), unit: result.UnitMilliseconds, scale: logScale, least: model.Millis(time.Duration(sizes.Latency)),
				read: func(s *result.Summary) (float64, int) {
					l := s.LatencyUnderTest(latency)
					if l.Count < needs[percentile] || s.Stages.Distorted && latency.IsTimedByEvents() {
						return 0, 0
					}
					return map[int]float64{50: l.P50Ms, 90: l.P90Ms, 99: l.P99Ms}[percentile], int(l.Count)
				},
			})
		}
	}
	return all
}

func leakMeasures(runs []result.StoredRun) (all []measure) {
	for _, kind := range model.ResourceKinds {
		left := measure{name: "left." + string(kind), unit: result.UnitPerPod, scale: countScale, read: func(s *result.Summary) (float64, int) {
			agents := model.Checked(s.NodeAgents)
			things, pods := model.LeftOf(kind, agents), model.PodsFollowed(agents)
			return float64(things) / float64(max(pods, 1)), pods
		}}
		if slices.ContainsFunc(runs, func(run result.StoredRun) bool { mean, _ := left.read(run.Summary); return mean > 0 }) {
			all = append(all, left)
		}
	}
	return append(all,
		growth("sandboxes", result.UnitPerNode, 0.5, func(r *model.NodeReading) (float64, bool) { return float64(r.Orphans()), true }),
		growth("processes", result.UnitPerNode, 50, func(r *model.NodeReading) (float64, bool) { return float64(r.Processes), r.Processes > 0 }),
		growth("memory", result.UnitMiBPerNode, 128, func(r *model.NodeReading) (float64, bool) {
			return float64(r.MemoryBytes) / (1 << 20), r.MemoryBytes > 0
		}),
	)
}

// growth is what the nodes had more of after a run than before it, by --node-checks.
func growth(name string, unit result.FigureUnit, least float64, of func(*model.NodeReading) (float64, bool)) measure {
	return measure{name: "growth." + name, unit: unit, scale: linearScale(least / 4), least: least, read: func(s *result.Summary) (float64, int) {
		sum, nodes := 0.0, 0
		for i := range s.NodeChecks {
			check := &s.NodeChecks[i]
			before, hadBefore := of(&check.Before)
			if after, hasAfter := of(&check.After); check.NotChecked == "" && hadBefore && hasAfter {
				sum, nodes = sum+after-before, nodes+1
			}
		}
		return sum / float64(max(nodes, 1)), nodes
	}}
}
