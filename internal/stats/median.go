package stats

import (
	"math"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"gonum.org/v1/gonum/stat/distuv"
)

// Difference is how far one median is above another, with 95% bounds.
type Difference struct{ Ms, LowMs, HighMs float64 }

// MedianDifference returns a's median minus b's, or false if either has too few samples for bounds. Each median's bounds
// come from its order statistics, and Newcombe's square-and-add method combines them, so no distribution is assumed.
func MedianDifference(a, b Latency) (Difference, bool) {
	ha, errA := a.Decode()
	hb, errB := b.Decode()
	if errA != nil || errB != nil {
		return Difference{}, false
	}
	belowA, aboveA, okA := medianMargins(ha)
	belowB, aboveB, okB := medianMargins(hb)
	d := a.P50Ms - b.P50Ms
	return Difference{d, d - math.Hypot(belowA, aboveB), d + math.Hypot(aboveA, belowB)}, okA && okB
}

// medianMargins needs six samples: fewer all fall on one side of the true median too often.
func medianMargins(h *hdr.PackedHistogram) (belowMs, aboveMs float64, ok bool) {
	n := float64(h.TotalCount())
	rank := math.Floor(n/2 - math.Sqrt(n)*0.98 + 1)
	for rank >= 1 && (distuv.Binomial{N: n, P: 0.5}).CDF(rank-1) > 0.025 {
		rank--
	}
	at := func(percentile float64) float64 { return Millis(h.ValueAtPercentile(percentile)) }
	if rank < 1 || n == 0 {
		return 0, 0, false
	}
	return at(50) - at(100*rank/n), at(100*(n+1-rank)/n) - at(50), true
}

// Median is the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
