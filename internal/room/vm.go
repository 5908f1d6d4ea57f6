package room

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// What VMs take, and the scheduler does not count. Each is an entry of Resources.Other.
const (
	// VMMemory is the node's allocatable memory, of which a pod takes its whole VM.
	VMMemory Bound = "vm-memory"
	// SharedMemory holds the guests' memory under QEMU with virtio-fs. A VM that touches a page beyond it is killed.
	SharedMemory Bound = "/dev/shm"
	HugePages    Bound = "hugepages"
)

// IsOfVMs reports whether the scheduler knows nothing of this bound.
func (b Bound) IsOfVMs() bool { return b == VMMemory || b == SharedMemory || b == HugePages }

// VM is the size of a pod's VM. It is zero for a pod that has none on its node, and where it is not known.
type VM struct {
	Memory int64 `json:"memoryBytes"`
	CPUs   int   `json:"cpus"`
	// MemoryLimit is that of the VM's pod, and zero if it has none.
	MemoryLimit int64 `json:"memoryLimitBytes,omitempty"`
	// Backing is SharedMemory or HugePages, or empty for ordinary memory.
	Backing Bound `json:"backing,omitempty"`
	// HostMemory is what a node agent saw the sandbox take beside the guest's memory.
	HostMemory int64 `json:"hostMemoryBytes,omitempty"`
}

// MemoryLimitOf is the limit by which Kata sizes a pod's VM, or zero.
func MemoryLimitOf(p *corev1.Pod) int64 {
	return Of(resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})).Memory
}

// ForLimit is the VM of a pod with another memory limit. Both shims add a fixed amount to a limit. If vm's own pod had
// no limit it is an upper bound, since runtime-rs adds less than its default_memory.
func (vm VM) ForLimit(limit int64) VM {
	if vm.Memory > 0 {
		vm.Memory = add(vm.Memory-vm.MemoryLimit, limit)
		vm.MemoryLimit = limit
	}
	return vm
}

// A host's share that was not measured is assumed to lie between the overheads that Kata's chart declares for its
// smallest hypervisors and for QEMU.
const leastHostShare, usualHostShare = 128 << 20, 320 << 20

// HostShare is the memory of the sandbox's own processes: what was measured, or what the RuntimeClass's overhead
// leaves beside the guest's share if that is more.
func (vm VM) HostShare(overhead int64) int64 {
	guestShare := vm.Memory - vm.MemoryLimit
	if vm.HostMemory == 0 {
		return max(overhead-guestShare, min(overhead, usualHostShare), leastHostShare)
	}
	return max(overhead-guestShare, vm.HostMemory)
}

// Full is what the pod takes of a node's allocatable memory once its guest has touched all of its own.
func (vm VM) Full(overhead int64) int64 {
	if vm.Backing == HugePages {
		return vm.HostShare(overhead)
	}
	return add(vm.Memory, vm.HostShare(overhead))
}

// Takes adds to a pod's requests what its VM can take. overhead is the RuntimeClass's.
func (vm VM) Takes(requests Resources, overhead int64) Resources {
	if vm.Memory == 0 {
		return requests
	}
	requests.Other = maps.Clone(requests.Other)
	requests.setOther(corev1.ResourceName(VMMemory), vm.Full(overhead))
	if vm.Backing != "" {
		requests.setOther(corev1.ResourceName(vm.Backing), vm.Memory)
	}
	return requests
}

// FreeMemory is what a node agent found free, in bytes.
type FreeMemory struct {
	Available    int64 `json:"availableBytes"`
	SharedMemory int64 `json:"sharedMemoryBytes"`
	HugePages    int64 `json:"hugePagesBytes"`
}

// Of returns the free part of a VM's Backing.
func (f *FreeMemory) Of(backing Bound) int64 {
	switch backing {
	case SharedMemory:
		return f.SharedMemory
	case HugePages:
		return f.HugePages
	default:
		return f.Available
	}
}

// SharedMemory is the free part of the node's /dev/shm. Without an agent it assumes Linux's default size.
func (n *Node) SharedMemory() int64 {
	if n.FreeMemory == nil {
		return n.Allocatable.Memory / 2
	}
	return n.FreeMemory.SharedMemory
}

// ForVMs adds to a part of the node's allocatable resources what the node has for VMs.
func (n *Node) ForVMs(r Resources) Resources {
	// Only an agent can tell that VMs use huge pages, but not every node has one.
	hugePages := int64(maxAmount)
	if n.FreeMemory != nil {
		hugePages = n.FreeMemory.HugePages
	}
	r.Other = maps.Clone(r.Other)
	r.setOther(corev1.ResourceName(VMMemory), r.Memory)
	r.setOther(corev1.ResourceName(SharedMemory), n.SharedMemory())
	r.setOther(corev1.ResourceName(HugePages), hugePages)
	return r
}
