// Package capacity has the search and the arithmetic of "podchurn size". It uses no cluster and no file: a Runner sends its loads.
package capacity

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// Options configure a search.
type Options struct {
	MaxQPS    float64
	Job, Hold time.Duration
	Density   bool
	// DerivesThreshold takes a step's threshold from the idle start.
	DerivesThreshold bool
	// DensityLoad is what the pods of Density do, if they are busy ones.
	DensityLoad model.BackgroundLoad
	// Overhead is measured for Shapes, or for default ones.
	Overhead bool
	Shapes   []result.Shape
	// Background pods are started before each step, on the nodes of one type.
	Background int
	// Target is zero to measure only.
	Target result.Demand
}

// measuresRate is false where only a wave or the overhead was asked for.
func (o *Options) measuresRate() bool {
	if o.Target.TargetQPS > 0 {
		return true
	}
	return o.Target.TargetBurst == 0 && (!o.Overhead || o.Density)
}

// Attempt is the load of one step.
type Attempt struct {
	// Step has the fields that are known before it runs.
	Step        result.SizeStep
	Load        workload.Load
	LimitSource model.LimitSource
	// Length is the planned duration, or zero.
	WarmUp, Length time.Duration
	Observer       engine.Observer
	// EndsItself keeps a violation from ending the load before the Observer has seen its pod.
	EndsItself bool
	// Threshold is empty unless the search has derived one.
	Threshold string
}

// Runner sends a search's loads, and shows its progress.
type Runner interface {
	// Run sends one load and drains it. It returns nil where the search must end.
	Run(Attempt) *result.Summary
	// WorkingSet reads the memory in use on the nodes after a delay. It is zero where it is not known.
	WorkingSet(nodes []room.Node, delay time.Duration) int64
	// MeasureOverhead measures one of the nodes. It returns nil where the search must end.
	MeasureOverhead(nodes []room.Node, shapes []result.Shape) *result.Overhead
	Status(string)
	StepDone(result.SizeStep)
}

// InFlightLimit is the most pods that may exist at once, and what set that.
type InFlightLimit struct {
	Pods   int
	Source model.LimitSource
}

// fillsNodes reports whether the nodes hold no more.
func (l InFlightLimit) fillsNodes() bool {
	return l.Source == model.LimitFromNodes || l.Source == model.LimitFromVMs
}

// Pool is nodes of one type, and the pods that are sent to them. It has no Nodes where they cannot be read.
type Pool struct {
	Runner
	Options
	Name  string
	Nodes []room.Node
	// BackgroundPod has one scenario if there are Background pods.
	JobPod, ResidentPod, DensityPod workload.PreparedScenario
	BackgroundPod                   []workload.PreparedScenario
	// Cap is for the steps, and DensityCap for the density, which has no background pods.
	Cap, DensityCap InFlightLimit
	// IdleStart is the canary's start, until the idle step has measured it.
	IdleStart time.Duration

	threshold  string
	nodesSeen  map[string]bool
	unevenness []string
}

// Measure finds what the options ask for: the highest sustained rate, the largest wave, and the density.
func (p *Pool) Measure() result.NodeType {
	p.nodesSeen = map[string]bool{}
	found := result.NodeType{Name: p.Name, Nodes: room.Names(p.Nodes)}
	if p.Overhead {
		found.Overhead = p.MeasureOverhead(p.Nodes, p.Shapes)
	}
	if p.measuresRate() {
		found.MaxRate = p.measureRate()
		found.Threshold = p.threshold
	} else {
		found.SearchOutcome = result.SearchOutcome{LimitedBy: result.LimitNotMeasured, Reason: "the target has no rate"}
	}
	if p.Target.TargetBurst > 0 {
		found.Wave = p.searchWave()
	}
	found.Unevenness = p.unevenness
	if len(p.Nodes) == 0 {
		found.Nodes = slices.Sorted(maps.Keys(p.nodesSeen))
	}
	nodes := float64(len(found.Nodes))
	if found.Best != nil {
		found.PerNodeQPS = new(found.Best.QPS / nodes)
	}
	if wave := found.Wave; wave != nil && wave.Pods != nil {
		wave.PerNode = new(float64(*wave.Pods) / nodes)
	}
	if p.Density {
		found.Density = p.measureDensity(&found)
	}
	return found
}

// run sends a step beside the background pods, and records which nodes got its pods.
func (p *Pool) run(attempt Attempt) *result.Summary {
	attempt.Load.MaxInFlight = cmp.Or(attempt.Load.MaxInFlight, p.Cap.Pods)
	attempt.LimitSource = p.Cap.Source
	// The idle step sets the threshold, which a node that is already saturated must not raise.
	if p.Background > 0 && attempt.Step.Phase != result.PhaseIdle {
		attempt.Load.Scenarios = append(attempt.Load.Scenarios, p.BackgroundPod...)
		attempt.Load.Shape.Background = p.Background
		attempt.Load.Shape.QPS = attempt.Step.QPS
	}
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
	step.NodeType = p.Name
	step.Phase = phase
	step.Seconds = time.Since(began).Round(time.Second).Seconds()
	p.StepDone(step)
	return step
}

// gaveOut names what limited a step, where that was on a node.
func gaveOut(limit result.Limit, s *result.Summary) *result.Bottleneck {
	switch limit {
	case result.LimitNode:
		return verdict.Bottleneck(s)
	case result.LimitViolation:
		return verdict.ShortResource(s)
	default:
		return nil
	}
}

// newLoad returns a load of up to that many pods of one scenario.
func newLoad(s workload.PreparedScenario, pacer workload.Pacer, deletion model.DeletePlan, pods int) workload.Load {
	scenarios := []workload.PreparedScenario{s}
	planner := workload.Repeat(workload.Each(scenarios, deletion), pods)
	return workload.Load{Scenarios: scenarios, Pacer: pacer, Planner: planner}
}
