package model

// Plan is all that is decided about a pod before it is created. It is recorded with the create,
// and sending it again makes the same pod and times its delete in the same way.
type Plan struct {
	Scenario string `json:"scenario"`
	// Variant tells apart the forms of a scenario in one run, which is the RuntimeClass of --versus. It is empty for the class under test.
	Variant string     `json:"variant,omitempty"`
	Delete  DeletePlan `json:"delete"`
	Chaos   FaultPlan  `json:"chaos,omitzero"`
	// Wave counts from 1, and is zero for a pod of the stream.
	Wave int `json:"wave,omitempty"`
	// Background pods are there before the churn and after it. They time no start or teardown, and are no part of its rate.
	Background bool `json:"background,omitempty"`
	// Control pods have a known outcome, and go beside a template's. They are judged, and are in no latency or count of the load.
	Control bool `json:"control,omitempty"`
}

// DeletePlan times a pod's delete from a point in its life.
type DeletePlan struct {
	After DeleteTrigger `json:"after"`
	Delay Duration      `json:"delay,omitempty"`
	// Aim adds this many times the recent median time from binding to start.
	Aim float64 `json:"aim,omitempty"`
}

// DeleteTrigger is the point that a delete is timed from.
type DeleteTrigger string

// The triggers. A pod that settles before its trigger, or without meeting its expectations, is deleted at once.
const (
	AfterCreate  DeleteTrigger = "create"
	AfterBinding DeleteTrigger = "binding"
	// AfterAccept is the first status of the containers, which the kubelet sends before it creates the sandbox.
	AfterAccept DeleteTrigger = "accept"
	// AfterSandbox is the first Pulled Event, which the kubelet sends once the sandbox is up.
	AfterSandbox DeleteTrigger = "sandbox"
	// AfterRun is the first container to start, and AfterStart the last.
	AfterRun   DeleteTrigger = "run"
	AfterStart DeleteTrigger = "start"
	AfterReady DeleteTrigger = "ready"
	// AfterExit is the first container to end.
	AfterExit    DeleteTrigger = "exit"
	AfterSettled DeleteTrigger = "settled"
	AfterStop    DeleteTrigger = "stop"
)

// DeleteTriggers lists those that a scenario can name, in their usual order.
var DeleteTriggers = []DeleteTrigger{
	AfterCreate, AfterBinding, AfterAccept, AfterSandbox, AfterRun, AfterExit, AfterStart, AfterReady, AfterSettled,
}

// TriggerAt has the trigger that each milestone is.
var TriggerAt = map[Milestone]DeleteTrigger{
	Created:   AfterCreate,
	Bound:     AfterBinding,
	Accepted:  AfterAccept,
	SandboxUp: AfterSandbox,
	Ran:       AfterRun,
	Exited:    AfterExit,
	Started:   AfterStart,
	Ready:     AfterReady,
	Settled:   AfterSettled,
}

// IsKept reports whether the pod is left alone until its expectations are decided.
func (d DeletePlan) IsKept() bool { return d.After == AfterSettled || d.After == AfterStop }
