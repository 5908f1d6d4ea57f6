package capacity

import "podchurn/internal/result"

// MinQPS is the lowest rate that is tried.
const MinQPS = 0.05

// FirstQPS is where a search begins.
func FirstQPS(nodes int, maxQPS float64) float64 { return min(0.5*float64(max(nodes, 1)), maxQPS) }

// SearchRate tries idle nodes, and then finds the highest rate that they sustain.
func SearchRate(first, maxQPS float64, try Try, say func(string)) result.MaxRate {
	switch idle, ok := try(result.PhaseIdle, 0); {
	case !ok:
		return result.MaxRate{SearchOutcome: unfinished}
	case idle.LimitedBy == result.LimitViolation || idle.LimitedBy == result.LimitUnknown:
		return result.MaxRate{SearchOutcome: result.SearchOutcome{LimitedBy: idle.LimitedBy, Reason: "even on idle nodes: " + idle.Reason}}
	case !idle.Sustained:
		return result.MaxRate{SearchOutcome: result.SearchOutcome{LimitedBy: result.LimitIdle, Reason: "an idle node already misses a threshold: " + idle.Reason}}
	}
	s := search{first: first, least: MinQPS, most: maxQPS, atMost: result.SearchOutcome{LimitedBy: result.LimitMaxQPS, Reason: "nothing gave out up to --max-qps"}, try: try, say: say}
	rate := result.MaxRate{SearchOutcome: s.run()}
	if rate.Best != nil {
		rate.MaxSustainedQPS, rate.UpToQPS = &rate.Best.QPS, rate.UpperLevel
	}
	return rate
}
