package capacity

import (
	"math"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

const (
	// minQPS is the lowest rate that is tried, unless the nodes are so slow that the search begins near it.
	minQPS = 0.05
	// By default a start may take idleFactor times as long as on an idle node, and always minStartLimit.
	idleFactor    = 3
	minStartLimit = 5 * time.Second
)

// firstQPS is where a search begins: at most at the rate at which a node starts one pod after another.
func firstQPS(nodes int, idleStart time.Duration, maxQPS float64) float64 {
	perNode := 1 / max(idleStart, 2*time.Second).Seconds()
	qps := math.Ceil(1000*perNode*float64(max(nodes, 1))) / 1000
	return min(qps, maxQPS)
}

// defaultThreshold is for a search that was given none.
func defaultThreshold(idleStart time.Duration) string {
	limit := max((idleFactor * idleStart).Round(time.Second), minStartLimit)
	return "start.p99<" + model.Duration(limit).String()
}

// measureRate measures idle nodes, and then finds the highest rate that they sustain.
func (p *Pool) measureRate() result.MaxRate {
	noRate := func(limit result.Limit, reason string) result.MaxRate {
		return result.MaxRate{SearchOutcome: result.SearchOutcome{LimitedBy: limit, Reason: reason}}
	}
	idle, ok := p.tryRate(result.PhaseIdle, 0)
	switch {
	case !ok:
		return result.MaxRate{SearchOutcome: unfinished}
	case idle.LimitedBy == result.LimitViolation || idle.LimitedBy == result.LimitUnknown:
		return noRate(idle.LimitedBy, "even on idle nodes: "+idle.Reason)
	case !idle.Sustained:
		return noRate(result.LimitIdle, "an idle node already misses a threshold: "+idle.Reason)
	}
	p.IdleStart = model.Seconds(idle.StartP50Ms / 1000)
	if p.DerivesThreshold {
		p.threshold = defaultThreshold(p.IdleStart)
		p.Status("  a step must meet " + p.threshold + ", going by the idle start; --threshold sets another")
	}
	return searchRate(firstQPS(len(p.Nodes), p.IdleStart, p.MaxQPS), p.MaxQPS, p.tryRate, p.Status)
}

func searchRate(first, maxQPS float64, try stepFunc, status func(string)) result.MaxRate {
	s := search{first: first, least: min(minQPS, first/4), most: maxQPS, try: try, status: status}
	s.atMost = result.SearchOutcome{LimitedBy: result.LimitMaxQPS, Reason: "every rate up to --max-qps was sustained"}
	rate := result.MaxRate{SearchOutcome: s.run()}
	rate.UpToQPS = rate.UpperLevel
	if rate.Best != nil {
		rate.MaxSustainedQPS = &rate.Best.QPS
	}
	return rate
}
