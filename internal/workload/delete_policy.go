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
	// DefaultKeep is the share of pods that are not deleted until they have reached their expected state.
	DefaultKeep = 0.15
	// instantShare of the other pods are deleted at once, which is 2% of all by default.
	instantShare = 0.02 / (1 - DefaultKeep)
	// aimSpan times the recent median start latency is the span over which the other deletes are spread.
	aimSpan      = 1.5
	recentStarts = 15
)

// DeletePolicy decides when each pod of a mix is deleted.
type DeletePolicy func(*PreparedScenario, *rand.Rand) model.DeletePlan

// keepCredits holds each scenario's credit towards its next kept pod.
type keepCredits map[*PreparedScenario]float64

func (credits keepCredits) keeps(s *PreparedScenario, share float64) bool {
	if _, seen := credits[s]; !seen {
		// The first pod is kept, so that even a short run measures a start latency. Steps of the golden ratio
		// then spread the scenarios' kept pods evenly.
		credits[s] = 1 - math.Mod(0.01+float64(len(credits))*(math.Phi-1), 1)
	}
	credits[s] += share
	if credits[s] < 1 {
		return false
	}
	credits[s]--
	return true
}

func delayIn(r scenario.Range, random *rand.Rand) model.DeletePlan {
	delay := r.Min + time.Duration(random.Float64()*float64(r.Max-r.Min))
	return model.DeletePlan{After: model.AfterCreate, Delay: model.Duration(delay)}
}

// AfterCreate keeps a share of the pods, and deletes the rest at a random delay from their create.
func AfterCreate(r scenario.Range, keep float64) DeletePolicy {
	credits := keepCredits{}
	return func(s *PreparedScenario, random *rand.Rand) model.DeletePlan {
		if credits.keeps(s, keep) {
			return model.DeletePlan{After: model.AfterSettled}
		}
		return delayIn(r, random)
	}
}

// Aimed keeps a share of the pods, or more of a scenario that asks for it. It spreads the other deletes
// over the moments when a runtime is most likely to get them wrong.
func Aimed(keep float64) DeletePolicy {
	credits := keepCredits{}
	return func(s *PreparedScenario, random *rand.Rand) model.DeletePlan {
		switch {
		case s.Delete.At != nil:
			return *s.Delete.At
		case s.Delete.After != nil:
			return delayIn(*s.Delete.After, random)
		case credits.keeps(s, max(s.Delete.Keep, keep)):
			return model.DeletePlan{After: model.AfterSettled}
		case random.Float64() < instantShare:
			return model.DeletePlan{After: model.AfterCreate}
		}
		return model.DeletePlan{After: model.AfterBinding, Aim: aimSpan * random.Float64()}
	}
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
