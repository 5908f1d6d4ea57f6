package capacity

import (
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
)

const mib, gib = 1 << 20, 1 << 30

// onRuntimeRS is a node with 32 GiB of /dev/shm, whose pods have a limit of 512Mi and stock runtime-rs's VM.
func onRuntimeRS() *result.Capacity {
	node := room.Node{Name: "a", Allocatable: room.Resources{MilliCPU: 64000, Memory: 64 * gib, Pods: 110}}
	node.FreeMemory = &room.FreeMemory{SharedMemory: 32 * gib}
	return &result.Capacity{
		PerPod:      room.Resources{MilliCPU: 255, Memory: 330 * mib, Pods: 1},
		VM:          room.VM{Memory: 544 * mib, MemoryLimit: 512 * mib, Backing: room.SharedMemory},
		Environment: model.Environment{Nodes: []room.Node{node}, Overhead: room.Resources{MilliCPU: 250, Memory: 320 * mib}},
		NodeTypes:   []result.NodeType{{Nodes: []string{"a"}}},
	}
}

func TestAdvisedRoomHasTheLargerVMs(t *testing.T) {
	c := onRuntimeRS()
	advice := &result.OverheadAdvice{PodFixed: result.Shape{MilliCPU: 250, Memory: 480 * mib}, Guest: result.Shape{Memory: 256 * mib}}
	c.NodeTypes[0].Overhead = &result.Overhead{MemorySetting: runtimes.OverheadMemory, Advice: advice}
	SizeFor(c, result.Demand{})
	if node := c.NodeTypes[0]; node.Room.MaxPods != 60 || node.AdvisedRoom.MaxPods != 42 {
		t.Errorf("now %+v, and with the advice %+v", node.Room, node.AdvisedRoom)
	}
}

func TestPodFixedLeavesOutThePodsOwnLimit(t *testing.T) {
	c := onRuntimeRS()
	c.VM = c.VM.ForLimit(8 * gib)
	SizeFor(c, result.Demand{})
	if r := c.NodeTypes[0].Room; r.PodFixed != 352*mib || !r.RequestsTooLittle {
		t.Errorf("%+v", r)
	}
}

func TestNodeOnWhichEveryPodDiedHoldsNone(t *testing.T) {
	c := onRuntimeRS()
	c.NodeTypes[0].Density = &result.Density{Failed: true}
	SizeFor(c, result.Demand{TargetQPS: 1})
	if *c.PodsPerNode != 0 || c.NodesNeeded != nil || len(c.OutOfReach) != 1 {
		t.Errorf("%d pods, and %q", *c.PodsPerNode, c.OutOfReach)
	}
}
