// Package engine runs one load, or replays one. Its loop alone touches the state of the pods, so
// that needs no locks: workers, watches and other sources send it observations on one channel.
package engine

import (
	"context"
	"sync"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

// Load is a workload, the cluster that it is sent to, and how it is judged.
type Load struct {
	workload.Load
	API     workload.API
	Watches watch.Sources
	// The During sources run until the load has drained. The After sources run next, in order, with Run's ctx.
	During, After []Source

	Judge model.JudgeConfig
	Info  model.RunInfo
	// OutageLimit is how long the API server may be unreachable, or refuse every create.
	OutageLimit time.Duration
	// WarmUp is the time at the start whose samples thresholds ignore.
	WarmUp         time.Duration
	FailFast       bool
	IgnorePressure bool
	// EndsPod, if set, picks the findings whose pod is deleted at once. It might wait for expectations that it can no longer meet.
	EndsPod func(*model.Finding) bool
	// Nodes are those that the pods may go to, where that is known.
	Nodes    []string
	Metrics  stats.MetricsSink
	Redactor *redact.Redactor
	// IsEnough, where set, is called at each tick. True ends the creates; the pods in flight still follow their plans.
	IsEnough func() bool
	// StuckPods names the pods that earlier loads could not remove. This load ignores them.
	StuckPods map[string]bool
	// Abort, once closed, ends the load without waiting for the drain.
	Abort <-chan struct{}
	// Halted, where set, ends when going on could do harm. Every pod is then deleted, and its cause is the reason.
	Halted context.Context
}

// Run sends a load and drains it. The end of ctx interrupts it: every pod is then deleted.
// An error means that it could not begin.
func Run(ctx context.Context, load Load, observers ...Observer) (*result.Result, error) {
	l := &loop{load: load, inbox: make(chan model.Observation, inboxSize), interrupt: ctx.Done()}
	if load.Halted != nil {
		if load.Halted.Err() != nil {
			return nil, context.Cause(load.Halted)
		}
		l.halted = load.Halted.Done()
	}
	fanIn, err := watch.Open(ctx, load.Watches, l.inbox)
	if err != nil {
		return nil, err
	}
	pools := workload.NewPools(load.API, load.Load, l.inbox)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	group.Go(func() { fanIn.Run(running) })
	group.Go(func() { _ = pools.Run(running) }) // Workers report their errors as observations.
	events := startSources(running, load.During...)

	l.start = time.Now()
	l.wokeAt = time.Now()
	l.driver = workload.NewDriver(load.Load, pools, l.start, l.emit)
	began := &model.Observation{Kind: model.Began, At: l.start, Config: &load.Judge, Run: &load.Info}
	load.Redactor.Observation(began)
	driverObserver := Observer{
		WithControls: true,
		Reached:      func(m model.Milestone, state *model.PodState) { l.driver.Reached(m, state, l.wokeAt) },
		Requested:    func(r model.JudgeRequest, state *model.PodState) { l.driver.Requested(r, state, l.wokeAt) },
	}
	if load.EndsPod != nil {
		driverObserver.Tripped = func(finding *model.Finding) {
			if load.EndsPod(finding) {
				l.driver.End(finding.Pod, l.wokeAt)
			}
		}
	}
	l.pipeline = newPipeline(began, append(observers, driverObserver))
	if load.Metrics != nil {
		l.MetricsSink = load.Metrics
	}
	l.observe(began)
	l.runUntilDrained(events)
	stop()
	for event := range events {
		l.wokeAt = time.Now()
		l.judgeSourceEvent(event)
	}
	group.Wait()
	l.finish(ctx)
	return l.snapshot()(), nil
}
