package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

const (
	tickInterval = 500 * time.Millisecond
	inboxSize    = 1024
	// batchSize observations are judged between two checks of the schedule. While more than that are queued, the loop
	// is behind and sends no creates. It has caught up after catchUpTime with fewer, since the watch may have a backlog of its own.
	batchSize   = inboxSize / 4
	catchUpTime = 20 * time.Millisecond
	// stallLimit is the longest that the process may be paused. After that, queued events are too old to time.
	stallLimit = 5 * time.Second
	// lateCreateWait gives a create that seemed to fail time to show up in the watch.
	lateCreateWait = 2 * time.Second
)

type loop struct {
	*pipeline
	load   Load
	driver *workload.Driver
	inbox  chan model.Observation
	// received is reused, so that an observation costs no allocation.
	received model.Observation
	// interrupt and halted are nil once they have been seen.
	interrupt, halted <-chan struct{}

	start time.Time
	// wokeAt is the loop's clock: the time at which it last woke up.
	wokeAt time.Time
	// createsFailingSince is the first of the creates that have failed in a row.
	createsFailingSince, lastCreateFailure time.Time
	loadEnded                              bool
	// skipDrain is set by an abort, or when the API server is unreachable.
	skipDrain bool
	// pressuredNodes have reported pressure, or have evicted a pod.
	pressuredNodes []string
}

