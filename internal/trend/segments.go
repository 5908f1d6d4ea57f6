package trend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// This file cuts a series into stretches that are flat or sloped. It is optimal partitioning: of all ways to cut, it takes
// the likeliest, less a price for each cut and slope. The noise is not known, so it is estimated along with them.

// minSlope is the fewest runs over which a rise is a creep, and not a step or two.
const minSlope = 5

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
	// upTo has the sums of the points before each.
	upTo []sums
}

func newSeries(x, y, w []float64, floor float64) *series {
	s := &series{x: x, y: y, w: w, floor: floor, upTo: make([]sums, len(x)+1)}
	for i := range x {
		s.upTo[i+1] = s.upTo[i].plus(x[i], y[i], w[i])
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
	g.level, g.slope, g.squares = s.upTo[to].minus(s.upTo[from]).fit(isSloped)
	return g
}

// prices are what a cut and a slope must gain, in twice the log-likelihood.
type prices struct{ cut, slope float64 }

// pricesFor gives a steady series that chance of any change. Most of it goes to the cuts, which have n places to try.
func pricesFor(n int, chance float64) prices {
	price := func(chance float64) float64 {
		freedom := float64(n - 2)
		t := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(chance / 2)
		return float64(n) * math.Log1p(t*t/freedom)
	}
	return prices{cut: price(0.8 * chance / float64(n)), slope: price(0.2 * chance)}
}

// cutAt returns the best segments if the noise has this variance.
func (s *series) cutAt(variance float64, p prices) []segment {
	n := len(s.x)
	costs, lasts := make([]float64, n+1), make([]segment, n+1)
	for to := 1; to <= n; to++ {
		costs[to] = math.Inf(1)
		for from := range to {
			g := s.segment(from, to, false)
			cost := g.squares / variance
			if to-from >= minSlope && cost > p.slope {
				if sloped := s.segment(from, to, true); sloped.squares/variance+p.slope < cost {
					g, cost = sloped, sloped.squares/variance+p.slope
				}
			}
			if cost += costs[from] + p.cut; cost < costs[to] {
				costs[to], lasts[to] = cost, g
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

// cut returns the best segments, and the noise that they leave.
func (s *series) cut(p prices) (best []segment, noise float64) {
	n, least := float64(len(s.x)), s.floor*s.floor
	lowest := math.Inf(1)
	for variance := 2 * max(s.segment(0, len(s.x), false).squares/n, least); variance > least/2; variance /= 1.5 {
		segments := s.cutAt(variance, p)
		squares, price, freedom := 0.0, 0.0, n
		for _, g := range segments {
			if squares, price, freedom = squares+g.squares, price+p.cut, freedom-1; g.isSloped {
				price, freedom = price+p.slope, freedom-1
			}
		}
		// With too few points left over, any series fits.
		if freedom < n/2 {
			break
		}
		left := max(squares/n, least)
		if cost := n*math.Log(left) + squares/left + price; cost < lowest {
			lowest, best, noise = cost, segments, math.Sqrt(max(squares/freedom, least))
		}
	}
	if best == nil {
		whole := s.segment(0, len(s.x), false)
		return []segment{whole}, math.Sqrt(max(whole.squares/(n-1), least))
	}
	return s.joinCreeps(best, noise*noise), noise
}

// joinCreeps finds where each creep leaves the level before it. The cuts alone take its first runs for a part of that level,
// and a young creep for a step.
func (s *series) joinCreeps(segments []segment, variance float64) (joined []segment) {
	for _, g := range segments {
		last := len(joined) - 1
		// gain is what a bend must have over the segments that it replaces, in variances.
		from, squares, gain := g.from, g.squares, 6.0
		if last >= 0 && !joined[last].isSloped {
			if from, squares, gain = joined[last].from, squares+joined[last].squares, 2; g.isSloped {
				gain = -4
			}
		} else if !g.isSloped {
			joined = append(joined, g)
			continue
		}
		flat, sloped, ok := s.bend(from, g.to)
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

// bend fits a level that turns into a slope with no jump.
func (s *series) bend(from, to int) (flat, sloped segment, ok bool) {
	lowest := math.Inf(1)
	for first := from + 1; first+minSlope <= to; first++ {
		var all sums
		for i := from; i < to; i++ {
			all = all.plus(max(s.x[i]-s.x[first-1], 0), s.y[i], s.w[i])
		}
		if level, slope, squares := all.fit(true); squares < lowest {
			share := float64(first-from) / float64(to-from)
			flat = segment{from: from, to: first, level: level, squares: share * squares}
			sloped = segment{from: first, to: to, isSloped: true, isJoined: true, level: level - slope*s.x[first-1], slope: slope, squares: (1 - share) * squares}
			lowest, ok = squares, true
		}
	}
	return flat, sloped, ok
}
