package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/workload"
)

const (
	// statsLag is how old the kubelet's memory figures can be.
	statsLag = 15 * time.Second
	forever  = 24 * time.Hour
)

// filling watches long-lived pods pile up.
type filling struct {
	*sizer
	loop    *loop
	density capacity.Density
	starts  []float64
	// held is not looked at once the filling has a reason to end, so none of it is gone.
	held []*model.PodState
	// memory delivers the reading of the full nodes, once it has been asked for.
	memory chan int64
	before int64
}

// fill adds pods well below the sustained rate, so that it is the density that slows them.
func (s *sizer) fill(found *capacity.NodeType) *capacity.Density {
	f := &filling{sizer: s}
	load := s.config.Load
	load.Scenarios, load.KeepAll, load.Linger = []workload.PreparedScenario{s.resident}, true, forever
	load.QPS, load.Count, load.MaxInFlight = capacity.FirstQPS(len(found.Nodes), s.MaxQPS), s.cap, s.cap
	if found.Best != nil {
		load.QPS = 0.7 * found.Best.QPS
	}
	s.config.Terminal.Status(fmt.Sprintf("density: adding up to %d pods at %s pods/s", load.Count, result.Number(load.QPS)))
	if s.config.NodeChecks {
		f.before = f.readMemory(0)
	}
	f.loop = s.newLoop(load, f)
	if s.runLoad(f.loop) == nil || s.stops.Interrupt.Err() != nil {
		return nil
	}
	nodes := max(len(found.Nodes), 1)
	f.density.PodsPerNode, f.density.Curve = len(f.starts)/nodes, capacity.DensityCurve(f.starts, nodes)
	return &f.density
}

// readMemory returns the working set of the nodes together, or zero if any cannot be read.
func (f *filling) readMemory(wait time.Duration) int64 {
	ctx, cancel := context.WithTimeout(f.stops.Interrupt, wait+time.Minute)
	defer cancel()
	model.Pause(ctx, wait)
	var sum int64
	for i := range f.nodes {
		reading, err := leak.Read(ctx, f.cluster, f.nodes[i].Name)
		if err != nil || reading.MemoryBytes == 0 {
			return 0
		}
		sum += reading.MemoryBytes
	}
	return sum
}

func (f *filling) reached(milestone model.Milestone, life *model.PodState) {
	switch {
	case f.density.Reason != "":
	case milestone == model.Started && life.Ran:
		f.starts, f.held = append(f.starts, life.StartedAt.Sub(life.CreateSentAt).Seconds()), append(f.held, life)
	case milestone == model.CreateFailed:
		f.density.Reason = "the API server refused a pod"
	case milestone == model.Settled && life.Problem == model.NeverScheduled:
		f.density.Full, f.density.Reason = true, "the scheduler found no more room"
	case milestone == model.Settled && (!life.Met || !life.Ran):
		f.density.Failed, f.density.Reason = true, "pod "+life.Name+" failed to start in time"
	}
}

func (f *filling) ticked() {
	if f.density.Reason == "" && slices.ContainsFunc(f.held, func(life *model.PodState) bool { return life.Stage == model.Terminated }) {
		f.starts, f.density.Reason = nil, "not measured, since the pods end by themselves"
	}
	if f.density.Reason == "" && len(f.starts) >= f.cap {
		f.density.Full, f.density.Reason = f.capSource == model.CapFromNodes, "the nodes were full"
		if !f.density.Full {
			f.density.Reason = "the cap or a quota was reached"
		}
	}
	switch {
	case f.density.Reason == "":
	case f.before == 0 || !f.density.Full && f.loop.driver.Loading():
		f.loop.stop("")
	case f.memory == nil:
		f.memory = make(chan int64, 1)
		go func() { f.memory <- f.readMemory(statsLag) }()
	case len(f.memory) > 0:
		f.density.MemoryPerPod = max(<-f.memory-f.before, 0) / int64(max(len(f.starts), 1))
		f.before = 0
	}
}
