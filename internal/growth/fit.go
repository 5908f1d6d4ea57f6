package growth

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"podchurn/internal/model"
)

const (
	// MinSamples gives each block two samples after the warm-up.
	MinSamples  = 30
	warmUpShare = 0.2
	blocks      = 12
	// falseAlarmRate is the chance that noise alone passes the test in any series of a run.
	falseAlarmRate = 0.005
	// A series levels off if its last third is less steep than lateShare of its first third, or its last two steps than
	// endShare of the whole.
	lateShare = 0.7
	endShare  = 0.4
	// minRiseShare is the share of its level by which a gauge must rise.
	minRiseShare = 0.25
)

// MinRise is how much of each gauge must be gained, too. Pools of threads and buffers move by less.
var MinRise = map[model.Gauge]float64{model.Descriptors: 20, model.Threads: 16, model.Memory: 32 << 20, model.Mounts: 10}

// Fit describes a series after its warm-up.
type Fit struct {
	// First and Last are the floors of its first block and of its last.
	First, Last model.GaugePoint
	// Slope is per second, and Low and High are its 95% bounds.
	Slope, Low, High float64

	standardError float64
	levelsOff     bool
}

var stepDistribution = distuv.StudentsT{Sigma: 1, Nu: blocks - 2}

// Fit returns false for a series that is too short.
func (s *Series) Fit() (Fit, bool) {
	points := s.points
	if len(points) < MinSamples {
		return Fit{}, false
	}
	points = points[int(warmUpShare*float64(len(points))):]
	floors := make([]model.GaugePoint, blocks)
	for i := range floors {
		floors[i] = lowest(points[i*len(points)/blocks : (i+1)*len(points)/blocks]...)
	}
	f := Fit{First: floors[0], Last: floors[blocks-1], Slope: slope(floors)}

	// Memory wanders, so the floors are not independent. The steps from each to the next nearly are.
	squares := 0.0
	for i := 1; i < blocks; i++ {
		residual := floors[i].Value - floors[i-1].Value - f.Slope*(floors[i].Seconds-floors[i-1].Seconds)
		squares += residual * residual
	}
	f.standardError = math.Sqrt(squares/(blocks-2)*(blocks-1)) / max(f.Last.Seconds-f.First.Seconds, 1)
	margin := stepDistribution.Quantile(0.975) * f.standardError
	f.Low = f.Slope - margin
	f.High = f.Slope + margin

	const third = blocks/3 + 1
	// The late slope must hold up by its own standard error, or noise would let a cache that fills pass for a leak.
	late := slope(floors[blocks-third:]) - f.standardError*math.Sqrt((blocks-1.0)/(third-1))
	f.levelsOff = late < lateShare*slope(floors[:third]) || slope(floors[blocks-3:]) < endShare*f.Slope
	return f, true
}

// Grows reports whether the gauge rose beyond noise, by enough to matter, and does not level off. tested counts the
// series of the run, each of which is a chance for noise (Bonferroni).
func (f *Fit) Grows(gauge model.Gauge, tested int) bool {
	isLarge := f.Last.Value-f.First.Value >= max(MinRise[gauge], minRiseShare*f.First.Value)
	return isLarge && !f.levelsOff && f.Slope > stepDistribution.Quantile(1-falseAlarmRate/float64(tested))*f.standardError
}
