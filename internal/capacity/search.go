package capacity

import (
	"math"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

const (
	// precision is how close the search brings the sustained and the lost rate.
	precision = 1.06
	// MinQPS is the lowest rate that is tried.
	MinQPS = 0.05
	// NarrowingSteps is what it takes to close a factor of two to the precision.
	NarrowingSteps = 4
)

// Try holds one rate. It returns false where the search must end, as after an interrupt.
type Try func(phase Phase, qps float64) (Step, bool)

// Rate is the outcome of a search.
type Rate struct {
	// MaxSustainedQPS is nil where no rate was sustained: that is not a capacity of zero.
	MaxSustainedQPS *float64 `json:"maxSustainedQps"`
	PerNodeQPS      *float64 `json:"perNodeQps"`
	// AtLeast says that the nodes were not what gave out, so they may take more.
	AtLeast   bool          `json:"atLeast"`
	Confirmed bool          `json:"confirmed"`
	LimitedBy verdict.Limit `json:"limitedBy"`
	Reason    string        `json:"reason"`
	// Best is the step that the answer rests on.
	Best *Step `json:"-"`
}

// FirstQPS is where a search begins.
func FirstQPS(nodes int, maxQPS float64) float64 { return min(0.5*float64(max(nodes, 1)), maxQPS) }

// Search doubles the rate until a step is lost, closes in, and repeats the best step.
func Search(first, maxQPS float64, try Try) Rate {
	idle, ok := try(Idle, 0)
	switch {
	case !ok:
		return Rate{LimitedBy: LimitUnknown, Reason: "the search did not finish"}
	case idle.LimitedBy == LimitViolation || idle.LimitedBy == LimitUnknown:
		return Rate{LimitedBy: idle.LimitedBy, Reason: "even on idle nodes: " + idle.Reason}
	case !idle.Sustained:
		return Rate{LimitedBy: LimitIdle, Reason: "an idle node already misses a threshold: " + idle.Reason}
	}

	// held rises, and lost is the lowest rate that failed.
	var held []Step
	var lost *Step
	for phase, qps := Raise, first; ; {
		step, ok := try(phase, qps)
		switch {
		case !ok:
			return answer(held, &Step{LimitedBy: LimitUnknown, Reason: "the search did not finish"}, false)
		case step.Sustained && phase == Confirm:
			held[len(held)-1] = step
			return answer(held, lost, true)
		case step.Sustained:
			held = append(held, step)
		case phase == Confirm:
			held, lost = held[:len(held)-1], &step
		default:
			lost = &step
		}
		if phase, qps = nextStep(held, lost, maxQPS); qps < min(MinQPS, first) {
			return answer(held, lost, false)
		}
	}
}

func nextStep(held []Step, lost *Step, maxQPS float64) (Phase, float64) {
	if len(held) == 0 {
		return Narrow, lost.QPS / 2
	}
	switch best := held[len(held)-1].QPS; {
	case lost == nil && best < maxQPS:
		return Raise, min(2*best, maxQPS)
	case lost == nil || lost.QPS/best <= precision:
		return Confirm, best
	default:
		return Narrow, math.Round(1000*math.Sqrt(best*lost.QPS)) / 1000
	}
}

func answer(held []Step, lost *Step, confirmed bool) Rate {
	rate := Rate{Confirmed: confirmed, LimitedBy: LimitMaxQPS, Reason: "nothing gave out up to --max-qps"}
	if lost != nil {
		rate.LimitedBy, rate.Reason = lost.LimitedBy, lost.Reason
		if lost.QPS > 0 {
			rate.Reason = "at " + result.Number(lost.QPS) + " pods/s " + lost.Reason
		}
	}
	if len(held) > 0 {
		rate.Best = &held[len(held)-1]
		rate.MaxSustainedQPS = &rate.Best.QPS
		rate.AtLeast = rate.LimitedBy != verdict.LimitNode && rate.LimitedBy != LimitViolation
	}
	return rate
}
