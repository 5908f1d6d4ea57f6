package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

const (
	// The shares of pods that are deleted at once, and that are left alone until they are settled.
	instantShare, keptShare = 0.02, 0.15
	// aimSpan times the recent median start is the span over which the other deletes fall.
	aimSpan      = 1.5
	recentStarts = 15
)

// DeletePolicy decides when each pod of a mix is deleted.
type DeletePolicy interface {
	Plan(*PreparedScenario, *rand.Rand) model.DeletePlan
}

// AfterCreate deletes each pod at a random delay in the range, from its create.
type AfterCreate scenario.Range

// Plan implements DeletePolicy.
func (r AfterCreate) Plan(_ *PreparedScenario, random *rand.Rand) model.DeletePlan {
	return model.DeletePlan{After: model.AfterCreate, Delay: model.Duration(r.Min + time.Duration(random.Float64()*float64(r.Max-r.Min)))}
}

// Aimed spreads deletes over the moments when a runtime is most likely to get them wrong, and
// keeps a share of the pods. It holds each scenario's credit towards its next kept pod.
type Aimed map[*PreparedScenario]float64

// Plan implements DeletePolicy.
func (credits Aimed) Plan(s *PreparedScenario, random *rand.Rand) model.DeletePlan {
	if s.Delete.After != nil {
		return AfterCreate(*s.Delete.After).Plan(s, random)
	}
	if _, seen := credits[s]; !seen {
		// The first pod is kept, so that even a short run times a start. Steps of the golden ratio
		// then spread the scenarios' turns evenly.
		credits[s] = 1 - math.Mod(0.01+float64(len(credits))*(math.Phi-1), 1)
	}
	if credits[s] += max(s.Delete.Keep, keptShare); credits[s] >= 1 {
		credits[s]--
		return model.DeletePlan{After: model.AfterSettled}
	}
	if random.Float64() < instantShare/(1-keptShare) {
		return model.DeletePlan{After: model.AfterCreate}
	}
	return model.DeletePlan{After: model.AfterBinding, Aim: aimSpan * random.Float64()}
}

// startTimes is the median of the latest times from binding to start.
type startTimes struct {
	recent []time.Duration
	median time.Duration
}

func (s *startTimes) add(took time.Duration) {
	if len(s.recent) == recentStarts {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, took)
	s.median = slices.Sorted(slices.Values(s.recent))[len(s.recent)/2]
}
