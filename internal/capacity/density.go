package capacity

import (
	"fmt"
	"math"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/workload"
)

// statsLag is how old the kubelet's memory figures can be.
const statsLag = 15 * time.Second

// filling follows long-lived pods as they pile up.
type filling struct {
	*Pool
	density result.Density
	starts  []float64
	// held is not looked at once the filling has a reason to end, so none of it is gone.
	held []*model.PodState
	// memory delivers the reading of the full nodes, once it has been asked for.
	memory chan int64
	before int64
}

// fill adds pods well below the sustained rate, so that it is the density that slows them.
func (p *Pool) fill(found *result.NodeType) *result.Density {
	qps := FirstQPS(len(found.Nodes), p.MaxQPS)
	if found.Best != nil {
		qps = 0.7 * found.Best.QPS
	}
	load := p.loadOf(p.ResidentPod, workload.Even(qps, 0), model.DeletePlan{After: model.AfterStop}, math.MaxInt32)
	load.Count = p.Cap
	p.Status(fmt.Sprintf("density: adding up to %d pods at %s pods/s", load.Count, result.Number(qps)))
	f := &filling{Pool: p, before: p.WorkingSet(p.Nodes, 0)}
	summary := p.Run(Attempt{Step: result.SizeStep{Phase: "density", QPS: qps}, Load: load, Observer: engine.Observer{Reached: f.reached, Ticked: f.ticked}})
	if summary == nil {
		return nil
	}
	f.density.SandboxCost = model.CostOf(summary.NodeAgents)
	nodes := max(len(found.Nodes), 1)
	f.density.PodsPerNode, f.density.Curve = len(f.starts)/nodes, DensityCurve(f.starts, nodes)
	return &f.density
}

func (f *filling) reached(milestone model.Milestone, pod *model.PodState) {
	switch {
	case f.density.Reason != "":
	case milestone == model.Started && pod.Ran:
		f.starts, f.held = append(f.starts, pod.StartedAt.Sub(pod.CreateSentAt).Seconds()), append(f.held, pod)
	case milestone == model.CreateFailed:
		f.density.Reason = "the API server refused a pod"
	case milestone == model.Settled && pod.Problem == model.NeverScheduled:
		f.density.Full, f.density.Reason = true, "the scheduler found no more room"
	case milestone == model.Settled && (!pod.Met || !pod.Ran):
		f.density.Failed, f.density.Reason = true, "pod "+pod.Name+" failed to start in time"
	}
}

func (f *filling) ticked(status engine.Status) (stop bool) {
	if f.density.Reason == "" && slices.ContainsFunc(f.held, func(pod *model.PodState) bool { return pod.Stage == model.Terminated }) {
		f.starts, f.density.Reason = nil, "not measured, since the pods end by themselves"
	}
	if f.density.Reason == "" && len(f.starts) >= f.Cap {
		f.density.Full, f.density.Reason = f.CapSource == model.CapFromNodes, "the nodes were full"
		if !f.density.Full {
			f.density.Reason = "the cap or a quota was reached"
		}
	}
	switch {
	case f.density.Reason == "":
	case f.before == 0 || !f.density.Full && status.Loading:
		return true
	case f.memory == nil:
		f.memory = make(chan int64, 1)
		go func() { f.memory <- f.WorkingSet(f.Nodes, statsLag) }()
	case len(f.memory) > 0:
		f.density.MemoryPerPod = max(<-f.memory-f.before, 0) / int64(max(len(f.starts), 1))
		f.before = 0
	}
	return false
}
