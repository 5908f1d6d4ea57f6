package capacity

import "podchurn/internal/result"

// minQPS is the lowest rate that is tried.
const minQPS = 0.05

// firstQPS is where a search begins.
func firstQPS(nodes int, maxQPS float64) float64 { return min(0.5*float64(max(nodes, 1)), maxQPS) }

// searchRate measures idle nodes, and then finds the highest rate that they sustain.
func searchRate(first, maxQPS float64, try stepFunc, status func(string)) result.MaxRate {
	noRate := func(limit result.Limit, reason string) result.MaxRate {
		return result.MaxRate{SearchOutcome: result.SearchOutcome{LimitedBy: limit, Reason: reason}}
	}
	idle, ok := try(result.PhaseIdle, 0)
	switch {
	case !ok:
		return result.MaxRate{SearchOutcome: unfinished}
	case idle.LimitedBy == result.LimitViolation || idle.LimitedBy == result.LimitUnknown:
		return noRate(idle.LimitedBy, "even on idle nodes: "+idle.Reason)
	case !idle.Sustained:
		return noRate(result.LimitIdle, "an idle node already misses a threshold: "+idle.Reason)
	}
	s := search{first: first, least: minQPS, most: maxQPS, try: try, status: status}
	s.atMost = result.SearchOutcome{LimitedBy: result.LimitMaxQPS, Reason: "every rate up to --max-qps was sustained"}
	rate := result.MaxRate{SearchOutcome: s.run()}
	if rate.Best != nil {
		rate.MaxSustainedQPS = &rate.Best.QPS
		rate.UpToQPS = rate.UpperLevel
	}
	return rate
}
