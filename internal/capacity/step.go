// Package capacity is the search and the arithmetic behind "podchurn size". It knows
// nothing of clusters or files: a Runner sends its loads.
package capacity

import (
	"slices"

	"podchurn/internal/result"
)

func levelOf(s *result.SizeStep) float64 { return s.QPS + float64(s.Burst) }

// mayBeChance reports whether the step was lost to slowness, which other work can cause.
func mayBeChance(s *result.SizeStep) bool {
	return !s.Sustained && slices.Contains([]result.Limit{result.LimitNode, result.LimitAPI, result.LimitScheduler, result.LimitGenerator}, s.LimitedBy)
}
