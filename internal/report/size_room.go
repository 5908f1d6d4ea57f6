package report

import (
	"cmp"
	"fmt"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

// This file says how many pods a node holds.

func wholeMebibytes(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }

// memoryText rounds up.
func memoryText(bytes int64) string { return count(wholeMebibytes(bytes)) + " MiB" }

// quantityText is a memoryText as Kubernetes takes it.
func quantityText(bytes int64) string { return fmt.Sprint(wholeMebibytes(bytes), "Mi") }

// roomSentences advise only on the settings that the node is to have.
func roomSentences(c *result.Capacity, t *result.NodeType) []string {
	now := t.Room
	advised := cmp.Or(t.AdvisedRoom, now)
	if advised.Pods == now.Pods && advised.VMMemory == now.VMMemory {
		return []string{describeRoom(c, now) + roomAdvice(c, advised)}
	}
	return []string{"now " + describeRoom(c, now), "with the advised settings " + describeRoom(c, advised) + roomAdvice(c, advised)}
}

func describeRoom(c *result.Capacity, r *result.NodeRoom) string {
	sentence := "a node holds " + plural(r.Pods, "pod")
	if r.VMMemory > 0 {
		sentence += " whose guests use their " + memoryText(r.VMMemory)
	}
	sentence += ", bound by " + string(r.BoundBy)
	switch {
	case r.BoundBy == room.SharedMemory && r.BackingIsAssumed:
		sentence += " if that has its default size (--node-agent reads it)"
	case r.VMMemory == 0 && c.Sandbox == model.InVM && !c.Environment.Classes()[0].IsRemote():
		sentence += "; their VMs are not counted, and may not fit"
	}
	return sentence
}

// roomAdvice lists the ways to keep the scheduler from placing more pods than a node holds. It is "" if it would not.
func roomAdvice(c *result.Capacity, r *result.NodeRoom) string {
	if r.Pods >= r.Scheduled {
		return ""
	}
	var ways []string
	if r.Pods > 0 {
		ways = append(ways, fmt.Sprint("set the kubelet's maxPods to ", r.MaxPods))
	}
	countVM := "set the RuntimeClass's podFixed memory to " + quantityText(r.PodFixed)
	if r.RequestsTooLittle {
		countVM += " with pods that request their memory limit"
	} else if c.VM.MemoryLimit == 0 {
		countVM += " for such pods with no memory limit"
	}
	switch {
	case r.BoundBy == room.VMMemory:
		ways = append(ways, countVM)
	case r.BoundBy == room.SharedMemory && r.PodsWithMoreBacking > r.Pods:
		way := fmt.Sprintf("for %s set the size of /dev/shm to %s",
			plural(r.PodsWithMoreBacking, "pod"), quantityText(int64(r.PodsWithMoreBacking)*r.VMMemory))
		if r.PodsWithMoreBacking < r.Scheduled {
			way += " and " + countVM
		}
		ways = append(ways, way)
	case r.BoundBy == room.HugePages:
		ways = append(ways, "have each pod request "+quantityText(r.VMMemory)+" of huge pages")
	}
	if r.BoundBy.IsOfVMs() && (c.VM.MemoryLimit == 0 || len(ways) == 0) {
		ways = append(ways, "give the pods smaller VMs")
	}
	sentence := ". The scheduler would place " + count(r.Scheduled)
	if len(ways) == 0 {
		return sentence
	}
	return sentence + ": " + strings.Join(ways, ", or ")
}

func roomSection(c *result.Capacity, t *result.NodeType) Section {
	r := t.Room
	if r == nil || c.VM.Memory == 0 {
		return Section{}
	}
	limit := "no memory limit"
	if c.VM.MemoryLimit > 0 {
		limit = "a memory limit of " + memoryText(c.VM.MemoryLimit)
	}
	table := calculationTable()
	table.add("pod requests", c.PerPod.String(), "what the scheduler counts, overhead included")
	table.add("its VM", fmt.Sprintf("%d CPU, %s", c.VM.CPUs, memoryText(c.VM.Memory)), "for a pod with "+limit+", going by a canary")
	hostShare := "the VM, and for the host's side what the RuntimeClass's overhead suggests"
	if c.VM.HostMemory > 0 {
		hostShare += ", or what was measured if that is more"
	}
	table.add("a full pod", memoryText(r.FullPod), hostShare)
	table.add("node allocatable", memoryText(r.Allocatable), "the Node's")
	switch {
	case c.VM.Backing == "":
	case !r.BackingIsAssumed:
		table.add(string(c.VM.Backing), memoryText(r.Backing), "measured: what was free. It holds the guests' memory")
	case r.Backing > 0:
		table.add(string(c.VM.Backing), memoryText(r.Backing), "assumed: half of the node's memory, as by default. It holds the guests' memory")
	}
	table.add("by the scheduler", plural(r.Scheduled, "pod"), "computed: bound by "+string(r.ScheduledBoundBy))
	table.add("with full guests", plural(r.Pods, "pod"), "computed: bound by "+string(r.BoundBy))
	return Section{Title: "Pods per node on " + t.Name, Table: table}
}
