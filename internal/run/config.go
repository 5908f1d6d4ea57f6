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

// LoadFlags are this process's share of the load. Zero is a flag that was not given.
type LoadFlags struct {
	// QPS is the stream's, and zero for waves alone. Shape has it too, unless it is zero itself.
	QPS      float64
	Shape    model.Shape
	Duration time.Duration
	// Rounds is the pods of each scenario in a check.
	Count, Rounds, Workers, MaxInFlight int
	Seed                                int64
	DeleteAfter                         *scenario.Range
	Keep                                *float64
}

// pacer is the schedule of a churn.
func (f *LoadFlags) pacer(random *rand.Rand) workload.Pacer {
	return workload.Shaped(cmp.Or(f.Shape, model.Shape{QPS: f.QPS}), f.Duration, random)
}

// plannedPods is the size of a churn but for its background, or math.MaxInt where it has none.
func (f *LoadFlags) plannedPods() int {
	pods := cmp.Or(f.Count, math.MaxInt)
	if f.Duration > 0 {
		return min(pods, int(math.Ceil(f.pacer(rand.New(rand.NewPCG(0, 0))).Rate()*f.Duration.Seconds()-1e-6))) //nolint:gosec // The rate does not depend on it.
	} else if f.QPS == 0 && f.Shape.Burst > 0 && f.Shape.BurstEvery == 0 {
		return min(pods, f.Shape.Burst)
	}
	return pods
}

// Judging is what a run is held to.
type Judging struct {
	DeleteTimeout time.Duration
	// OutageLimit is how long the API server may be lost, or refuse every create.
	OutageLimit time.Duration
	DriftAfter  time.Duration
	// ExpectClass is empty for the class that the pods are sent with.
	ExpectClass string
	Thresholds  []stats.Threshold
	Allow       map[string]float64
	MinRate     float64

	FailFast, NodeChecks, IgnorePressure bool
}

// Output is where a run's results go.
type Output struct {
	Terminal                 *report.Terminal
	Dir, Record, MetricsAddr string
	Window                   time.Duration
	// Version is podchurn's own, Command repeats the run, and CleanupCommand removes what it leaves.
	Version, Command, CleanupCommand string
}
