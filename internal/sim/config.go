package sim

import (
	"time"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

// Fault is a misbehaviour that is injected into the simulated runtime.
type Fault string

// The faults.
const (
	// ExitCode9 reports a killed container's bare signal number, as Kata did.
	ExitCode9    Fault = "exit-code-9"
	FalseSuccess Fault = "false-success"
	NeverStarts  Fault = "never-starts"
	NeverStops   Fault = "never-stops"
)

// Faults lists the faults.
var Faults = []Fault{ExitCode9, FalseSuccess, NeverStarts, NeverStops}

// Config describes a simulated cluster. Its zero value is one healthy node.
type Config struct {
	Nodes, PodsPerNode int
	Seed               int64
	// Boot is the usual time that a sandbox takes, and Noise the sigma of its logarithm.
	Boot  time.Duration
	Noise float64
	// Pace makes each node start one sandbox at a time, at this interval.
	Pace time.Duration
	// Busy, if set, says at which ages of the cluster other work slows the nodes to half that pace.
	Busy func(time.Duration) bool
	// Poll is the PLEG's relist period: a start is reported only at the next relist.
	Poll time.Duration
	// Aging is what each hour adds to a boot.
	Aging time.Duration
	// BootsStopAfter, if set, is when sandboxes stop booting. The kubelet's call for each times out after GiveUp.
	BootsStopAfter, GiveUp time.Duration
	// Events makes the kubelets send the Pulled and Started Events, each EventDelay late.
	Events     bool
	EventDelay time.Duration
	// VM, if set, is that of a pod with no limits, of the class under test. Those of --versus have half of its memory.
	VM room.VM
	// Fault affects about one pod in FaultEvery, of the class under test.
	Fault      Fault
	FaultEvery int
	FaultNeeds Needs
	Bugs       []Bug
}

// Needs is the conditions under which the fault affects a pod. Each field is optional.
type Needs struct {
	Scenario, Node string
	DeletedAt      model.Stage
	// Neighbours is how many other pods its node has, and Age how old the cluster is.
	Neighbours int
	Age        time.Duration
}

// SizedFor returns a healthy cluster with ample room for pods that are created at qps, each with that lifetime.
func SizedFor(qps float64, life time.Duration) Config {
	const maxNodes, slack = 16, 15 * time.Second
	nodes := min(1+int(qps/10), maxNodes)
	// No pool of real kubelets could send the Events of a higher rate.
	const maxQPSWithEvents = 1000
	pods := int(1.5 * qps * (life + slack).Seconds())
	return Config{Nodes: nodes, PodsPerNode: max(110, pods/nodes), Events: qps <= maxQPSWithEvents}
}
