package compare

import (
	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// quantileTest is Mood's median test at any percentile: it cuts both runs at that percentile of
// their samples together, and asks whether one has more above the cut than chance would give.
func quantileTest(before, after *hdr.PackedHistogram, percentile float64) (p float64, isSlower bool) {
	pooled := before.Clone()
	pooled.Merge(after)
	cut := pooled.ValueAtPercentile(percentile)
	a := countAbove(before, cut)
	b := countAbove(after, cut)
	isSlower = float64(b)*float64(before.TotalCount()) > float64(a)*float64(after.TotalCount())
	return stats.Fisher(a, before.TotalCount(), b, after.TotalCount()), isSlower
}

// couldShowARise reports whether quantileTest would be significant if the new run had all the slowest samples.
func couldShowARise(before, after int64, percentile float64) bool {
	// The cut is at the nearest rank, as in the histogram.
	above := before + after - int64(percentile/100*float64(before+after)+0.5)
	inAfter := min(above, after)
	return stats.Fisher(above-inAfter, before, inAfter, after) < result.LatencyAlpha
}

// samplesNeeded is zero where runs of these sizes could show a rise. Otherwise it is the size of two that could.
func samplesNeeded(before, after int64, percentile float64) (needed int64) {
	if couldShowARise(before, after, percentile) {
		return 0
	}
	for needed = min(before, after) + 1; !couldShowARise(needed, needed, percentile); {
		needed++
	}
	return needed
}

func countAbove(h *hdr.PackedHistogram, cut int64) int64 {
	var count int64
	for value, n := range h.ForEachBucket {
		if value > cut {
			count += n
		}
	}
	return count
}
