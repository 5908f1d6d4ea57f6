package run

import (
	"cmp"
	"math"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

// This file turns a trial of a repro into a load.

// Run implements repro.Runner.
func (r *reproducer) Run(trial repro.Trial) *result.Summary {
	if r.stops.Interrupt.Err() != nil {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(r.preflight.Environment.Nodes), func(n room.Node) bool { return len(trial.Nodes) > 0 && !slices.Contains(trial.Nodes, n.Name) })
	load := r.engineLoad(r.loadOf(&trial, nodes))
	load.IsEnough, load.Earlier, load.Nodes = trial.IsEnough, r.stuck, room.Names(nodes)
	// A class that gets no pod would make the trial inconclusive.
	isIdle := func(class string) bool {
		isInMix := trial.WithMix && slices.Contains(r.storedClasses, class)
		return !isInMix && !slices.ContainsFunc(trial.Plans, func(plan model.Plan) bool { return plan.Variant == class })
	}
	load.Judge.Versus = slices.DeleteFunc(load.Judge.Versus, isIdle)
	load.Info.Environment.Versus = slices.DeleteFunc(slices.Clone(load.Info.Environment.Versus), func(class model.Class) bool { return isIdle(class.Name) })

	agents := r.agents
	if len(trial.Nodes) > 0 {
		agents = agents.Only(trial.Nodes)
	}
	surveyor := r.survey(&load, agents, r.Fault.Rule.Name == model.Cgroup.Rule())
	if r.config.NodeChecks && !r.Fault.IsOfPods() {
		monitor := leak.Baseline(r.stops.Interrupt, r.preflight.Session, load.Nodes)
		load.During, load.After = append(load.During, monitor.Sample), append(load.After, monitor.Finish)
	}
	var stuck []string
	leftovers := engine.Observer{WithControls: true, Reached: func(milestone model.Milestone, state *model.PodState) {
		if milestone == model.Recorded && !state.Removed {
			stuck = append(stuck, state.Name)
		}
	}}
	disk, closeDisk := newQueue(diskQueueDepth)
	screen, closeScreen := newQueue(screenQueueDepth)
	ended, err := engine.Run(r.stops.Interrupt, load, trial.Observer, surveyor, leftovers, r.observer(disk, r.config.Simulated), r.trialView(screen, &trial))
	r.pods.Flush()
	closeDisk()
	closeScreen()
	if err != nil {
		if r.stops.Interrupt.Err() == nil {
			r.sum.Summary.RunErrors = append(r.sum.Summary.RunErrors, err.Error())
		}
		return nil
	}
	for _, name := range stuck {
		r.stuck[name] = true
	}
	r.sum = *r.plus(ended)
	r.terminal.TrialDone(trial.Title, trial.Count(), ended.Summary.EndedAt.Sub(ended.Summary.StartedAt))
	if ended.Summary.Interrupted {
		return nil
	}
	return &ended.Summary
}

func (r *reproducer) loadOf(trial *repro.Trial, nodes []room.Node) (workload.Load, model.CapSource) {
	flags, share := r.config.Load, 1.0
	load := workload.Load{Scenarios: slices.Clone(r.preflight.Scenarios), Planner: r.plannerOf(trial), BackgroundBatch: backgroundBatchPerNode * max(len(nodes), 1)}
	if len(trial.Nodes) > 0 {
		share = float64(len(trial.Nodes)) / float64(max(cmp.Or(len(r.preflight.Environment.Nodes), len(r.Fault.Stored.Nodes)), len(trial.Nodes)))
		for i := range load.Scenarios {
			load.Scenarios[i] = load.Scenarios[i].Pinned(trial.Nodes...)
		}
	}
	part := func(whole int) int { return int(math.Ceil(share * float64(whole))) }
	shape := cmp.Or(flags.Shape, model.Shape{QPS: flags.QPS})
	shape.QPS, shape.RampTo, shape.Burst, shape.Background = share*shape.QPS, share*shape.RampTo, part(shape.Burst), part(shape.Background)
	if trial.Length == 0 {
		shape.QPS, shape.RampTo = max(shape.QPS, shape.RampTo), 0
	}
	var capSource model.CapSource
	if load.MaxInFlight, capSource = r.cap(nodes); flags.MaxInFlight > 0 {
		load.MaxInFlight = part(load.MaxInFlight)
	}
	switch {
	case trial.Alone:
		const promptly = 20
		load.Pacer, load.MaxInFlight, load.Count = workload.Closed(promptly), 1, trial.Pods
		return load, model.CapFromFlag
	case r.config.Kind == model.Check:
		load.Pacer = workload.Closed(shape.QPS)
	default:
		if load.Pacer = workload.Shaped(shape, trial.Length, r.random(arrivalStream)); flags.Shape != (model.Shape{}) {
			load.Shape = shape
		}
	}
	if load.Count = trial.Pods; trial.WithMix {
		load.Count *= 2
	}
	if load.Count > 0 {
		// The nodes are only as busy as they were once the first pods have lived and gone.
		latency := r.Fault.Stored.Latency
		lives := 3 * (latency[model.StartLatency].P50Ms + latency[model.TerminateLatency].P50Ms) / 1000
		load.Count = max(load.Count, shape.Burst+int(shape.QPS*lives))
	}
	return load, capSource
}

func (r *reproducer) plannerOf(trial *repro.Trial) workload.Planner {
	if len(trial.Plans) == 0 {
		return r.storedMix
	}
	own, isMixTurn := workload.Repeat(trial.Plans, math.MaxInt32), true
	return func() (model.Plan, bool) {
		if isMixTurn = trial.WithMix && !isMixTurn; isMixTurn {
			return r.storedMix()
		}
		return own()
	}
}

// trialView shows how a trial goes: at each tick on a terminal, and now and then elsewhere.
func (r *reproducer) trialView(screen queue, trial *repro.Trial) engine.Observer {
	var shown time.Duration
	alerts := &alerts{terminal: r.terminal, screen: screen}
	return engine.Observer{
		Observed: alerts.observed,
		Ticked: func(status engine.Status) bool {
			if r.terminal.IsLive() || status.Elapsed-shown >= progressInterval {
				shown = status.Elapsed
				count, left := trial.Count(), r.Budget-time.Since(r.sum.Summary.StartedAt)
				screen.offer(func() { r.terminal.TrialProgress(trial.Title, count, left) })
			}
			return false
		},
	}
}
