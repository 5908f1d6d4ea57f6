package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

func TestNodeWithLeastRoomForVMsSetsTheLimit(t *testing.T) {
	const gib = 1 << 30
	node := func(sharedMemory int64) room.Node {
		return room.Node{Allocatable: room.Resources{MilliCPU: 64000, Memory: 256 * gib, Pods: 110}, FreeMemory: &room.FreeMemory{SharedMemory: sharedMemory}}
	}
	s := workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: scenario.Resident()}}
	r := NewPreflightResult(nil)
	r.Admitted[s.Key()] = &corev1.Pod{}
	r.VMs[s.Key()] = room.VM{Memory: 2 * gib, Backing: room.SharedMemory}
	for want, nodes := range map[int][]room.Node{120: {node(120 * gib), node(120 * gib)}, 4: {node(120 * gib), node(4 * gib)}} {
		if got, source := r.Room(nodes, s); got != want || source != model.LimitFromVMs {
			t.Errorf("%d pods by %s, want %d", got, source, want)
		}
	}
}
