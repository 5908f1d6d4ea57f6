package trend

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/growth"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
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

func samplingNoise(samples float64) float64 { return 1 / math.Sqrt(samples) }

var (
	logScale = scale{
		to:    func(ms float64) float64 { return math.Log(max(ms, 0.1)) },
		from:  math.Exp,
		floor: func(float64) float64 { return 0.01 },
	}
	// shareScale and countScale give binomial and Poisson counts a variance of one over the samples.
	shareScale = scale{
		to:    func(share float64) float64 { return 2 * math.Asin(math.Sqrt(min(max(share, 0), 1))) },
		from:  func(y float64) float64 { return math.Pow(math.Sin(min(max(y, 0), math.Pi)/2), 2) },
		floor: samplingNoise,
	}
	countScale = scale{
		to:    func(mean float64) float64 { return 2 * math.Sqrt(max(mean, 0)) },
		from:  func(y float64) float64 { return math.Pow(max(y, 0)/2, 2) },
		floor: samplingNoise,
	}
)

func linearScale(floor float64) scale {
	same := func(value float64) float64 { return value }
	return scale{to: same, from: same, floor: func(float64) float64 { return floor }}
}

// measure says how one figure is taken from a run.
type measure struct {
	name string
	unit result.FigureUnit
	scale
	// minChange is the smallest change that counts, in the figure's unit.
	minChange float64
	// isWarning figures never make a regression.
	isWarning bool
	// read returns no samples where the run does not have the figure.
	read func(*result.Summary) (value float64, samples int)
}

func measuresOf(runs []result.StoredRun, sizes result.MinChange) []measure {
	return slices.Concat(ruleMeasures(runs), latencyMeasures(sizes), autoRateMeasures(runs), leakMeasures(runs), slopeMeasures(runs))
}

func ruleMeasures(runs []result.StoredRun) (all []measure) {
	violated := map[string]bool{}
	for _, run := range runs {
		for rule, anomaly := range run.Anomalies {
			violated[rule] = violated[rule] || anomaly.Violations > 0
		}
	}
	for _, rule := range verify.ByLikelyCause(maps.Keys(violated)) {
		read := func(s *result.Summary) (float64, int) {
			rate := verdict.RateUnderTest(s, rule)
			return rate.Rate, rate.Of
		}
		all = append(all, measure{
			name:      rule,
			unit:      result.UnitShare,
			scale:     shareScale,
			isWarning: !violated[rule],
			read:      read,
		})
	}
	return all
}

func latencyMeasures(sizes result.MinChange) (all []measure) {
	for _, latency := range model.Latencies {
		if latency.IsOwnLag() {
			continue
		}
		for _, percentile := range []int{50, 90, 99} {
			all = append(all, measure{
				name:      fmt.Sprintf("%s.p%d", latency, percentile),
				unit:      result.UnitMilliseconds,
				scale:     logScale,
				minChange: model.Millis(time.Duration(sizes.Latency)),
				read: func(s *result.Summary) (float64, int) {
					l := s.LatencyUnderTest(latency)
					if !stats.HasSamplesFor(percentile, l.Count) || s.Stages.Distorted && latency.IsTimedByEvents() {
						return 0, 0
					}
					return l.At(percentile), int(l.Count)
				},
			})
		}
	}
	return all
}

// autoRateMeasures follow the rate of --qps auto by the time between two pods, so that a rise is for the worse, as in every figure.
func autoRateMeasures(runs []result.StoredRun) []measure {
	if !slices.ContainsFunc(runs, func(run result.StoredRun) bool { return run.Settings.AutoRate != nil }) {
		return nil
	}
	read := func(s *result.Summary) (float64, int) {
		if s.Settings.AutoRate == nil || s.Rate.Requested == 0 {
			return 0, 0
		}
		return 1000 / s.Rate.Requested, 1
	}
	return []measure{{name: "auto.interval", unit: result.UnitMilliseconds, scale: logScale, read: read}}
}

func leakMeasures(runs []result.StoredRun) (all []measure) {
	for _, kind := range model.ResourceKinds {
		leaked := measure{
			name:  "left." + string(kind),
			unit:  result.UnitPerPod,
			scale: countScale,
			read: func(s *result.Summary) (float64, int) {
				agents := model.CheckedNodes(s.NodeAgents)
				pods := 0
				for i := range agents {
					pods += agents[i].PodsChecked(kind.IsResidue())
				}
				return float64(model.LeftOf(kind, agents)) / float64(max(pods, 1)), pods
			},
		}
		hasLeak := func(run result.StoredRun) bool {
			perPod, _ := leaked.read(run.Summary)
			return perPod > 0
		}
		if slices.ContainsFunc(runs, hasLeak) {
			all = append(all, leaked)
		}
	}
	return append(all,
		nodeRise("sandboxes", result.UnitPerNode, 0.5, func(r *model.NodeReading) (float64, bool) {
			return float64(r.Orphans()), true
		}),
		nodeRise("processes", result.UnitPerNode, 50, func(r *model.NodeReading) (float64, bool) {
			return float64(r.Processes), r.Processes > 0
		}),
		nodeRise("memory", result.UnitMiBPerNode, 128, func(r *model.NodeReading) (float64, bool) {
			return float64(r.MemoryBytes) / (1 << 20), r.MemoryBytes > 0
		}),
	)
}

// nodeRise is the mean rise of a --node-checks reading, from before a run to after it.
func nodeRise(name string, unit result.FigureUnit, minChange float64, of func(*model.NodeReading) (float64, bool)) measure {
	return measure{
		name:      "growth." + name,
		unit:      unit,
		scale:     linearScale(minChange / 4),
		minChange: minChange,
		read: func(s *result.Summary) (float64, int) {
			sum := 0.0
			nodes := 0
			for i := range s.NodeChecks {
				check := &s.NodeChecks[i]
				before, hadBefore := of(&check.Before)
				if after, hasAfter := of(&check.After); check.NotChecked == "" && hadBefore && hasAfter {
					sum += (after - before)
					nodes++
				}
			}
			return sum / float64(max(nodes, 1)), nodes
		},
	}
}

// slopeMeasures follow the slopes that resource-growth tests, so that a leak too slow for one run shows over many.
func slopeMeasures(runs []result.StoredRun) (all []measure) {
	for _, run := range runs {
		// The smallest change that counts is the rule's smallest rise, over one run.
		hours := max(run.Rate.LoadSeconds, 1) / time.Hour.Seconds()
		for i := range run.Growth {
			m := slopeMeasure(run.Growth[i].Component, run.Growth[i].Gauge, hours)
			if !slices.ContainsFunc(all, func(other measure) bool { return other.name == m.name }) {
				all = append(all, m)
			}
		}
	}
	return all
}

// slopeMeasure is the mean, over the nodes, of the slope of their steepest process.
func slopeMeasure(component model.Component, gauge model.Gauge, hours float64) measure {
	unit, size := result.UnitPerHour, 1.0
	if gauge == model.Memory {
		unit, size = result.UnitMiBPerHour, 1<<20
	}
	minChange := growth.MinRise[gauge] / size / hours
	return measure{
		name:      fmt.Sprintf("growth.%s.%s", component, gauge),
		unit:      unit,
		scale:     linearScale(minChange / 4),
		minChange: minChange,
		read: func(s *result.Summary) (float64, int) {
			sum := 0.0
			nodes := 0
			for i := range s.Growth {
				if g := &s.Growth[i]; g.Component == component && g.Gauge == gauge {
					sum += g.PerHour / size
					nodes++
				}
			}
			return sum / float64(max(nodes, 1)), nodes
		},
	}
}
