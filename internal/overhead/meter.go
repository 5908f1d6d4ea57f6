// Package overhead measures what a pod takes beyond its limits, in its guest and on its host, by filling those limits.
package overhead

import (
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
	"podchurn/internal/scenario"
)

// API runs the pods.
type API interface {
	// StartPod waits until the pod runs. If it was created it is returned even with an error, and StopPod must follow.
	StartPod(ctx context.Context, s *scenario.Scenario, variant, node string) (*corev1.Pod, error)
	StopPod(context.Context, *corev1.Pod)
	Get(ctx context.Context, name string) (*corev1.Pod, error)
	Exec(ctx context.Context, pod, container string, command []string) (output string, code int, err error)
}

// Agent is that of the node that is measured.
type Agent interface {
	Load(context.Context) (*model.NodeLoad, error)
	Footprint(context.Context, types.UID) (model.Footprint, error)
	Kata(context.Context, types.UID) runtimes.Kata
	Census(context.Context, model.LoadPhase) *model.Census
}

// Meter measures one class on one node.
type Meter struct {
	API   API
	Agent Agent
	Node  room.Node
	// Variant names the class to API. Declared is its overhead, and VM that of any of its pods, or zero outside a VM.
	Variant  string
	Declared room.Resources
	VM       room.VM
	// Timeout is for each command in a pod.
	Timeout time.Duration
	Status  func(string)
}

// Measure fills one pod of each shape in turn, or of the default shapes. What the end of ctx cuts short is left out.
func (m *Meter) Measure(ctx context.Context, shapes []result.Shape) *result.Overhead {
	if len(shapes) == 0 {
		shapes = m.defaultShapes()
	}
	found := &result.Overhead{Node: m.Node.Name, Shapes: []result.ShapeOverhead{}}
	var guestMilliCPU int64
	for _, shape := range shapes {
		f := &fill{Meter: m, found: result.ShapeOverhead{Shape: shape}}
		f.run(ctx)
		if ctx.Err() != nil {
			break
		}
		found.Shapes = append(found.Shapes, f.found)
		if f.kata.Hypervisor != "" {
			found.Hypervisor = f.kata.Hypervisor
			found.MemorySetting = f.kata.MemorySetting(shape.Memory)
			guestMilliCPU = int64(math.Round(1000 * f.kata.OverheadVCPUs))
		}
	}
	found.Advice = advise(found, m.Declared, guestMilliCPU)
	return found
}

// defaultShapes returns a small, a middle and a large shape. None takes more than half of the node's free memory, or
// of its free CPUs, since a busy pod must get its whole limit.
func (m *Meter) defaultShapes() (shapes []result.Shape) {
	const smallest, largest, cpuUnit = 512 << 20, 8 << 30, 500
	free := m.Node.Free().Minus(m.Declared)
	if m.Node.FreeMemory != nil {
		free.Memory = min(free.Memory, m.Node.FreeMemory.Available, m.Node.FreeMemory.Of(m.VM.Backing))
	}
	doublings := 0
	for smallest<<doublings < largest && smallest<<(doublings+1) <= free.Memory/2 {
		doublings++
	}
	mostCPU := max(free.MilliCPU/2/cpuUnit*cpuUnit, cpuUnit)
	for _, n := range slices.Compact([]int{0, doublings / 2, doublings}) {
		shapes = append(shapes, result.Shape{MilliCPU: min(1000<<(n/2), mostCPU), Memory: smallest << n})
	}
	return shapes
}
