package capacity

import (
	"fmt"
	"math"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// statsLag is how old the kubelet's memory stats can be.
const statsLag = 15 * time.Second

// densityFill observes long-lived pods as they fill the nodes.
type densityFill struct {
	*Pool
	// density gets its Reason when the fill ends.
	density result.Density
	starts  []float64
	// running is only read until the fill ends, so none of these pods is gone.
	running []*model.PodState
	// died counts the pods whose death ended the fill.
	died int
	// baseline is the working set before the fill, and zero where it is unknown or has been used.
	baseline int64
	// fullMemory delivers the working set of the full nodes, once it has been requested.
	fullMemory chan int64
	// fullAt is when the last pod had started, in the load's time.
	fullAt time.Duration
}

// measureDensity adds pods well below the sustained rate, so that only the density slows them.
func (p *Pool) measureDensity(nodeType *result.NodeType) *result.Density {
	qps := firstQPS(len(nodeType.Nodes), p.IdleStart, p.MaxQPS)
	if nodeType.Best != nil {
		qps = 0.7 * nodeType.Best.QPS
	}
	load := newLoad(p.DensityPod, workload.Even(qps, 0), model.DeletePlan{After: model.AfterStop}, math.MaxInt32)
	load.Count = p.DensityCap.Pods
	load.MaxInFlight = p.DensityCap.Pods
	p.Status(fmt.Sprintf("density: adding up to %d pods at %s pods/s", load.Count, result.Number(qps)))
	f := &densityFill{Pool: p, baseline: p.WorkingSet(p.Nodes, 0)}
	summary := p.Run(Attempt{
		Step:        result.SizeStep{Phase: result.PhaseDensity, QPS: qps},
		LimitSource: p.DensityCap.Source,
		EndsItself:  true,
		Load:        load,
		Observer:    engine.Observer{Reached: f.reached, Ticked: f.ticked},
	})
	if summary == nil {
		return nil
	}
	nodes := max(len(nodeType.Nodes), 1)
	f.density.Load = p.DensityLoad
	f.density.SandboxCost = model.CostOf(summary.NodeAgents)
	if f.density.Failed {
		f.density.GaveOut = verdict.Bottleneck(summary)
	}
	f.density.PodsPerNode = max(len(f.starts)-f.died, 0) / nodes
	f.density.Curve = densityCurve(f.starts, nodes)
	return &f.density
}

func (f *densityFill) hasEnded() bool { return f.density.Reason != "" }

func (f *densityFill) reached(milestone model.Milestone, pod *model.PodState) {
	if f.hasEnded() {
		return
	}
	switch {
	case milestone == model.Started && pod.Ran:
		f.starts = append(f.starts, pod.StartedAt.Sub(pod.CreateSentAt).Seconds())
		f.running = append(f.running, pod)
	case milestone == model.CreateFailed:
		f.density.Reason = "the API server refused a pod"
	case milestone == model.Settled && pod.Problem == model.NeverScheduled:
		f.density.Full = true
		f.density.Reason = "the next pod was unschedulable"
	case milestone == model.Settled && (!pod.Met || !pod.Ran):
		f.density.Failed = true
		f.density.Reason = "pod " + pod.Name + " failed to start in time"
	}
}

// ended counts the pods that ran, and ended with no delete.
func (f *densityFill) ended() (pods int) {
	for _, pod := range f.running {
		if pod.Stage == model.Terminated && pod.DeletedAtStage == "" {
			pods++
		}
	}
	return pods
}

func (f *densityFill) checkForEnd(status engine.Status) {
	if len(f.starts) < f.DensityCap.Pods {
		f.fullAt = status.Elapsed
	}
	mayExit := f.DensityPod.IsTemplate() || f.DensityPod.Expect.Phase != ""
	switch {
	case mayExit && f.ended() > 0:
		f.starts = nil
		f.density.Reason = "not measured, since the pods exit by themselves"
	case f.ended() > 0:
		f.died = f.ended()
		f.density.Failed = true
		f.density.Reason = fmt.Sprintf("%d of %d running pods died", f.died, len(f.starts))
	case len(f.starts) < f.DensityCap.Pods:
	case f.DensityLoad != "" && status.Elapsed-f.fullAt < f.Hold:
		// Busy guests take their time to use what they can.
	case f.DensityCap.fillsNodes():
		f.density.Full = true
		f.density.Reason = "the nodes were full"
		if f.DensityCap.Source == model.LimitFromVMs {
			f.density.Reason = "the nodes have no memory for another whole VM; --max-in-flight tries more"
		}
	default:
		f.density.Reason = "--max-in-flight or a ResourceQuota was reached"
	}
}

// ticked keeps the pods running after the fill has ended, until their memory has been read.
func (f *densityFill) ticked(status engine.Status) (stop bool) {
	if !f.hasEnded() {
		f.checkForEnd(status)
	}
	if !f.hasEnded() {
		return false
	}
	endedEarly := !f.density.Full && status.Loading
	if f.baseline == 0 || endedEarly {
		return true
	}
	if f.fullMemory == nil {
		f.fullMemory = make(chan int64, 1)
		go func() { f.fullMemory <- f.WorkingSet(f.Nodes, statsLag) }()
	} else if len(f.fullMemory) > 0 {
		f.density.MemoryPerPod = max(<-f.fullMemory-f.baseline, 0) / int64(max(len(f.starts), 1))
		f.baseline = 0
	}
	return false
}

// densityCurve turns start latencies, in seconds and in order, into at most ten points.
func densityCurve(starts []float64, nodes int) []result.DensityPoint {
	var curve []result.DensityPoint
	pods := 0
	for part := range slices.Chunk(starts, max((len(starts)+9)/10, nodes, 1)) {
		pods += len(part)
		curve = append(curve, result.DensityPoint{
			PodsPerNode: pods / max(nodes, 1),
			StartP50Ms:  wholeMillis(stats.Median(part)),
			StartMaxMs:  wholeMillis(slices.Max(part)),
		})
	}
	return curve
}
