package capacity

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

// Options describe a search for capacity.
type Options struct {
	MaxQPS    float64
	Job, Hold time.Duration
	Density   bool
	// Target is zero to measure only. Its measured parts are filled in by the search.
	Target Demand
}

// Runner sends a search's loads, and shows how it goes.
type Runner interface {
	// Run sends one load and drains it. It returns nil where the search must end.
	Run(load workload.Load, warmUp time.Duration, observer engine.Observer) *result.Summary
	// WorkingSet reads the memory in use on the nodes after a delay. It is zero where it is not known.
	WorkingSet(nodes []room.Node, delay time.Duration) int64
	Status(string)
	StepDone(Step)
}

// Pool is nodes of one type, and the pods that are sent to them. It has no Nodes where they cannot be read.
type Pool struct {
	Runner
	Options
	Name                string
	Nodes               []room.Node
	JobPod, ResidentPod workload.PreparedScenario
	Cap                 int
	CapSource           model.CapSource

	idleStart float64
	nodesSeen map[string]*stats.Node
}

// Estimate says what a search of these nodes will do, and how long it may take.
func (o Options) Estimate(nodes []room.Node) string {
	const drain, filling = 15 * time.Second, 3 * time.Minute
	_, groups := GroupNodes(nodes)
	types := max(len(groups), 1)
	raises := 1 + math.Ceil(math.Log2(o.MaxQPS/FirstQPS(len(nodes)/types, o.MaxQPS)))
	span := func(steps float64) model.Duration {
		total := time.Duration(steps+1.5) * (o.Hold + 2*o.Job + drain)
		if o.Density {
			total += filling
		}
		return model.Duration(max((total * time.Duration(types)).Round(time.Minute), time.Minute))
	}
	return fmt.Sprintf("steps of %s up to %s pods/s; this takes about %s to %s, or longer where a step must be held again", model.Duration(o.Hold), result.Number(o.MaxQPS),
		span(min(raises, 2+NarrowingSteps/2)), span(raises+NarrowingSteps))
}

// Measure finds the rate that the pool sustains, and then what else the options ask for.
func (p *Pool) Measure() NodeType {
	p.nodesSeen = map[string]*stats.Node{}
	found := NodeType{Name: p.Name, Nodes: room.Names(p.Nodes), Rate: Search(FirstQPS(len(p.Nodes), p.MaxQPS), p.MaxQPS, p.try)}
	if len(p.Nodes) == 0 {
		found.Nodes = slices.Sorted(maps.Keys(p.nodesSeen))
	}
	if found.Best != nil {
		found.PerNodeQPS = new(found.Best.QPS / float64(len(found.Nodes)))
	}
	if p.Density {
		found.Density = p.fill(&found)
	}
	if found.Best == nil || p.Target.TargetQPS == 0 {
		return found
	}
	d := p.Target
	d.PerNodeQPS, d.StartSeconds, d.TeardownSeconds = *found.PerNodeQPS, found.Best.MeanStartMs/1000, found.Best.MeanTeardownMs/1000
	for i := range p.Nodes {
		d.Allocatable, d.DaemonSets = p.Nodes[i].Allocatable, d.DaemonSets.Max(p.Nodes[i].DaemonSets)
	}
	if density := found.Density; density != nil {
		if d.SandboxMemory = density.SandboxCost.PerSandbox(); density.Failed {
			d.DensityLimit = density.PodsPerNode
		}
	}
	found.Sizing = new(d.Size())
	return found
}

// loadOf is that many pods of one scenario.
func (p *Pool) loadOf(s workload.PreparedScenario, pacer workload.Pacer, deletion model.DeletePlan, pods int) workload.Load {
	scenarios := []workload.PreparedScenario{s}
	return workload.Load{Scenarios: scenarios, Pacer: pacer, Planner: workload.Repeat(workload.Each(scenarios, deletion), pods), MaxInFlight: p.Cap}
}
