package capacity

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// waveEstimate is the largest wave that the nodes of a type have Ready by a deadline.
type waveEstimate struct {
	// pods is zero where it is unknown. upTo is the top of a range, if it is one.
	pods, upTo float64
	// slack is the share of the deadline that the wave left unused.
	slack   float64
	atLeast bool
	source  string
	// gap is set if no measured wave came near the deadline.
	gap string
}

func (s *typeSizer) estimateWave() waveEstimate {
	wave := s.nodeType.Wave
	switch {
	case wave == nil:
		s.addGap("no wave was measured; run size with --target-burst on the cluster")
		return waveEstimate{}
	case wave.ReadyWithin != model.Duration(s.demand.ReadyWithin()):
		return s.interpolateWave()
	case wave.Pods == nil:
		return waveEstimate{}
	case wave.AtLeast:
		return s.waveLowerBound(*wave.Pods, s.waveTimes()[*wave.Pods])
	}
	return waveEstimate{pods: float64(*wave.Pods), upTo: float64(wave.UpToPods), source: "measured"}
}

// waveLowerBound is the estimate from a wave that was in time, where no larger one was too slow.
func (s *typeSizer) waveLowerBound(pods int, tookMs float64) waveEstimate {
	wave, d := s.nodeType.Wave, &s.demand
	took := fmt.Sprintf("a wave of %d took %ss", pods, result.Number(tookMs/1000))
	slack := max(1-tookMs/1000/d.ReadyWithinSeconds, 0)
	estimate := waveEstimate{pods: float64(pods), atLeast: true, slack: slack, source: "at least: " + took}
	// What stopped the search would stop one for this target too, unless that has more time, more pods or far smaller pods.
	const farMore = 1.5
	fits, _ := podsPerNode(d)
	fits -= s.capacity.Background / max(len(s.nodeType.Nodes), 1)
	fitsFarMore := wave.LimitedBy == result.LimitRoom && float64(fits) > farMore*ptr.Deref(wave.PerNode, 0)
	if !wave.AtLeast || wave.LimitedBy == result.LimitTarget || fitsFarMore {
		estimate.gap = "the largest wave that was timed says nothing of larger ones: " + took
	}
	return estimate
}

// waveTimes has the slowest try of each size, in milliseconds. It is infinite for a wave that was never Ready, or had a violation.
func (s *typeSizer) waveTimes() map[int]float64 {
	tookMs := map[int]float64{}
	for _, step := range s.capacity.Steps {
		if step.NodeType != s.nodeType.Name || step.Burst <= 0 {
			continue
		}
		readyMs := step.ReadyMs
		if readyMs == 0 || step.LimitedBy == result.LimitViolation {
			readyMs = math.Inf(1)
		}
		tookMs[step.Burst] = max(tookMs[step.Burst], readyMs)
	}
	return tookMs
}

// interpolateWave answers for another deadline than the one that was measured.
func (s *typeSizer) interpolateWave() waveEstimate {
	tookMs := s.waveTimes()
	limitMs := 1000 * s.demand.ReadyWithinSeconds
	sizes := slices.Sorted(maps.Keys(tookMs))
	inTime := slices.IndexFunc(sizes, func(size int) bool { return tookMs[size] > limitMs })
	if inTime < 0 {
		inTime = len(sizes)
	}
	if inTime == 0 {
		s.addGap("no wave was ready within %s; run size with this target on the cluster", model.Duration(s.demand.ReadyWithin()))
		return waveEstimate{}
	}
	low := sizes[inTime-1]
	if inTime == len(sizes) || math.IsInf(tookMs[sizes[inTime]], 1) {
		return s.waveLowerBound(low, tookMs[low])
	}
	high := sizes[inTime]
	share := (limitMs - tookMs[low]) / (tookMs[high] - tookMs[low])
	source := fmt.Sprintf("interpolated: a wave of %d took %ss, and one of %d took %ss",
		low, result.Number(tookMs[low]/1000), high, result.Number(tookMs[high]/1000))
	return waveEstimate{pods: math.Floor(float64(low) + share*float64(high-low)), source: source}
}
