package stats

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestBoundsOfADifferenceHoldTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	sampled := func(n int, median time.Duration) Latency {
		tally := NewTally(time.Time{}, nil, 0, 0)
		for range n {
			tally.Measured(model.StartLatency, &model.PodState{}, time.Duration(float64(median)*math.Exp(0.5*random.NormFloat64())))
		}
		return tally.Snapshot()().Latency[model.StartLatency]
	}
	if _, ok := MedianDifference(sampled(5, time.Second), sampled(50, time.Second)); ok {
		t.Error("five samples gave bounds")
	}
	for _, n := range []int{6, 60} {
		const tries = 200
		missed, width := 0, 0.0
		for range tries {
			d, ok := MedianDifference(sampled(n, 4*time.Second), sampled(n, time.Second))
			if width += (d.HighMs - d.LowMs) / tries; !ok || d.LowMs > 3000 || d.HighMs < 3000 {
				missed++
			}
		}
		if missed > 16 || width > 16_000/math.Sqrt(float64(n)) {
			t.Errorf("with %d samples, %d of %d intervals missed, and they were %.0f ms wide", n, missed, tries, width)
		}
	}
}
