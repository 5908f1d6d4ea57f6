// Package engine runs one load, or replays one. Its loop alone touches the state of the pods, so
// that needs no locks: workers, watches and other sources send it observations on one channel.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

const (
	tickInterval = 500 * time.Millisecond
	inboxSize    = 1024
	// batchSize observations are judged between two looks at the schedule. The loop is behind while more than
	// that wait. It has caught up after catchUpTime with fewer, since the watch may have a backlog of its own.
	batchSize   = inboxSize / 4
	catchUpTime = 20 * time.Millisecond
	// stallLimit is a pause of podchurn's own, after which what it reads is too old to time.
	stallLimit = 5 * time.Second
	// lateCreateWait gives a create that seemed to fail time to show up in the watch.
	lateCreateWait = 2 * time.Second
)

// Load is a workload, where it goes, and what it is held to.
type Load struct {
	workload.Load
	API     workload.API
	Watches watch.Sources
	// During run beside the load until it has drained. After run next, in order, with Run's ctx.
	During, After []Source

	Judge model.JudgeConfig
	Info  model.RunInfo
	// OutageLimit is how long the API server may be lost, or refuse every create. Thresholds count from WarmUp.
	OutageLimit, WarmUp      time.Duration
	FailFast, IgnorePressure bool
	// Nodes are those that the pods may go to, where that is known.
	Nodes    []string
	Metrics  stats.MetricsSink
	Redactor *redact.Redactor
	// IsEnough, where set, is asked at each tick. It ends the creates, and leaves each pod to its plan.
	IsEnough func() bool
	// Earlier names the pods that earlier loads could not remove. This one does not see them.
	Earlier map[string]bool
	// Abort gives up the wait for the drain.
	Abort <-chan struct{}
	// Halted, where set, ends when going on could do harm. Every pod is then deleted, and its cause is the reason.
	Halted context.Context
}

// Status is the state of a load at a tick.
type Status struct {
	stats.Reader
	// Elapsed starts again when the background pods are up, which ends the Filling.
	Elapsed          time.Duration
	Filling, Loading bool
}

type loop struct {
	*pipeline
	load   Load
	driver *workload.Driver
	inbox  chan model.Observation
	// received is reused, so that an observation costs no allocation.
	received model.Observation
	// interrupt and halted are nil once they have been seen.
	interrupt, halted <-chan struct{}

	start, woke time.Time
	// refusedSince is the first of the creates that have failed in a row.
	refusedSince, lastRefusal time.Time
	// cutOff says that the API server is lost, so that there is no use in draining.
	loadEnded, cutOff bool
	// spared has the nodes that have been under pressure.
	spared []string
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
	reports := startSources(running, load.During...)

	l.start, l.woke = time.Now(), time.Now()
	l.driver = workload.NewDriver(load.Load, pools, l.start, l.emit)
	began := &model.Observation{Kind: model.Began, At: l.start, Config: &load.Judge, Run: &load.Info}
	load.Redactor.Observation(began)
	driving := Observer{
		WithControls: true,
		Reached:      func(m model.Milestone, state *model.PodState) { l.driver.Reached(m, state, l.woke) },
		Requested:    func(r model.JudgeRequest, state *model.PodState) { l.driver.Requested(r, state, l.woke) },
	}
	if l.pipeline = newPipeline(began, append(observers, driving)); load.Metrics != nil {
		l.MetricsSink = load.Metrics
	}
	l.observe(began)
	l.spin(reports)
	stop()
	for r := range reports {
		l.woke = time.Now()
		l.take(r)
	}
	group.Wait()
	l.finish(ctx)
	return l.snapshot()(), nil
}

func (l *loop) spin(reports <-chan report) {
	ticker, timer := time.NewTicker(tickInterval), time.NewTimer(0)
	defer ticker.Stop()
	defer timer.Stop()
	var wakeAt time.Time
	for {
		if len(l.inbox) > batchSize {
			l.driver.HoldUntil(l.woke.Add(catchUpTime))
		}
		if next := l.driver.Advance(l.woke); !next.IsZero() && !next.Equal(wakeAt) {
			wakeAt = next
			timer.Reset(time.Until(next))
		}
		if !l.loadEnded && !l.driver.Loading() {
			l.loadEnded = true
			l.emit(model.Observation{Kind: model.LoadEnded})
		}
		if l.cutOff || l.driver.Drained() && l.woke.Sub(l.lastRefusal) >= lateCreateWait && !l.judge.IsHolding() {
			return
		}
		// An observation waits for a wake-up that is near. Its sender has stamped it, so no latency
		// changes, but a delete that is aimed by it can slip by that wait.
		inbox := l.inbox
		if len(inbox) == 0 && !wakeAt.IsZero() && wakeAt.Sub(l.woke) <= workload.ShortWait {
			inbox = nil
		}
		select {
		case o := <-inbox:
			l.wake()
			l.receive(o)
			l.receiveBatch()
		case r, open := <-reports:
			if l.wake(); open {
				l.take(r)
			} else {
				reports = nil
			}
		case <-timer.C:
			l.wake()
			l.receiveBatch()
			wakeAt = time.Time{}
		case <-ticker.C:
			l.wake()
			l.tick()
		case <-l.interrupt:
			l.wake()
			l.interrupted()
		case <-l.halted:
			l.wake()
			l.halted = nil
			l.stop("")
			l.emit(model.Observation{Kind: model.RunError, Message: "the run stopped early: " + context.Cause(l.load.Halted).Error()})
		case <-l.load.Abort:
			l.wake()
			l.stop("")
			l.cutOff = true
		}
	}
}

