package model

import "time"

// Fault is something that podchurn does to a pod on purpose.
type Fault string

// The faults.
const (
	KillVM        Fault = "kill-vm"
	KillShim      Fault = "kill-shim"
	KillVirtiofsd Fault = "kill-virtiofsd"
	// FreezeVM sends SIGSTOP where the others send SIGKILL.
	FreezeVM Fault = "freeze-vm"
)

// FaultTargets says what each fault signals.
var FaultTargets = map[Fault]ResourceKind{KillVM: Hypervisor, KillShim: Shim, KillVirtiofsd: Virtiofsd, FreezeVM: Hypervisor}

// Signal is the name of the signal that the fault sends, without SIG.
func (f Fault) Signal() string {
	if f == FreezeVM {
		return "STOP"
	}
	return "KILL"
}

// FaultStage is the part of a pod's life that a fault is aimed at.
type FaultStage string

// The stages, which begin at the binding, the start and the delete.
const (
	WhileStarting FaultStage = "starting"
	WhileRunning  FaultStage = "running"
	WhileStopping FaultStage = "stopping"
)

// FaultStages lists the stages in order.
var FaultStages = []FaultStage{WhileStarting, WhileRunning, WhileStopping}

// NeedsRunningPod reports whether a pod that ends by itself may be over before this stage.
func (s FaultStage) NeedsRunningPod() bool { return s == WhileRunning || s == WhileStopping }

// FaultPlan times a fault from the beginning of a stage, as a DeletePlan times a delete.
type FaultPlan struct {
	Fault Fault      `json:"fault"`
	While FaultStage `json:"while"`
	Delay Duration   `json:"delay,omitempty"`
	Aim   float64    `json:"aim,omitempty"`
}

// Injection is the outcome of one try at a fault. It is zero where there was nothing to kill.
type Injection struct {
	// Killed has the processes that got the signal, whichever that was.
	Killed []Resource `json:"killed,omitempty"`
	// Containers has the ids of those that the sandbox had just before.
	Containers []string `json:"containers,omitempty"`
	// NodeTime is when, on the node's clock and in whole seconds like a status's times.
	NodeTime time.Time `json:"nodeTime,omitzero"`
	// Error says why it was not done. With Unknown, it says why the answer to the kill never came.
	Error   string `json:"error,omitempty"`
	Unknown bool   `json:"unknown,omitempty"`
}
