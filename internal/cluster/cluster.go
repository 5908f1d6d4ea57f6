// Package cluster is the interface between a run and a cluster. Package session implements it with the
// other packages in this directory, and package sim implements it in memory.
package cluster

import (
	"context"
	"errors"
	"time"

	"podchurn/internal/agent"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/overhead"
	"podchurn/internal/redact"
	"podchurn/internal/scenario"
	"podchurn/internal/watch"
	"podchurn/internal/wear"
	"podchurn/internal/workload"
)

// Plan is what a run needs from a cluster.
type Plan struct {
	RunID string
	Shard *model.Shard
	// Namespace is empty to create one for the run. RuntimeClass is empty to find the cluster's Kata class.
	Namespace, RuntimeClass string
	// Versus names the other RuntimeClasses that run the same mix.
	Versus []string
	Mix    []scenario.Weighted
	// Objects are the ConfigMaps, Secrets, ServiceAccounts and claims in the templates' files.
	Objects      []scenario.Object
	Pods         scenario.Options
	StartTimeout time.Duration
	// LongestWait is how long the run may continue after it has created its last pod.
	LongestWait time.Duration
	// AgentIdle, if set, enables node agents. An agent exits when it has not been called for that long.
	AgentIdle time.Duration
	Chaos     map[model.Fault]float64
	// ChaosStages has the stage of each fault that is aimed at only one.
	ChaosStages map[model.Fault]model.FaultStage
	// Wear is each action's rate, per second.
	Wear map[model.WearAction]float64
	// RestartEvery is by daemon.
	RestartEvery map[string]model.Duration
	// Progress reports what a preflight pod is waiting for. Several goroutines may call it.
	Progress func(string)
	// Redactor filters the cluster's messages about users' pods and objects, before they go into an error or a note.
	Redactor *redact.Redactor
	// DryRun creates nothing, not even a namespace.
	DryRun bool
}

// Session is what a run can do on a cluster that has passed its preflight.
type Session interface {
	workload.API
	wear.API
	overhead.API
	leak.Proxy
	// Canary runs the canary and the other preflight pods, and updates the PreflightResult.
	Canary(context.Context) error
	// Prepare builds the pod of a scenario that the preflight has not seen. It must need nothing that the mix does not.
	Prepare(s *scenario.Scenario, variant string) workload.PreparedScenario
	StartAgents(context.Context) (agent.Fleet, error)
	Sources() watch.Sources
	KeepAlive(context.Context)
	Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error)
}

// VersusError is returned by Session.Canary when the canary of a --versus class fails.
type VersusError struct {
	Class string
	Err   error
}

func (e *VersusError) Error() string { return e.Err.Error() }
func (e *VersusError) Unwrap() error { return e.Err }

// IsVersusError reports whether err says that the canary of that --versus class failed.
func IsVersusError(err error, class string) bool {
	versus, ok := errors.AsType[*VersusError](err)
	return ok && versus.Class == class
}
