// Package fault describes what the fault proxy does to a namespace's pods. Tests write it, as
// JSON, to the file of that name in the cluster's faults folder; the file "all" applies to
// every other namespace.
package fault

import (
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// Faults are the faults to inject. The zero value forwards every call unchanged.
type Faults struct {
	// Every makes one pod in that many a victim of the faults marked so. Zero is every pod.
	Every uint32 `json:"every,omitempty"`

	// Handler, where set, spares the pods of every other runtime handler from all faults.
	Handler string `json:"handler,omitempty"`

	// RawSignal reports a victim's 137 and 143 as 9 and 15.
	RawSignal bool `json:"rawSignal,omitempty"`
	// ExitCode replaces every exit code of a victim.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// NeverStart fails a victim's RunPodSandbox, after hanging for a while.
	NeverStart bool `json:"neverStart,omitempty"`
	// HangBoot holds a victim's RunPodSandbox until the kubelet gives up, or the fault is removed.
	HangBoot bool `json:"hangBoot,omitempty"`
	// ShimDies makes a victim's containers end as if their shim had died while it created them.
	ShimDies bool `json:"shimDies,omitempty"`
	// NeverStop refuses a victim's StopPodSandbox.
	NeverStop bool `json:"neverStop,omitempty"`
	// Leak keeps a victim's sandbox listed as running after it was stopped.
	Leak bool `json:"leak,omitempty"`
	// Litter leaves a real process, mount and folder of a victim's sandbox behind, named as Kata names them.
	// Each is noted in LitterFile, and removed when the fault is removed.
	Litter bool `json:"litter,omitempty"`
	// Deaths misreports a victim's container that is killed with no StopContainer call.
	Deaths Lie `json:"deaths,omitempty"`
	// NoGrace turns a victim's SIGTERM into SIGKILL.
	NoGrace bool `json:"noGrace,omitempty"`
	// TermAll sends SIGTERM to a victim's other processes too.
	TermAll bool `json:"termAll,omitempty"`
	// NoStats leaves a victim's containers out of the runtime's stats.
	NoStats bool `json:"noStats,omitempty"`
	// ExecExit replaces the result of a victim's exec probes.
	ExecExit *int32 `json:"execExit,omitempty"`

	// Scenarios gives the pods of some scenarios faults of their own, in place of these.
	Scenarios map[string]Faults `json:"scenarios,omitempty"`

	// FilterLog is a shell filter that a victim's logs are read through.
	FilterLog string `json:"filterLog,omitempty"`
	// WrapExec is a script that runs in place of each exec, and has the command as "$@".
	WrapExec string `json:"wrapExec,omitempty"`
	// ExecHoldsStop delays the stop of a container that has had an exec or a hook.
	ExecHoldsStop model.Duration `json:"execHoldsStop,omitempty"`
	// InSandbox is a script that runs in a new sandbox's network and UTS namespaces.
	InSandbox string `json:"inSandbox,omitempty"`
	// DropMounts leaves out the mounts that have this in their path on the node.
	DropMounts string `json:"dropMounts,omitempty"`
	// CopyVolumes gives each container a copy of its volumes, as Kata does with no shared file system.
	CopyVolumes bool `json:"copyVolumes,omitempty"`
	// Writable makes nothing read-only.
	Writable bool `json:"writable,omitempty"`
	// Shrink gives a container half of its memory, and one CPU.
	Shrink bool `json:"shrink,omitempty"`
	// IgnoreResize reports a resize as done, and changes nothing.
	IgnoreResize bool `json:"ignoreResize,omitempty"`
	// OOMKillsAll stops all containers of a pod when one exits with 137.
	OOMKillsAll bool `json:"oomKillsAll,omitempty"`
	// MaxContainers fails the create of each further container of a pod, as if the shim had died.
	MaxContainers int `json:"maxContainers,omitempty"`

	// DenyExec refuses every exec as Kata's agent policy does, and Pull is how long a pull takes.
	// These two do not spare the canary.
	DenyExec bool           `json:"denyExec,omitempty"`
	Pull     model.Duration `json:"pull,omitempty"`

	// StandIns run beside each sandbox, the canary's too, until it is stopped. The key is the program that one poses as.
	StandIns map[string]Growth `json:"standIns,omitempty"`

	// Boot delays every sandbox, and each one adds BootGrowth to the next.
	Boot       model.Duration `json:"boot,omitempty"`
	BootGrowth model.Duration `json:"bootGrowth,omitempty"`
	// Launch delays every StartContainer.
	Launch model.Duration `json:"launch,omitempty"`
	// Pace starts one sandbox at a time, at this interval.
	Pace model.Duration `json:"pace,omitempty"`
}

// Lie is a way to misreport a death.
type Lie string

// The lies. A hidden death shows once the kubelet stops the container.
const (
	AsSuccess Lie = "success"
	Hidden    Lie = "hidden"
	// NoExit also hides a program's own exit.
	NoExit Lie = "no-exit"
)

// StandIn is the variable that makes the proxy stand in for any program. It holds a Growth as JSON.
const StandIn = "FAULTPROXY_STAND_IN"

// Growth is what a stand-in gains each second.
type Growth struct {
	Descriptors int `json:"descriptors,omitempty"`
	Threads     int `json:"threads,omitempty"`
	MemoryKiB   int `json:"memoryKiB,omitempty"`
}

// LitterFile is in the faults folder, and has a Litter on each line.
const LitterFile = "litter.jsonl"

// Litter is what one sandbox has leaked.
type Litter struct {
	Namespace, Pod, Sandbox string
	UID                     types.UID
	PID                     int
	Program, Mount, Folder  string
}
