// Package run is what surrounds the engine in each command: the preflight, the result files, the
// live view and the clean-up.
package run

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

// Cluster is a real cluster or a simulated one.
type Cluster interface {
	Preflight(context.Context, cluster.Plan) (*cluster.PreflightResult, error)
}

// Stops are the two ways to end a run from outside.
type Stops struct {
	// Interrupt ends the load. The run then writes its results, cleans up, and writes them again.
	Interrupt context.Context
	// Abort also gives up waiting for the clean-up.
	Abort context.Context
}

// Config describes a run.
type Config struct {
	Kind model.RunKind
	Plan cluster.Plan
	Load LoadFlags
	Judging
	Output

	NoCanary, Simulated bool
	// Notes are shown before the first pod.
	Notes []string
}

// LoadFlags are this process's share of the load. Zero means that a flag was not given.
type LoadFlags struct {
	// QPS is the steady rate, and zero if there are only waves. Shape repeats it, unless Shape is zero.
	QPS      float64
	Shape    model.Shape
	Duration time.Duration
	// AutoRate is set by --qps auto. QPS is then zero until a rate has been chosen.
	AutoRate *model.AutoRate
	// Rounds is the number of pods of each scenario in a check.
	Count, Rounds, Workers, MaxInFlight int
	Seed                                int64
	DeleteAfter                         *scenario.Range
	Keep                                *float64
	BackgroundLoad                      model.BackgroundLoad
}

// pacer is the schedule of a churn.
func (f *LoadFlags) pacer(random *rand.Rand) workload.Pacer {
	return workload.Shaped(cmp.Or(f.Shape, model.Shape{QPS: f.QPS}), f.Duration, random)
}

// plannedPods counts a churn's pods, without the background pods. It is math.MaxInt for an unbounded load.
func (f *LoadFlags) plannedPods() int {
	pods := cmp.Or(f.Count, math.MaxInt)
	if f.AutoRate != nil {
		return math.MaxInt
	}
	if f.Duration > 0 {
		rate := f.pacer(rand.New(rand.NewPCG(0, 0))).Rate() //nolint:gosec // The rate does not depend on the seed.
		const roundingError = 1e-6
		return min(pods, int(math.Ceil(rate*f.Duration.Seconds()-roundingError)))
	}
	isSingleWave := f.Shape.Burst > 0 && f.Shape.BurstEvery == 0
	if isSingleWave && f.QPS == 0 {
		return min(pods, f.Shape.Burst)
	}
	return pods
}

// Judging has the settings that decide a run's verdict.
type Judging struct {
	DeleteTimeout time.Duration
	// OutageLimit is how long the API server may be unreachable, or reject every create.
	OutageLimit time.Duration
	DriftAfter  time.Duration
	// ExpectClass is empty for the class that the pods are sent with.
	ExpectClass string
	Thresholds  []stats.Threshold
	Allow       map[string]float64
	Known       []model.KnownIssue
	MinRate     float64

	FailFast, NodeChecks, IgnorePressure, AllowHostKernel bool
}

// Output is where a run's results go.
type Output struct {
	Terminal                 *report.Terminal
	Dir, Record, MetricsAddr string
	Window                   time.Duration
	// Version is podchurn's own, Command repeats the run, and CleanupCommand removes what it leaves.
	Version, Command, CleanupCommand string
}
