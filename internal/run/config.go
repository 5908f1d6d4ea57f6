// Package run wires the parts of a run together, and owns its start, its drain and its end.
package run

import (
	"context"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/stats"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

// Cluster is a real cluster or a simulated one. The methods of cluster.Client say what each does.
type Cluster interface {
	workload.API
	leak.Proxy
	Prepare(context.Context, cluster.Plan) (*cluster.PreflightResult, error)
	Canary(context.Context, cluster.Plan, *cluster.PreflightResult) error
	Sources() watch.Sources
	KeepAlive(context.Context)
	Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error)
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
	// Load is this process's share. Where its MaxInFlight is zero, the cluster's room decides.
	Load workload.Config
	Judging
	Output

	NoCanary, Simulated bool
	// Notes are shown before the first pod.
	Notes []string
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
