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
	// RunawayGrowth is growth that is not worth waiting out.
	RunawayGrowth = 0.1
	minSamples    = 5
	// The kubelet looks at its containers a little less than once a second. Pods that come at
	// about that beat each just miss it by more, so their times climb by up to a poll with no queue.
	kubeletPoll = 1.1
)

// trend is how many seconds a pod's time grows by in each second, and over all the samples. It is
// zero unless it stands out from the scatter by three standard errors.
func trend(samples []*Sample, of func(*Sample) float64) (slope, rise float64) {
	var at, took []float64
	for _, s := range samples {
		if of(s) > 0 {
			at, took = append(at, s.At), append(took, of(s))
		}
	}
	if len(at) < minSamples {
		return 0, 0
	}
	_, slope = stat.LinearRegression(at, took, nil, false)
	r := stat.Correlation(at, took, nil)
	if isClear := r*math.Sqrt(float64(len(at)-2)) > 3*math.Sqrt(max(1-r*r, 0)); !isClear {
		return 0, 0
	}
	return slope, slope * (slices.Max(at) - slices.Min(at))
}

// Growth is the slope of a trend that the kubelet's polling cannot explain, or else zero.
func Growth(samples []*Sample, of func(*Sample) float64) float64 {
	if slope, rise := trend(samples, of); rise > kubeletPoll {
		return slope
	}
	return 0
}

// TimeToTell is how long a sustained trial would have to be measured to tell whether its climb is
// a queue or the kubelet's polling. It is zero where there was no climb.
func (t *Trial) TimeToTell() time.Duration {
	starts, _ := trend(t.settled(), StartOf)
	lives, _ := trend(t.settled(), lifeOf)
	slope := max(starts, lives)
	if slope <= growthLimit || t.Closed {
		return 0
	}
	return model.Seconds(1.5 * kubeletPoll / slope)
}