func (l *loop) runUntilDrained(events <-chan sourceEvent) {
	ticker := time.NewTicker(tickInterval)
	timer := time.NewTimer(0)
	defer ticker.Stop()
	defer timer.Stop()
	var wakeAt time.Time
	for {
		if len(l.inbox) > batchSize {
			l.driver.HoldUntil(l.wokeAt.Add(catchUpTime))
		}
		if next := l.driver.Advance(l.wokeAt); !next.IsZero() && !next.Equal(wakeAt) {
			wakeAt = next
			timer.Reset(time.Until(next))
		}
		if !l.loadEnded && !l.driver.Loading() {
			l.loadEnded = true
			l.emit(model.Observation{Kind: model.LoadEnded})
		}
		if l.skipDrain || l.driver.Drained() && l.wokeAt.Sub(l.lastCreateFailure) >= lateCreateWait && !l.judge.IsHolding() {
			return
		}
		// If the timer is about to fire, observations wait for it, which saves a wake-up. Their senders have
		// stamped them, so no latency changes, but a delete that one triggers can be late by that wait.
		inbox := l.inbox
		if len(inbox) == 0 && !wakeAt.IsZero() && wakeAt.Sub(l.wokeAt) <= workload.ShortWait {
			inbox = nil
		}
		select {
		case o := <-inbox:
			l.wake()
			l.receive(o)
			l.receiveBatch()
		case event, open := <-events:
			l.wake()
			if open {
				l.judgeSourceEvent(event)
			} else {
				events = nil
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
			l.emitRunError("the run stopped early: " + context.Cause(l.load.Halted).Error())
		case <-l.load.Abort:
			l.wake()
			l.stop("")
			l.skipDrain = true
		}
	}
}

// finish runs the sources that follow the drain. An interrupt is still handled at once.
func (l *loop) finish(ctx context.Context) {
	l.wokeAt = time.Now()
	l.emit(model.Observation{Kind: model.Drained})
	for _, source := range l.load.After {
		l.runAfterSource(ctx, source)
	}
	l.emit(model.Observation{Kind: model.Ended})
}

func (l *loop) runAfterSource(ctx context.Context, source Source) {
	events := startSources(ctx, source)
	for open := true; open; {
		var event sourceEvent
		select {
		case event, open = <-events:
		case <-l.interrupt:
		}
		l.wokeAt = time.Now()
		if l.interrupt != nil && ctx.Err() != nil {
			l.interrupted()
		}
		if event.judged != nil {
			l.judgeSourceEvent(event)
		}
	}
}

func (l *loop) interrupted() {
	l.interrupt = nil
	l.stop("")
	l.driver.SkipThaws()
	l.emit(model.Observation{Kind: model.Interrupted})
}

// wake reads the clock. A process that was suspended has missed events as surely as one that
// lost its watch.
func (l *loop) wake() {
	before := l.wokeAt
	l.wokeAt = time.Now()
	// The monotonic clock stops while the machine sleeps. Round(0) leaves the wall clock, which does not.
	if stall := max(l.wokeAt.Sub(before), l.wokeAt.Round(0).Sub(before.Round(0))); stall > stallLimit {
		message := fmt.Sprint("podchurn itself was stalled for ", stall.Round(time.Second))
		failure := &model.Failure{Verb: "watch", Cause: model.Timeout, Message: message}
		l.observe(&model.Observation{Kind: model.WatchLost, At: before, Failure: failure})
	}
}

// emit stamps, redacts and observes an observation that did not come through the inbox.
func (l *loop) emit(o model.Observation) {
	o.At = l.wokeAt
	if o.Kind == model.LoadBegan {
		l.start = l.wokeAt
	}
	l.load.Redactor.Observation(&o)
	l.observe(&o)
}

func (l *loop) emitRunError(message string) {
	l.emit(model.Observation{Kind: model.RunError, Message: message})
}

func (l *loop) receiveBatch() {
	for range min(len(l.inbox), batchSize) {
		l.receive(<-l.inbox)
	}
}

func (l *loop) receive(received model.Observation) {
	o := &l.received
	*o = received
	if o.IsPodEvent() && l.load.StuckPods[o.Pod.Name] {
		return
	}
	l.load.Redactor.Observation(o)
	l.observe(o)
	switch {
	case o.Kind == model.NodeSeen, o.Kind == model.Evicted:
		l.handleNodePressure(o)
	case o.Kind == model.SlotMissed:
		l.driver.Missed(o.Request.Name)
	case o.Kind == model.CreateAnswered && o.Failure == nil:
		l.createsFailingSince = time.Time{}
	case o.Kind == model.CreateAnswered && o.Failure.Cause == model.NamespaceTerminating:
		l.stop("the run stopped early, because someone is deleting its namespace")
	case o.Kind == model.CreateAnswered:
		l.lastCreateFailure = o.At
		l.createsFailingSince = cmp.Or(l.createsFailingSince, o.At)
		if o.At.Sub(l.createsFailingSince) >= l.load.OutageLimit {
			const format = "the run stopped early, after every create had failed for %s: %s"
			l.stop(fmt.Sprintf(format, model.Duration(l.load.OutageLimit), o.Failure.Message))
		}
	case o.Kind == model.DeleteAnswered && o.Failure != nil && o.Failure.Cause != model.NotFound:
		l.driver.DeleteFailed(o.Request.Name, l.wokeAt)
	}
}

func (l *loop) tick() {
	l.emit(model.Observation{Kind: model.Tick})
	if lost := l.OutageBegan(); !lost.IsZero() && l.wokeAt.Sub(lost) >= l.load.OutageLimit {
		l.skipDrain = true
		l.stop("")
		l.emitRunError(fmt.Sprint("the run stopped early, after the API server had been unreachable for ", model.Duration(l.load.OutageLimit)))
	}
	if l.driver.CapIsStuck() {
		l.stop("the run stopped early, because pods stuck in Terminating reached --max-in-flight")
	}
	if l.load.IsEnough != nil && l.load.IsEnough() {
		l.driver.Finish()
	}
	if l.load.FailFast {
		if rule := verdict.CertainFailure(l.Violated(), l.Signatures(), &l.load.Info); rule != "" {
			l.load.FailFast = false
			l.stop("--fail-fast stopped the run at " + rule)
		}
	}
	status := Status{
		Reader:             l.Tally,
		Elapsed:            l.wokeAt.Sub(l.start),
		StartingBackground: l.driver.StartingBackground(),
		Loading:            l.driver.Loading(),
	}
	if l.load.WarmUp > 0 && status.Elapsed >= l.load.WarmUp && status.Loading && !status.StartingBackground {
		l.load.WarmUp = 0
		l.RestartThresholds()
	}
	for i := range l.observers {
		if ticked := l.observers[i].Ticked; ticked != nil && ticked(status) {
			l.driver.Clear(l.wokeAt)
		}
	}
}

// stop ends the load and deletes every pod. The run error, if any, is reported only if that cut the load short.
func (l *loop) stop(runError string) {
	if runError != "" && l.driver.Loading() {
		l.emitRunError(runError)
	}
	l.driver.Stop(l.wokeAt)
}
