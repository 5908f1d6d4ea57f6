// Package run is what surrounds the engine in each command: the preflight, the result files, the
// live view and the clean-up.
package run

import (
	"context"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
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
	QPS      float64
	Duration time.Duration
	// Rounds is the pods of each scenario in a check.
	Count, Rounds, Workers, MaxInFlight int
	Seed                                int64
	DeleteAfter                         *scenario.Range
	Keep                                *float64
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

	FailFast, NodeChecks bool
}

// Output is where a run's results go.
type Output struct {
	Terminal                 *report.Terminal
	Dir, Record, MetricsAddr string
	Window                   time.Duration
	// Version is podchurn's own, Command repeats the run, and CleanupCommand removes what it leaves.
	Version, Command, CleanupCommand string
}
