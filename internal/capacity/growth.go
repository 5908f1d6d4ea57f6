package capacity

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"podchurn/internal/model"
)

const (
	// A queue that is fed 2% too fast makes each second's pods wait 0.02 s longer.
	growthLimit = 0.02
	// runawayGrowth is enough to abandon a step.
	runawayGrowth = 0.1
	minSamples    = 5
	// The kubelet's PLEG relists a little less than once a second. Pods that arrive at about that period
	// alias with it, so their latency rises by up to one period with no queue.
	relistPeriod = 1.1
)

// fitSlope returns by how many seconds a latency grows per second, and over all the samples.
// Both are zero unless the slope exceeds three standard errors.
func fitSlope(samples []*sample, latency func(*sample) float64) (slope, rise float64) {
	var at, took []float64
	for _, s := range samples {
		if latency(s) > 0 {
			at = append(at, s.At)
			took = append(took, latency(s))
		}
	}
	if len(at) < minSamples {
		return 0, 0
	}
	_, slope = stat.LinearRegression(at, took, nil, false)
	r := stat.Correlation(at, took, nil)
	isSignificant := r*math.Sqrt(float64(len(at)-2)) > 3*math.Sqrt(max(1-r*r, 0))
	if !isSignificant {
		return 0, 0
	}
	return slope, slope * (slices.Max(at) - slices.Min(at))
}

// usualRise is what latency can climb by with no backlog. Slow boots vary by more than the relist period.
func (m *measurement) usualRise() float64 { return max(relistPeriod, m.IdleStart/2) }

// backlogGrowth is a slope that a usual rise cannot explain, or else zero.
func (m *measurement) backlogGrowth(samples []*sample, of func(*sample) float64) float64 {
	if slope, rise := fitSlope(samples, of); rise > m.usualRise() {
		return slope
	}
	return 0
}

// conclusiveLength is how long a sustained step must run to tell a queue from a usual rise.
// It is zero if latency did not rise.
func (m *measurement) conclusiveLength() time.Duration {
	starts, _ := fitSlope(m.afterWarmUp(), startTime)
	lives, _ := fitSlope(m.afterWarmUp(), lifetime)
	slope := max(starts, lives)
	if slope <= growthLimit || m.Sequential {
		return 0
	}
	return model.Seconds(1.5 * m.usualRise() / slope)
}
