package report

import (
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

func roomSentence(c *result.Capacity, t *result.NodeType) string {
	r := t.Room
	sentence := "a node holds " + plural(r.Pods, "pod")
	if c.VM.Memory > 0 {
		sentence += " whose guests use their " + memoryText(c.VM.Memory)
	}
	sentence += ", bound by " + string(r.BoundBy)
	switch {
	case r.BoundBy == room.SharedMemory && r.BackingIsAssumed:
		sentence += " if that has its default size (--node-agent reads it)"
	case c.VM.Memory == 0 && c.Sandbox == model.InVM && !c.Environment.Classes()[0].IsRemote():
		sentence += "; their VMs are not counted, and may not fit"
	}
	if r.Pods >= r.Scheduled {
		return sentence
	}
	return fmt.Sprintf("%s. The scheduler would place %s: %s", sentence, count(r.Scheduled), strings.Join(roomAdvice(c, r), ", or "))
}

// roomAdvice lists the ways to keep the scheduler from placing more pods than a node holds.
func roomAdvice(c *result.Capacity, r *result.NodeRoom) (ways []string) {
	if r.Pods > 0 {
		ways = append(ways, fmt.Sprint("set the kubelet's maxPods to ", r.MaxPods))
	}
	podFixed := "the RuntimeClass's podFixed memory to " + quantityText(r.PodFixed)
	switch {
	case r.BoundBy == room.VMMemory:
		ways = append(ways, "set "+podFixed)
	case r.BoundBy == room.SharedMemory && r.PodsWithMoreBacking > r.Pods:
		way := fmt.Sprintf("for %s set the size of /dev/shm to %s",
			plural(r.PodsWithMoreBacking, "pod"), quantityText(int64(r.PodsWithMoreBacking)*c.VM.Memory))
		if r.PodsWithMoreBacking < r.Scheduled {
			way += " and " + podFixed
		}
		ways = append(ways, way)
	case r.BoundBy == room.HugePages:
		ways = append(ways, "have each pod request "+quantityText(c.VM.Memory)+" of huge pages")
	}
	if r.BoundBy.IsOfVMs() && (c.VM.MemoryLimit == 0 || len(ways) == 0) {
		ways = append(ways, "give the pods smaller VMs")
	}
	return ways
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
	hostShare := "the VM, and the RuntimeClass's overhead for its host's side"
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