// finish runs the sources that follow the drain. An interrupt is still heard at once.
func (l *loop) finish(ctx context.Context) {
	l.woke = time.Now()
	l.emit(model.Observation{Kind: model.Drained})
	for _, source := range l.load.After {
		for reports, open := startSources(ctx, source), true; open; {
			var r report
			select {
			case r, open = <-reports:
			case <-l.interrupt:
			}
			if l.woke = time.Now(); l.interrupt != nil && ctx.Err() != nil {
				l.interrupted()
			}
			if r.judged != nil {
				l.take(r)
			}
		}
	}
	l.emit(model.Observation{Kind: model.Ended})
}

func (l *loop) interrupted() {
	l.interrupt = nil
	l.stop("")
	l.emit(model.Observation{Kind: model.Interrupted})
}

// wake reads the clock. A process that was suspended has missed events as surely as one that
// lost its watch.
func (l *loop) wake() {
	before := l.woke
	l.woke = time.Now()
	// The monotonic clock stops while the machine sleeps. Round(0) leaves the wall clock, which does not.
	if stall := max(l.woke.Sub(before), l.woke.Round(0).Sub(before.Round(0))); stall > stallLimit {
		message := fmt.Sprint("podchurn itself was stalled for ", stall.Round(time.Second))
		l.observe(&model.Observation{Kind: model.WatchLost, At: before, Failure: &model.Failure{Verb: "watch", Cause: model.Timeout, Message: message}})
	}
}

// emit observes something of the loop's own.
func (l *loop) emit(o model.Observation) {
	if o.At = l.woke; o.Kind == model.LoadBegan {
		l.start = l.woke
	}
	l.load.Redactor.Observation(&o)
	l.observe(&o)
}

func (l *loop) receiveBatch() {
	for range min(len(l.inbox), batchSize) {
		l.receive(<-l.inbox)
	}
}

func (l *loop) receive(received model.Observation) {
	o := &l.received
	*o = received
	if o.IsPodEvent() && l.load.Earlier[o.Pod.Name] {
		return
	}
	l.load.Redactor.Observation(o)
	switch l.observe(o); {
	case o.Kind == model.NodeSeen, o.Kind == model.Evicted:
		l.spareNode(o)
	case o.Kind == model.SlotMissed:
		l.driver.Missed(o.Request.Name)
	case o.Kind == model.CreateAnswered && o.Failure == nil:
		l.refusedSince = time.Time{}
	case o.Kind == model.CreateAnswered && o.Failure.Cause == model.Terminating:
		l.stop("the run stopped early, because someone is deleting its namespace")
	case o.Kind == model.CreateAnswered:
		if l.lastRefusal, l.refusedSince = o.At, cmp.Or(l.refusedSince, o.At); o.At.Sub(l.refusedSince) >= l.load.OutageLimit {
			l.stop(fmt.Sprintf("the run stopped early, after every create had failed for %s: %s", model.Duration(l.load.OutageLimit), o.Failure.Message))
		}
	case o.Kind == model.DeleteAnswered && o.Failure != nil && o.Failure.Cause != model.NotFound:
		l.driver.DeleteFailed(o.Request.Name, l.woke)
	}
}

func (l *loop) tick() {
	l.emit(model.Observation{Kind: model.Tick})
	if lost := l.OutageBegan(); !lost.IsZero() && l.woke.Sub(lost) >= l.load.OutageLimit {
		l.cutOff = true
		l.stop("")
		l.emit(model.Observation{Kind: model.RunError, Message: fmt.Sprint("the run stopped early, after the API server had been out of reach for ", model.Duration(l.load.OutageLimit))})
	}
	if l.driver.CapIsStuck() {
		l.stop("the run stopped early, because pods that will not go fill its cap")
	}
	if l.load.IsEnough != nil && l.load.IsEnough() {
		l.driver.Finish()
	}
	if l.load.FailFast {
		if rule := verdict.CertainFailure(l.Violated(), l.load.Info.Settings.Allow); rule != "" {
			l.load.FailFast = false
			l.stop("--fail-fast stopped the run at " + rule)
		}
	}
	status := Status{Reader: l.Tally, Elapsed: l.woke.Sub(l.start), Filling: l.driver.StartingBackground(), Loading: l.driver.Loading()}
	if l.load.WarmUp > 0 && status.Elapsed >= l.load.WarmUp && status.Loading {
		l.load.WarmUp = 0
		l.RestartThresholds()
	}
	for i := range l.observers {
		if ticked := l.observers[i].Ticked; ticked != nil && ticked(status) {
			l.driver.Clear(l.woke)
		}
	}
}

// stop ends the load and deletes every pod. A mishap counts only if it cut the load short.
func (l *loop) stop(mishap string) {
	if mishap != "" && l.driver.Loading() {
		l.emit(model.Observation{Kind: model.RunError, Message: mishap})
	}
	l.driver.Stop(l.woke)
}
