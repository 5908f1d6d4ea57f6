package run

import (
	"cmp"
	"math"
	"slices"
	"time"

	"podchurn/internal/agent"
	"podchurn/internal/engine"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// This file turns a trial of a repro into a load.

// Run implements repro.Runner.
func (r *reproducer) Run(trial repro.Trial) *result.Summary {
	if r.stops.Interrupt.Err() != nil {
		return nil
	}
	nodes := slices.Clone(r.preflight.Environment.Nodes)
	if len(trial.Nodes) > 0 {
		nodes = slices.DeleteFunc(nodes, func(n room.Node) bool { return !slices.Contains(trial.Nodes, n.Name) })
	}
	load := r.engineLoad(r.loadOf(&trial, nodes))
	load.IsEnough = trial.IsEnough
	load.Nodes = room.Names(nodes)
	dropIdleClasses(&load, func(class string) bool {
		isInMix := trial.WithMix && slices.Contains(r.storedClasses, class)
		return !isInMix && !slices.ContainsFunc(trial.Plans, func(plan model.Plan) bool { return plan.Variant == class })
	})

	agents := r.agents
	if len(trial.Nodes) > 0 {
		agents = agents.Only(trial.Nodes)
	}
	observers := []engine.Observer{
		trial.Observer,
		r.attachAgents(&load, agents, r.Anomaly.Rule.AwaitsResidue),
		r.attachWear(&load),
		// A trial may be shorter than the interval.
		r.attachRestarts(&load, agents, agent.RestartPlan{BeginsAtOnce: true, Random: r.random(restartStream)}),
	}
	if r.config.NodeChecks && !r.Anomaly.IsOfPods() {
		monitor := leak.Baseline(r.stops.Interrupt, r.preflight.Session, load.Nodes)
		load.During = append(load.During, monitor.Sample)
		load.After = append(load.After, monitor.Finish)
	}
	progress := func() func() {
		count := trial.Count()
		left := r.Budget - time.Since(r.total.Summary.StartedAt)
		return func() { r.terminal.TrialProgress(trial.Title, count, left) }
	}
	r.countOnlyRule(trial.Form != nil)
	ended := r.send(load, progress, observers...)
	if ended == nil {
		return nil
	}
	r.terminal.TrialDone(trial.Title, trial.Count(), ended.EndedAt.Sub(ended.StartedAt))
	if ended.Interrupted {
		return nil
	}
	return ended
}

// countOnlyRule keeps the next load's findings of other rules out of the result, or lets them in again.
func (r *reproducer) countOnlyRule(isOn bool) {
	rule := r.Anomaly.Rule.Name
	r.keepsFinding = func(finding *model.Finding) bool { return !isOn || finding.Rule == rule }
	r.addEarlierLoads = func(load *result.Result) *result.Result {
		if isOn {
			load.Summary.KeepOnlyRule(rule)
			load.Findings = slices.DeleteFunc(slices.Clone(load.Findings), func(f model.Finding) bool { return f.Rule != rule })
		}
		return r.withLoad(load)
	}
}

// scenariosWith has the run's scenarios, with the one of a form's name replaced by that form, if there is one.
func (r *reproducer) scenariosWith(form *scenario.Scenario) []workload.PreparedScenario {
	scenarios := slices.Clone(r.preflight.Scenarios)
	for i := range scenarios {
		if s := &scenarios[i]; form != nil && s.Name == form.Name {
			s.Scenario = form
			s.Template = r.preflight.Session.Prepare(form, s.Variant).Template
		}
	}
	return scenarios
}

func (r *reproducer) loadOf(trial *repro.Trial, nodes []room.Node) (workload.Load, model.LimitSource) {
	flags, share := r.config.Load, 1.0
	load := workload.Load{
		Scenarios:       r.scenariosWith(trial.Form),
		Planner:         r.plannerOf(trial),
		BackgroundBatch: backgroundBatchPerNode * max(len(nodes), 1),
	}
	if len(trial.Nodes) > 0 {
		allNodes := cmp.Or(len(r.preflight.Environment.Nodes), len(r.Anomaly.Stored.Nodes))
		share = float64(len(trial.Nodes)) / float64(max(allNodes, len(trial.Nodes)))
		for i := range load.Scenarios {
			load.Scenarios[i] = load.Scenarios[i].Pinned(trial.Nodes...)
		}
	}
	part := func(whole int) int { return int(math.Ceil(share * float64(whole))) }
	shape := cmp.Or(flags.Shape, model.Shape{QPS: flags.QPS})
	shape.QPS = share * shape.QPS
	shape.RampTo = share * shape.RampTo
	shape.Burst = part(shape.Burst)
	shape.Background = part(shape.Background)
	if trial.Length == 0 {
		shape.QPS = max(shape.QPS, shape.RampTo)
		shape.RampTo = 0
	}
	var limitSource model.LimitSource
	load.MaxInFlight, limitSource = r.inFlightLimit(nodes)
	if flags.MaxInFlight > 0 {
		load.MaxInFlight = part(load.MaxInFlight)
	}
	switch {
	case trial.Alone:
		const soloQPS = 20
		load.Pacer = workload.Closed(soloQPS)
		load.MaxInFlight = 1
		load.Count = trial.Pods
		return load, model.LimitFromFlag
	case r.config.Kind == model.Check:
		load.Pacer = workload.Closed(shape.QPS)
	default:
		load.Pacer = workload.Shaped(shape, trial.Length, r.random(arrivalStream))
		if flags.Shape != (model.Shape{}) {
			load.Shape = shape
		}
	}
	load.Count = trial.Pods
	if trial.WithMix {
		load.Count *= 2
	}
	if load.Count > 0 {
		// The nodes reach the stored run's steady state only after a few pod lifetimes.
		latency := r.Anomaly.Stored.Latency
		warmUpSeconds := 3 * (latency[model.StartLatency].P50Ms + latency[model.TerminateLatency].P50Ms) / 1000
		load.Count = max(load.Count, shape.Burst+int(shape.QPS*warmUpSeconds))
	}
	return load, limitSource
}

func (r *reproducer) plannerOf(trial *repro.Trial) workload.Planner {
	if len(trial.Plans) == 0 {
		return r.storedMix
	}
	own := workload.Repeat(withOnlyFaults(r.config.Plan.Chaos, trial.Plans), math.MaxInt32)
	isMixTurn := true
	return func() (model.Plan, bool) {
		isMixTurn = trial.WithMix && !isMixTurn
		if isMixTurn {
			return r.storedMix()
		}
		return own()
	}
}

// withOnlyFaults drops each fault that only the stored result names, and not the user.
func withOnlyFaults(allowed map[model.Fault]float64, stored []model.Plan) []model.Plan {
	plans := slices.Clone(stored)
	for i := range plans {
		if _, isAllowed := allowed[plans[i].Chaos.Fault]; !isAllowed {
			plans[i].Chaos = model.FaultPlan{}
		}
	}
	return plans
}
