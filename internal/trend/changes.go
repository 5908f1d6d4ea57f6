package trend

import (
	"math"
	"slices"

	"podchurn/internal/result"
)

// This file reads steps and creep off a figure's segments, and says which still stand.

const (
	// minLevel is how many runs make a level one that a later run can fall short of. Less is a lucky night or two.
	minLevel = 3
	// clearly is a distance in standard errors.
	clearly = 3.5
)

// reading is a figure with its segments.
type reading struct {
	*series
	measure  *measure
	figure   *result.Figure
	relative float64
	segments []segment
	noise    float64
}

// read fills in a figure's levels and its noise.
func read(m *measure, figure *result.Figure, relative, chance float64) *reading {
	var x, y, w, samples []float64
	for _, point := range figure.Points {
		x, y, samples = append(x, float64(point.Run)), append(y, m.to(point.Value)), append(samples, float64(point.Samples))
	}
	usual := slices.Sorted(slices.Values(samples))[len(samples)/2]
	for _, n := range samples {
		// A short run says less than a usual one. A long one says no more, since nights differ anyway.
		w = append(w, min(n/usual, 1))
	}
	r := &reading{series: newSeries(x, y, w, m.floor(usual)), measure: m, figure: figure, relative: relative}
	r.segments, r.noise = r.cut(pricesFor(len(x), chance))
	for _, g := range r.segments {
		for i := g.from; i < g.to; i++ {
			figure.Points[i].Level = m.from(r.at(g, i))
		}
	}
	last := r.at(r.segments[len(r.segments)-1], len(x)-1)
	figure.Noise = (m.from(last+r.noise) - m.from(last-r.noise)) / 2
	return r
}

func (r *reading) level(i int) float64 { return r.figure.Points[i].Level }

// exceeds reports whether one value is above another by both of the stated sizes.
func (r *reading) exceeds(high, low float64) bool {
	return high-low > max(r.relative*math.Abs(low), r.measure.least, 1e-12)
}

func (r *reading) changes() (changes []result.TrendChange) {
	for k, g := range r.segments {
		if k > 0 && !g.isJoined && r.isClearStep(r.segments[k-1], g) {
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

// isClearStep goes by the noise on either side of it too: a rate that was zero for months says nothing of the noise now.
func (r *reading) isClearStep(a, b segment) bool {
	noise, spread := r.noise, 0.0
	if freedom := a.length() + b.length() - 2; freedom >= minLevel {
		noise = max(noise, math.Sqrt((a.squares+b.squares)/float64(freedom)))
	}
	for _, g := range []segment{a, b} {
		// The end of a line is known less well than a level.
		if spread += 1 / float64(g.length()); g.isSloped {
			spread += 3 / float64(g.length())
		}
	}
	return math.Abs(r.at(b, b.from)-r.at(a, a.to-1)) > clearly*noise*math.Sqrt(spread)
}

// add takes the change of segment k, from the level at one point to that at another, if it is large enough.
func (r *reading) add(changes []result.TrendChange, kind result.ChangeKind, k, from, to int) []result.TrendChange {
	before, after, points := r.level(from), r.level(to), r.figure.Points
	if !r.exceeds(after, before) && !r.exceeds(before, after) {
		return changes
	}
	change := result.TrendChange{Figure: r.figure.Name, Unit: r.figure.Unit, Kind: kind, Before: before, After: after, FirstIndex: points[r.segments[k].from].Run, LastIndex: points[to].Run}
	change.Stands = after > before && r.stands(max(before, r.levelBefore(k, before)), to)
	// One first night is no level to fall short of: it may have been a lucky one.
	change.Regression, change.Latest = change.Stands && !r.measure.isWarning && (kind == result.CreepChange || from > 0), r.level(len(points)-1)
	return append(changes, change)
}

// levelBefore is the last level before segment k that was held for a while, if the one just before it was not.
func (r *reading) levelBefore(k int, fallback float64) float64 {
	for i := k - 1; i >= 0; i-- {
		if g := r.segments[i]; g.length() >= minLevel || i == 0 {
			if i == k-1 {
				break
			}
			return r.level(g.to - 1)
		}
	}
	return fallback
}

// stands reports whether the figure has stayed above a level from that point on.
func (r *reading) stands(base float64, from int) bool {
	for i := from; i < len(r.x); i++ {
		if !r.exceeds(r.level(i), base) {
			return false
		}
	}
	// One run is seldom enough for a cut of its own, and yet it is the one that a fix shows in.
	last := len(r.x) - 1
	isFarBelow := r.measure.to(r.level(last))-r.y[last] > clearly*r.noise/math.Sqrt(r.w[last])
	return !isFarBelow || r.exceeds(r.figure.Points[last].Value, base)
}
