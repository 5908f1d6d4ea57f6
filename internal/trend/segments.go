package trend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// This file splits a series into flat and sloped segments by optimal partitioning: it maximises the likelihood, less a
// penalty for each cut and slope. The noise is not known, so it is estimated along with them.

// minSlopeRuns is the fewest runs over which a rise is a creep, and not a step or two.
const minSlopeRuns = 5

// sums are those of a weighted regression.
type sums struct{ w, x, y, xx, xy, yy float64 }

func (s sums) plus(x, y, w float64) sums {
	return sums{s.w + w, s.x + w*x, s.y + w*y, s.xx + w*x*x, s.xy + w*x*y, s.yy + w*y*y}
}

func (s sums) minus(t sums) sums {
	return sums{s.w - t.w, s.x - t.x, s.y - t.y, s.xx - t.xx, s.xy - t.xy, s.yy - t.yy}
}

// fit returns the least-squares level, or line, and the sum of the squares that it leaves.
func (s sums) fit(isSloped bool) (level, slope, squares float64) {
	if spread := s.xx - s.x*s.x/s.w; isSloped && spread > 1e-9 {
		slope = (s.xy - s.x*s.y/s.w) / spread
	}
	return (s.y - slope*s.x) / s.w, slope, max(s.yy-s.y*s.y/s.w-slope*(s.xy-s.x*s.y/s.w), 0)
}

// series is a figure's values on its scale. x is the run's number, which skips those that lack the figure.
type series struct {
	x, y, w []float64
	// floor is the least noise that is assumed.
	floor float64
	// prefixSums has the sums of the points before each.
	prefixSums []sums
}

func newSeries(x, y, w []float64, floor float64) *series {
	s := &series{
		x:          x,
		y:          y,
		w:          w,
		floor:      floor,
		prefixSums: make([]sums, len(x)+1),
	}
	for i := range x {
		s.prefixSums[i+1] = s.prefixSums[i].plus(x[i], y[i], w[i])
	}
	return s
}

// segment is the points from one up to another.
type segment struct {
	from, to              int
	isSloped              bool
	level, slope, squares float64
	// isJoined says that it begins at the level of the one before it.
	isJoined bool
}

func (g segment) length() int { return g.to - g.from }

func (s *series) at(g segment, i int) float64 { return g.level + g.slope*s.x[i] }

func (s *series) segment(from, to int, isSloped bool) segment {
	g := segment{from: from, to: to, isSloped: isSloped}
	g.level, g.slope, g.squares = s.prefixSums[to].minus(s.prefixSums[from]).fit(isSloped)
	return g
}

// penalties are what a cut and a slope must gain, in twice the log-likelihood.
type penalties struct{ cut, slope float64 }

// penaltiesFor gives a steady series a false-positive rate of alpha. Most of it goes to the cuts, which have n places to try.
func penaltiesFor(n int, alpha float64) penalties {
	penalty := func(alpha float64) float64 {
		degreesOfFreedom := float64(n - 2)
		t := distuv.StudentsT{Sigma: 1, Nu: degreesOfFreedom}.Quantile(alpha / 2)
		return float64(n) * math.Log1p(t*t/degreesOfFreedom)
	}
	return penalties{cut: penalty(0.8 * alpha / float64(n)), slope: penalty(0.2 * alpha)}
}

// partitionAt returns the best segments if the noise has this variance.
func (s *series) partitionAt(variance float64, p penalties) []segment {
	n := len(s.x)
	costs := make([]float64, n+1)
	lasts := make([]segment, n+1)
	for to := 1; to <= n; to++ {
		costs[to] = math.Inf(1)
		for from := range to {
			g := s.segment(from, to, false)
			cost := g.squares / variance
			if to-from >= minSlopeRuns && cost > p.slope {
				if sloped := s.segment(from, to, true); sloped.squares/variance+p.slope < cost {
					g = sloped
					cost = sloped.squares/variance + p.slope
				}
			}
			cost += costs[from] + p.cut
			if cost < costs[to] {
				costs[to] = cost
				lasts[to] = g
			}
		}
	}
	var segments []segment
	for to := n; to > 0; to = lasts[to].from {
		segments = append(segments, lasts[to])
	}
	slices.Reverse(segments)
	return segments
}

// partition returns the best segments, and the noise that they leave.
func (s *series) partition(p penalties) (best []segment, noise float64) {
	n := float64(len(s.x))
	minVariance := s.floor * s.floor
	lowest := math.Inf(1)
	for variance := 2 * max(s.segment(0, len(s.x), false).squares/n, minVariance); variance > minVariance/2; variance /= 1.5 {
		segments := s.partitionAt(variance, p)
		squares := 0.0
		penalty := 0.0
		degreesOfFreedom := n
		for _, g := range segments {
			squares += g.squares
			penalty += p.cut
			degreesOfFreedom = degreesOfFreedom - 1
			if g.isSloped {
				penalty += p.slope
				degreesOfFreedom = degreesOfFreedom - 1
			}
		}
		// With too few points left over, any series fits.
		if degreesOfFreedom < n/2 {
			break
		}
		residual := max(squares/n, minVariance)
		if cost := n*math.Log(residual) + squares/residual + penalty; cost < lowest {
			lowest = cost
			best = segments
			noise = math.Sqrt(max(squares/degreesOfFreedom, minVariance))
		}
	}
	if best == nil {
		whole := s.segment(0, len(s.x), false)
		return []segment{whole}, math.Sqrt(max(whole.squares/(n-1), minVariance))
	}
	return s.joinCreeps(best, noise*noise), noise
}

// joinCreeps finds where each creep leaves the level before it. The cuts alone mistake its first runs for a part of that level,
// and a recent creep for a step.
func (s *series) joinCreeps(segments []segment, variance float64) (joined []segment) {
	for _, g := range segments {
		last := len(joined) - 1
		// gain is what a bend must have over the segments that it replaces, in variances.
		from := g.from
		squares := g.squares
		gain := 6.0
		if last >= 0 && !joined[last].isSloped {
			from = joined[last].from
			squares += joined[last].squares
			gain = 2
			if g.isSloped {
				gain = -4
			}
		} else if !g.isSloped {
			joined = append(joined, g)
			continue
		}
		flat, sloped, ok := s.fitBend(from, g.to)
		if !ok || squares-flat.squares-sloped.squares < gain*variance {
			joined = append(joined, g)
		} else if from < g.from {
			flat.isJoined = joined[last].isJoined
			joined = append(joined[:last], flat, sloped)
		} else {
			joined = append(joined, flat, sloped)
		}
	}
	return joined
}

// fitBend fits a level that turns into a slope with no jump.
func (s *series) fitBend(from, to int) (flat, sloped segment, ok bool) {
	lowest := math.Inf(1)
	for first := from + 1; first+minSlopeRuns <= to; first++ {
		var all sums
		for i := from; i < to; i++ {
			all = all.plus(max(s.x[i]-s.x[first-1], 0), s.y[i], s.w[i])
		}
		if level, slope, squares := all.fit(true); squares < lowest {
			share := float64(first-from) / float64(to-from)
			flat = segment{from: from, to: first, level: level, squares: share * squares}
			sloped = segment{
				from:     first,
				to:       to,
				isSloped: true,
				isJoined: true,
				level:    level - slope*s.x[first-1],
				slope:    slope,
				squares:  (1 - share) * squares,
			}
			lowest = squares
			ok = true
		}
	}
	return flat, sloped, ok
}
