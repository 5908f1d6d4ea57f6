package capacity

import (
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
)

// addResources completes the demand with what a node of the type has, and what the measured pod takes of it.
func (s *typeSizer) addResources() {
	d := &s.demand
	for _, node := range s.nodes() {
		d.Allocatable = node.Allocatable
		d.DaemonSets = d.DaemonSets.Max(node.DaemonSets)
	}
	if density := s.nodeType.Density; density != nil {
		// Busy pods are not the one that is sized.
		if density.Load == "" {
			d.SandboxMemory = density.SandboxCost.PerSandbox()
		}
		if density.Failed {
			d.DensityLimit = density.PodsPerNode
			d.DensityFailed = true
		}
	}
	if fits, bound, _ := s.fitVMs(s.vm()); bound.IsOfVMs() {
		d.VMLimit = fits
		d.VMBound = bound
	}
}

func (s *typeSizer) nodes() []room.Node {
	return slices.DeleteFunc(slices.Clone(s.capacity.Environment.Nodes), func(node room.Node) bool {
		return !slices.Contains(s.nodeType.Nodes, node.Name)
	})
}

// vm is the measured pod's, with the host's share at its peak if that was measured.
func (s *typeSizer) vm() room.VM {
	vm := s.capacity.VM
	if overhead := s.nodeType.Overhead; overhead != nil {
		for _, shape := range overhead.Shapes {
			vm.HostMemory = max(vm.HostMemory, shape.HostMemory)
		}
	}
	return vm
}

// fitVMs returns how many pods with such a VM fit on the node of the type that holds fewest, and that node.
func (s *typeSizer) fitVMs(vm room.VM) (fewest int, bound room.Bound, on room.Node) {
	d := &s.demand
	pod := vm.Takes(d.PerPod, s.capacity.Environment.Overhead.Memory)
	for i, node := range s.nodes() {
		fits, by := node.ForVMs(d.Allocatable.Minus(d.DaemonSets)).Fits(pod)
		if i == 0 || fits < fewest {
			fewest = fits
			bound = by
			on = node
		}
	}
	return fewest, bound, on
}

// room returns nil where the Nodes could not be read.
func (s *typeSizer) room() *result.NodeRoom {
	d := &s.demand
	if d.Allocatable.Pods <= 0 || d.PerPod.IsZero() {
		return nil
	}
	r := &result.NodeRoom{Allocatable: d.Allocatable.Memory}
	r.Pods, r.BoundBy = podsPerNode(d)
	r.Scheduled, r.ScheduledBoundBy = d.Allocatable.Minus(d.DaemonSets).Fits(d.PerPod)
	r.MaxPods = r.Pods + int(d.DaemonSets.Pods)
	vm := s.vm()
	if vm.Memory <= 0 {
		return r
	}
	declared := s.capacity.Environment.Overhead.Memory
	requested := d.PerPod.Memory - declared
	r.VMMemory = vm.Memory
	r.FullPod = vm.Full(declared)
	r.PodFixed = max(r.FullPod-max(requested, vm.MemoryLimit), declared)
	r.RequestsTooLittle = requested < vm.MemoryLimit
	if vm.Backing == "" {
		return r
	}
	_, _, node := s.fitVMs(vm)
	r.BackingIsAssumed = node.FreeMemory == nil
	if node.FreeMemory != nil {
		r.Backing = node.FreeMemory.Of(vm.Backing)
	}
	if vm.Backing == room.SharedMemory {
		r.Backing = node.SharedMemory()
		vm.Backing = ""
		r.PodsWithMoreBacking, _, _ = s.fitVMs(vm)
	}
	return r
}

// advisedRoom is the room once the class has the settings of values.yaml, or nil if there are none.
func (s *typeSizer) advisedRoom() *result.NodeRoom {
	o := s.capacity.CombinedOverhead()
	if o == nil {
		return nil
	}
	c := *s.capacity
	podFixed := room.Resources{MilliCPU: o.Advice.PodFixed.MilliCPU, Memory: o.Advice.PodFixed.Memory}
	perPod := c.PerPod.Minus(c.Environment.Overhead).Plus(podFixed)
	c.Environment.Overhead = podFixed
	if c.VM.Memory > 0 && (c.VM.MemoryLimit > 0 || o.MemorySetting != runtimes.OverheadMemory) {
		c.VM.Memory = max(c.VM.Memory, c.VM.MemoryLimit+o.Advice.Guest.Memory)
	}
	advised := &typeSizer{capacity: &c, nodeType: s.nodeType, demand: result.Demand{PerPod: perPod}}
	advised.addResources()
	return advised.room()
}
