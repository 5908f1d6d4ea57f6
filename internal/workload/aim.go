package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/scenario"
)

const (
	// The shares of pods that are deleted at once, and that are left alone until they are settled.
	instantShare = 0.02
	keptShare    = 0.15
	// aimSpan times the recent median start is the span over which the other deletes fall.
	aimSpan      = 1.5
	recentStarts = 15
)

// PreparedScenario is a scenario that is ready to be sent.
type PreparedScenario struct {
	scenario.Weighted
	// Template is the pod, with no name. It is shared, and never changed.
	Template *corev1.Pod
}

// fate is how a pod's delete is timed.
type fate int

const (
	// afterCreate pods go a fixed delay after their create.
	afterCreate fate = iota
	// aimed pods go at a moment that scales with how long pods now take to start.
	aimed
	kept
)

type plan struct {
	kind  *PreparedScenario
	fate  fate
	delay time.Duration
	// aim places an aimed delete in its span, from 0 to 1.
	aim float64
}

// planner deals out scenarios and fates. It deals by credit, not by lot, so that a short run
// has the same shares as a long one.
type planner struct {
	random *rand.Rand
	kinds  []PreparedScenario
	turn   []float64
	// keep is each kind's credit towards its next kept pod, once it has been dealt.
	keep        map[int]float64
	deleteAfter *scenario.Range
	keepAll     bool
}

func newPlanner(c *Config) *planner {
	p := &planner{
		random: rand.New(rand.NewPCG(uint64(c.Seed), uint64(c.Stream))), //nolint:gosec // Runs must repeat by seed.
		kinds:  c.Scenarios, deleteAfter: c.DeleteAfter, keepAll: c.KeepAll, keep: map[int]float64{},
	}
	for _, kind := range c.Scenarios {
		p.turn = append(p.turn, p.random.Float64()*kind.Weight)
	}
	return p
}

func (p *planner) next() plan {
	total := 0.0
	for i := range p.kinds {
		p.turn[i] += p.kinds[i].Weight
		total += p.kinds[i].Weight
	}
	i := slices.Index(p.turn, slices.Max(p.turn))
	p.turn[i] -= total
	return p.fateOf(i)
}

func (p *planner) fateOf(i int) plan {
	kind := &p.kinds[i]
	if p.keepAll {
		return plan{kind: kind, fate: kept}
	}
	after := p.deleteAfter
	if after == nil {
		after = kind.Delete.After
	}
	if after != nil {
		return plan{kind: kind, delay: after.Min + time.Duration(p.random.Float64()*float64(after.Max-after.Min))}
	}
	if _, dealt := p.keep[i]; !dealt {
		// The first pod is kept, so that even a short run times a start. Steps of the golden ratio
		// then spread the kinds' turns evenly.
		p.keep[i] = 1 - math.Mod(0.01+float64(len(p.keep))*(math.Phi-1), 1)
	}
	if p.keep[i] += max(kind.Delete.Keep, keptShare); p.keep[i] >= 1 {
		p.keep[i]--
		return plan{kind: kind, fate: kept}
	}
	if p.random.Float64() < instantShare/(1-keptShare) {
		return plan{kind: kind}
	}
	return plan{kind: kind, fate: aimed, aim: p.random.Float64()}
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
