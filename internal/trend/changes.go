package trend

import (
	"math"
	"slices"

	"podchurn/internal/result"
)

// This file derives steps and creep (a gradual change) from a figure's segments, and says which persist.

const (
	// minLevelRuns is how many runs a level must last to be a baseline. Fewer may be luck.
	minLevelRuns = 3
	// minStandardErrors is how large a difference must be to be significant.
	minStandardErrors = 3.5
)

// fittedFigure is a figure with its segments.
type fittedFigure struct {
	*series
	measure  *measure
	figure   *result.Figure
	relative float64
	segments []segment
	noise    float64
}

// fitFigure fills in a figure's levels and its noise.
func fitFigure(m *measure, figure *result.Figure, relative, alpha float64) *fittedFigure {
	var x, y, w, samples []float64
	for _, point := range figure.Points {
		x = append(x, float64(point.Run))
		y = append(y, m.to(point.Value))
		samples = append(samples, float64(point.Samples))
	}
	usual := slices.Sorted(slices.Values(samples))[len(samples)/2]
	for _, n := range samples {
		// A short run weighs less than a median one. A long one weighs no more, since runs vary anyway.
		w = append(w, min(n/usual, 1))
	}
	r := &fittedFigure{series: newSeries(x, y, w, m.floor(usual)), measure: m, figure: figure, relative: relative}
	r.segments, r.noise = r.partition(penaltiesFor(len(x), alpha))
	for _, g := range r.segments {
		for i := g.from; i < g.to; i++ {
			figure.Points[i].Level = m.from(r.at(g, i))
		}
	}
	last := r.at(r.segments[len(r.segments)-1], len(x)-1)
	figure.Noise = (m.from(last+r.noise) - m.from(last-r.noise)) / 2
	return r
}

func (r *fittedFigure) level(i int) float64 { return r.figure.Points[i].Level }

// exceeds reports whether one value is above another by both the relative and the absolute minimum.
func (r *fittedFigure) exceeds(high, low float64) bool {
	return high-low > max(r.relative*math.Abs(low), r.measure.minChange, 1e-12)
}

func (r *fittedFigure) changes() (changes []result.TrendChange) {
	for k, g := range r.segments {
		if k > 0 && !g.isJoined && r.isSignificantStep(r.segments[k-1], g) {
			changes = r.add(changes, result.StepChange, k, g.from-1, g.from)
		}
		if g.isSloped && g.isJoined {
			changes = r.add(changes, result.CreepChange, k, g.from-1, g.to-1)
		} else if g.isSloped {
			changes = r.add(changes, result.CreepChange, k, g.from, g.to-1)
		}
	}
	return changes
}

// isSignificantStep also takes the noise on either side of the step into account: a rate that was zero for
// months says nothing of the noise now.
func (r *fittedFigure) isSignificantStep(a, b segment) bool {
	noise := r.noise
	spread := 0.0
	if degreesOfFreedom := a.length() + b.length() - 2; degreesOfFreedom >= minLevelRuns {
		noise = max(noise, math.Sqrt((a.squares+b.squares)/float64(degreesOfFreedom)))
	}
	for _, g := range []segment{a, b} {
		// The end of a line is known less well than a level.
		spread += 1 / float64(g.length())
		if g.isSloped {
			spread += 3 / float64(g.length())
		}
	}
	step := r.at(b, b.from) - r.at(a, a.to-1)
	return math.Abs(step) > minStandardErrors*noise*math.Sqrt(spread)
}

// add appends the change of segment k, from the level at one point to that at another, if it is large enough.
func (r *fittedFigure) add(changes []result.TrendChange, kind result.ChangeKind, k, from, to int) []result.TrendChange {
	before := r.level(from)
	after := r.level(to)
	points := r.figure.Points
	if !r.exceeds(after, before) && !r.exceeds(before, after) {
		return changes
	}
	change := result.TrendChange{
		Figure:     r.figure.Name,
		Unit:       r.figure.Unit,
		Kind:       kind,
		Before:     before,
		After:      after,
		FirstIndex: points[r.segments[k].from].Run,
		LastIndex:  points[to].Run,
	}
	change.Stands = after > before && r.persists(max(before, r.levelBefore(k, before)), to)
	// The first run alone is not a baseline: it may have been a lucky one.
	change.Regression = change.Stands && !r.measure.isWarning && (kind == result.CreepChange || from > 0)
	change.Latest = r.level(len(points) - 1)
	return append(changes, change)
}

// levelBefore is the last level before segment k that was held for a while, if the one just before it was not.
func (r *fittedFigure) levelBefore(k int, fallback float64) float64 {
	for i := k - 1; i >= 0; i-- {
		if g := r.segments[i]; g.length() >= minLevelRuns || i == 0 {
			if i == k-1 {
				break
			}
			return r.level(g.to - 1)
		}
	}
	return fallback
}

// persists reports whether the figure has stayed above a level from that point on.
func (r *fittedFigure) persists(base float64, from int) bool {
	for i := from; i < len(r.x); i++ {
		if !r.exceeds(r.level(i), base) {
			return false
		}
	}
	// One run is seldom enough for a segment of its own, but a fix shows in the latest run first.
	last := len(r.x) - 1
	isFarBelow := r.measure.to(r.level(last))-r.y[last] > minStandardErrors*r.noise/math.Sqrt(r.w[last])
	return !isFarBelow || r.exceeds(r.figure.Points[last].Value, base)
}
