package result

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Shape is a pod's CPU and memory limits.
type Shape struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
}

// String is the form that --shape takes.
func (s Shape) String() string {
	return fmt.Sprintf("%gx%s", float64(s.MilliCPU)/1000, resource.NewQuantity(s.Memory, resource.BinarySI))
}

// Overhead is what size --overhead measured on one node.
type Overhead struct {
	Node string `json:"node"`
	// Hypervisor and MemorySetting are empty where no state of Kata's was read. The shim adds that setting to a limit.
	Hypervisor    string          `json:"hypervisor,omitempty"`
	MemorySetting string          `json:"memorySetting,omitempty"`
	Shapes        []ShapeOverhead `json:"shapes"`
	// Advice is nil if no shape gave a reading.
	Advice *OverheadAdvice `json:"advice,omitempty"`
}

// FillOutcome is what became of a pod that filled its memory limit.
type FillOutcome string

// The outcomes.
const (
	Lived         FillOutcome = "lived"
	KilledByGuest FillOutcome = "killed-by-guest"
	KilledByHost  FillOutcome = "killed-by-host"
	// KilledByUnknown is a death with no evidence of its cause.
	KilledByUnknown FillOutcome = "killed"
	// FillStopped is podchurn's own stop, to spare the node. FillFailed says nothing of the overhead.
	FillStopped FillOutcome = "stopped"
	FillFailed  FillOutcome = "failed"
)

// IsKill reports whether the pod could not use its limit.
func (o FillOutcome) IsKill() bool {
	return o == KilledByGuest || o == KilledByHost || o == KilledByUnknown
}

// ShapeOverhead is one pod's measurement. Memory is in bytes, and CPU in cores.
type ShapeOverhead struct {
	Shape   Shape       `json:"shape"`
	Outcome FillOutcome `json:"outcome"`
	Reason  string      `json:"reason,omitempty"`
	// VMMemory and VMCPUs are zero outside a VM. Filled is the most that the container was seen to hold.
	VMMemory int64 `json:"vmMemoryBytes"`
	VMCPUs   int   `json:"vmCpus"`
	Filled   int64 `json:"filledBytes"`
	// OfflineMemory is the part of the VM that the guest did not bring online.
	OfflineMemory int64 `json:"offlineMemoryBytes,omitempty"`
	// GuestMemory is the VM's size, less what a container can get of it. HostMemory is what the sandbox takes
	// beside the VM's memory. Each is the peak.
	GuestMemory int64 `json:"guestMemoryBytes"`
	HostMemory  int64 `json:"hostMemoryBytes"`
	// IdleCPU is the whole sandbox's. BusyCPU is what it takes beyond the container's limit, and GuestCPU the guest's
	// part of that. They are nil if they could not be measured.
	IdleCPU  *float64 `json:"idleCpu"`
	BusyCPU  *float64 `json:"busyCpu"`
	GuestCPU *float64 `json:"guestCpu"`
}

// OverheadAdvice has the settings under which every shape can use its limit. Memory is in bytes.
type OverheadAdvice struct {
	// PodFixed is the RuntimeClass's overhead.
	PodFixed Shape `json:"podFixed"`
	// Guest is what the shim is to add to a pod's limits. It is zero outside a VM, and its CPU where that was not measured.
	Guest Shape `json:"guest"`
	// LeastGuestMemory is below Guest's where the shim now adds more than the guest needs.
	LeastGuestMemory int64 `json:"leastGuestMemoryBytes"`
}

// CombinedOverhead has advice that does for all node types, since one RuntimeClass serves them. It is nil if none has any.
func (c *Capacity) CombinedOverhead() (combined *Overhead) {
	larger := func(a, b Shape) Shape {
		return Shape{MilliCPU: max(a.MilliCPU, b.MilliCPU), Memory: max(a.Memory, b.Memory)}
	}
	var hostMemory int64
	for i := range c.NodeTypes {
		o := c.NodeTypes[i].Overhead
		if o == nil || o.Advice == nil {
			continue
		}
		if combined == nil {
			combined = new(*o)
			combined.Advice = &OverheadAdvice{}
		}
		advice, more := combined.Advice, o.Advice
		hostMemory = max(hostMemory, more.PodFixed.Memory-more.Guest.Memory)
		advice.Guest = larger(advice.Guest, more.Guest)
		advice.LeastGuestMemory = max(advice.LeastGuestMemory, more.LeastGuestMemory)
		advice.PodFixed = larger(advice.PodFixed, more.PodFixed)
		advice.PodFixed.Memory = advice.Guest.Memory + hostMemory
	}
	return combined
}
