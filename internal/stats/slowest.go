package stats

import (
	"cmp"
	"slices"

	"podchurn/internal/model"
)

// slowestKept is how many pods are named for each latency.
const slowestKept = 5

// Slowest has the pods of the class under test that took longest to start and to terminate, the slowest first.
type Slowest map[model.Latency][]model.PodRecord

func (s Slowest) consider(state *model.PodState) {
	if state.Plan.Variant != "" {
		return
	}
	for _, latency := range [...]model.Latency{model.StartLatency, model.TerminateLatency} {
		took, ok := state.Took.Get(latency)
		if !ok {
			continue
		}
		kept := s[latency]
		if len(kept) < slowestKept || model.Millis(took) > kept[slowestKept-1].LatencyMs[latency] {
			s.add(latency, state.Record())
		}
	}
}

func (s Slowest) add(latency model.Latency, more ...model.PodRecord) {
	all := slices.Concat(s[latency], more)
	slices.SortStableFunc(all, func(a, b model.PodRecord) int { return cmp.Compare(b.LatencyMs[latency], a.LatencyMs[latency]) })
	s[latency] = all[:min(len(all), slowestKept)]
}
