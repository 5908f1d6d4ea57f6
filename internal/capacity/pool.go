package capacity

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// Options describe a search for capacity.
type Options struct {
	MaxQPS    float64
	Job, Hold time.Duration
	Density   bool
	// Target is zero to measure only.
	Target result.Demand
}

// measuresRate is false where only waves were asked about.
func (o *Options) measuresRate() bool { return o.Target.TargetBurst == 0 || o.Target.TargetQPS > 0 }

// Attempt is a load of a search.
type Attempt struct {
	// Step has what is known before it runs.
	Step result.SizeStep
	Load workload.Load
	// Length is what it is meant to take, or zero.
	WarmUp, Length time.Duration
	Observer       engine.Observer
}

// Runner sends a search's loads, and shows how it goes.
type Runner interface {
	// Run sends one load and drains it. It returns nil where the search must end.
	Run(Attempt) *result.Summary
	// WorkingSet reads the memory in use on the nodes after a delay. It is zero where it is not known.
	WorkingSet(nodes []room.Node, delay time.Duration) int64
	Status(string)
	StepDone(result.SizeStep)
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

	idleStart  float64
	nodesSeen  map[string]bool
	unevenness []string
}

// Estimate says what a search of these nodes will do, and how long it may take.
func (o *Options) Estimate(nodes []room.Node) string {
	const drain, filling = 15 * time.Second, 3 * time.Minute
	_, groups := GroupNodes(nodes)
	types := max(len(groups), 1)
	var parts []string
	var least, most time.Duration
	add := func(part string, doublings float64, step time.Duration) {
		// The two that repeat the steps at the limit come on top.
		raises := 1 + math.Ceil(max(doublings, 0))
		parts, least, most = append(parts, part), least+time.Duration(min(raises, 2+NarrowingSteps/2)+1)*step, most+time.Duration(raises+NarrowingSteps+2)*step
	}
	if o.measuresRate() {
		add(fmt.Sprintf("steps of %s up to %s pods/s", model.Duration(o.Hold), result.Number(o.MaxQPS)), math.Log2(o.MaxQPS/FirstQPS(len(nodes)/types, o.MaxQPS)), o.Hold+2*o.Job+drain)
	}
	if burst, within := o.Target.TargetBurst, o.Target.ReadyWithin(); burst > 0 {
		add(fmt.Sprintf("waves of up to %d pods a node, to be ready within %s", burst, model.Duration(within)), math.Log2(float64(burst)/firstWavePerNode), within+drain)
	}
	span := func(total time.Duration) model.Duration {
		if o.Density {
			total += filling
		}
		return model.Duration(max((total * time.Duration(types)).Round(time.Minute), time.Minute))
	}
	return fmt.Sprintf("%s; this takes about %s to %s, or longer where steps must be repeated", strings.Join(parts, ", then "), span(least), span(most))
}

// Measure finds what the options ask for: the rate that the pool sustains, its largest wave, and its density.
func (p *Pool) Measure() result.NodeType {
	p.nodesSeen = map[string]bool{}
	found := result.NodeType{Name: p.Name, Nodes: room.Names(p.Nodes), MaxRate: result.MaxRate{SearchOutcome: result.SearchOutcome{LimitedBy: result.LimitNotMeasured, Reason: "only waves were asked about"}}}
	if p.measuresRate() {
		found.MaxRate = SearchRate(FirstQPS(len(p.Nodes), p.MaxQPS), p.MaxQPS, p.try, p.Status)
	}
	if p.Target.TargetBurst > 0 {
		found.Wave = p.searchWave()
	}
	if found.Unevenness = p.unevenness; len(p.Nodes) == 0 {
		found.Nodes = slices.Sorted(maps.Keys(p.nodesSeen))
	}
	nodes := float64(len(found.Nodes))
	if found.Best != nil {
		found.PerNodeQPS = new(found.Best.QPS / nodes)
	}
	if w := found.Wave; w != nil && w.Pods != nil {
		w.PerNode = new(float64(*w.Pods) / nodes)
	}
	if p.Density {
		found.Density = p.fill(&found)
	}
	return found
}

// run notes where the pods of a step went.
func (p *Pool) run(attempt Attempt) *result.Summary {
	summary := p.Run(attempt)
	if summary == nil {
		return nil
	}
	for name := range summary.Nodes {
		p.nodesSeen[name] = true
	}
	if attempt.Step.Phase == result.PhaseConfirm {
		summary.Environment.Nodes = p.Nodes
		p.unevenness = verdict.Unevenness(summary)
	}
	return summary
}

func (p *Pool) finish(step result.SizeStep, phase result.Phase, began time.Time) result.SizeStep {
	step.NodeType, step.Phase, step.Seconds = p.Name, phase, time.Since(began).Round(time.Second).Seconds()
	p.StepDone(step)
	return step
}

// loadOf is that many pods of one scenario.
func (p *Pool) loadOf(s workload.PreparedScenario, pacer workload.Pacer, deletion model.DeletePlan, pods int) workload.Load {
	scenarios := []workload.PreparedScenario{s}
	return workload.Load{Scenarios: scenarios, Pacer: pacer, Planner: workload.Repeat(workload.Each(scenarios, deletion), pods), MaxInFlight: p.Cap}
}
