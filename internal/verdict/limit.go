package verdict

import (
	"cmp"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// LimitedBy names the bottleneck of a run that missed slots. A slow node also makes the run reach its in-flight limit,
// leaves pods unbound and can starve an API server beside it, so what the pods waited for takes precedence over the
// reason that was recorded for each missed slot.
func LimitedBy(s *result.Summary) result.Limit {
	overQuota := s.API.Errors["create"][model.OverQuota]
	otherFailures := s.Pods.CreateFailed - overQuota
	held := s.HeldBackBy
	heldByInFlightLimit := held[model.HeldByInFlightLimit] + held[model.HeldByScheduler]
	waits := s.Waits
	switch {
	case overQuota > max(otherFailures, s.Pods.HeldBack):
		return result.LimitQuota
	case otherFailures > s.Pods.HeldBack:
		return result.LimitAPI
	case NodesWereSlow(s) || nodesWereFull(s):
		return result.LimitNode
	case heldByInFlightLimit >= max(held[model.HeldByAPI], held[model.HeldByGenerator]) && waits != model.Waits{}:
		return heaviest([]weightedLimit{
			{sourceOfInFlightLimit(s), waits.Baseline + waits.Node + waits.Unschedulable},
			{result.LimitScheduler, waits.Scheduler},
			{result.LimitAPI, waits.API},
		})
	}
	return heaviest([]weightedLimit{
		{sourceOfInFlightLimit(s), float64(held[model.HeldByInFlightLimit])},
		{result.LimitScheduler, float64(held[model.HeldByScheduler])},
		{result.LimitAPI, float64(held[model.HeldByAPI])},
		{result.LimitGenerator, float64(held[model.HeldByGenerator])},
	})
}

func sourceOfInFlightLimit(s *result.Summary) result.Limit {
	switch s.Settings.LimitSource {
	case model.LimitFromNodes:
		return result.LimitNode
	case model.LimitFromQuota:
		return result.LimitQuota
	default:
		return result.LimitInFlight
	}
}

type weightedLimit struct {
	limit  result.Limit
	weight float64
}

// heaviest returns the first of those with the highest weight.
func heaviest(limits []weightedLimit) result.Limit {
	return slices.MaxFunc(limits, func(a, b weightedLimit) int { return cmp.Compare(a.weight, b.weight) }).limit
}

// NodesWereSlow reports whether pods spent more time in the nodes' queues than on anything else.
func NodesWereSlow(s *result.Summary) bool {
	w := s.Waits
	return w.Node > max(w.API, w.Scheduler, w.Baseline)
}

func nodesWereFull(s *result.Summary) bool {
	w := s.Waits
	return w.Unschedulable > max(w.API, w.Scheduler, w.Baseline)
}
