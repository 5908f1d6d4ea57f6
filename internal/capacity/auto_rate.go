package capacity

import (
	"cmp"
	"math"
	"time"

	"podchurn/internal/model"
)

// This file is the search behind --qps auto. It keeps a number of pods in flight, which cannot build a backlog, and
// doubles that number for as long as more pods get through.

const (
	// A step has measured enough after stepPods removals and minStepTime, or after slowStepTime.
	stepPods     = 20
	minStepTime  = 10 * time.Second
	slowStepTime = time.Minute
	// minGain is how much twice the pods in flight must add for the search to go on.
	minGain = 1.4
	// autoShare of the best throughput is chosen. Nearer to the limit, starts queue and their latency wanders.
	autoShare = 0.5
	// autoBudget ends a search of pods that live long, with the step that is under way.
	autoBudget = 10 * time.Minute
	// The search creates at most maxAutoQPSPerNode pods a second for each node, and maxAutoQPS in all.
	maxAutoQPSPerNode, maxAutoQPS = 20, 400
)

// AutoRate is one search. Its methods belong to the run's loop.
type AutoRate struct {
	Steps []model.RateStep
	// MaxQPS paces the creates.
	MaxQPS float64
	// IsCutShort says that more pods might have got through.
	IsCutShort bool

	// began is when the first pod was gone, which leaves out the start of any background pods.
	began                 time.Time
	inFlight, maxInFlight int
	// removed counts the pods since inFlight last changed. The first inFlight of them are the warm-up, which ends at since.
	removed int
	since   time.Time
	isDone  bool
}

// NewAutoRate begins a search on that many nodes.
func NewAutoRate(nodes, maxInFlight int) *AutoRate {
	const fewest, nodesPerPod = 2, 4
	return &AutoRate{
		MaxQPS:      float64(min(maxAutoQPSPerNode*max(nodes, 1), maxAutoQPS)),
		inFlight:    min(max(fewest, nodes/nodesPerPod), maxInFlight),
		maxInFlight: maxInFlight,
	}
}

// InFlight is how many pods the current step keeps in flight.
func (a *AutoRate) InFlight() int { return a.inFlight }

// IsDone reports whether a rate can be chosen.
func (a *AutoRate) IsDone() bool { return a.isDone }

// Removed counts a pod that is gone. It returns the step that this ends, or nil.
func (a *AutoRate) Removed(now time.Time) *model.RateStep {
	a.began = cmp.Or(a.began, now)
	a.removed++
	// Pods that start together also end together, so only whole turns of them are timed.
	if a.isDone || a.removed%a.inFlight != 0 {
		return nil
	}
	measured := a.removed - a.inFlight
	if measured == 0 {
		a.since = now
		return nil
	}
	took := now.Sub(a.since)
	if took < minStepTime || measured < stepPods && took < slowStepTime {
		return nil
	}
	step := model.RateStep{InFlight: a.inFlight, PodsPerSecond: float64(measured) / took.Seconds()}
	hasStoppedGaining := len(a.Steps) > 0 && step.PodsPerSecond < minGain*a.Best().PodsPerSecond
	a.Steps = append(a.Steps, step)
	a.IsCutShort = !hasStoppedGaining && now.Sub(a.began) >= autoBudget
	a.isDone = hasStoppedGaining || a.IsCutShort || a.inFlight == a.maxInFlight
	if !a.isDone {
		a.inFlight = min(2*a.inFlight, a.maxInFlight)
		a.removed = 0
	}
	return &step
}

// Best is the step with the highest throughput.
func (a *AutoRate) Best() (best model.RateStep) {
	for _, step := range a.Steps {
		if step.PodsPerSecond > best.PodsPerSecond {
			best = step
		}
	}
	return best
}

// QPS is the chosen rate, to two digits.
func (a *AutoRate) QPS() float64 {
	qps := autoShare * a.Best().PodsPerSecond
	scale := math.Pow(10, 1-math.Floor(math.Log10(qps)))
	return math.Round(qps*scale) / scale
}
