package run

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"podchurn/internal/model"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

const (
	tickInterval = 500 * time.Millisecond
	inboxSize    = 1024
	// stallLimit is a pause of podchurn's own, after which what it reads is too old to time.
	stallLimit = 5 * time.Second
	// lateCreateWait gives a create that seemed to fail time to show up in the watch.
	lateCreateWait = 2 * time.Second
)

// watcher is what a load is run for. Its methods are called by the loop, and must not block.
type watcher interface {
	observed(*model.Observation)
	reached(model.Milestone, *model.PodState)
	found(model.Finding)
	ticked()
	interrupted()
}

// loop is one load. It alone touches the pods' state, so that needs no locks.
type loop struct {
	*session
	load    workload.Config
	watcher watcher
	tally   *stats.Tally
	judge   *verify.Judge
	driver  *workload.Driver
	inbox   chan model.Observation

	start, now time.Time
	// loadEnd is when creating stopped.
	loadEnd time.Time
	// The cluster sets the pace from when the cap first fills until the drain has half emptied it.
	capFilled, capEased mark
	// refusedSince is the first of the creates that have failed in a row.
	refusedSince, lastRefusal time.Time
	mishaps                   []string
	// cutOff says that the API server is lost, so that there is no use in draining.
	cutOff bool
}

// mark is a moment, and the pods removed by then.
type mark struct {
	at      time.Time
	removed int
}

func (l *loop) mark() mark { return mark{l.now, l.tally.Pods().Removed} }

// newLoop returns a loop that has not begun. Its clock starts when it runs.
func (s *session) newLoop(load workload.Config, w watcher) *loop {
	load.NameInfix = Token()
	if s.preflight.CanaryStart > 0 {
		// The canary may have had to pull the image.
		load.StartGuess = min(s.preflight.CanaryStart, 10*time.Second)
	} else {
		load.StartGuess = 2 * time.Second
	}
	return &loop{session: s, load: load, watcher: w, inbox: make(chan model.Observation, inboxSize)}
}

// run sends the load and drains it. sink may be nil.
func (l *loop) run(sink stats.MetricsSink) error {
	fanIn, err := watch.Open(l.stops.Interrupt, l.cluster.Sources(), l.inbox)
	if err != nil {
		return err
	}
	pools := workload.NewPools(l.cluster, l.load, l.inbox)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var group errgroup.Group
	group.Go(func() error { return fanIn.Run(ctx) })
	group.Go(func() error { return pools.Run(ctx) })
	group.Go(func() error {
		l.cluster.KeepAlive(ctx)
		return nil
	})

	l.start = time.Now()
	l.now, l.tally = l.start, stats.NewTally(l.start, l.config.Thresholds)
	if sink != nil {
		l.tally.MetricsSink = sink
	}
	terms := l.terms()
	l.judge = verify.New(terms, l)
	l.driver = workload.NewDriver(l.load, pools, l.start, l.slot)
	l.observe(model.Observation{Kind: model.Began, At: l.start, Config: &terms})
	l.spin()
	l.judge.Flush()
	cancel()
	return group.Wait()
}

func (l *loop) spin() {
	ticker, timer := time.NewTicker(tickInterval), time.NewTimer(0)
	defer ticker.Stop()
	defer timer.Stop()
	interrupt := l.stops.Interrupt.Done()
	var wakeAt time.Time
	for {
		if next := l.driver.Advance(l.now); !next.IsZero() && !next.Equal(wakeAt) {
			wakeAt = next
			timer.Reset(time.Until(next))
		}
		l.noteLoadEnd()
		if l.cutOff || l.driver.Drained() && l.now.Sub(l.lastRefusal) >= lateCreateWait {
			return
		}
		select {
		case o := <-l.inbox:
			l.wake()
			l.observe(o)
			for range min(len(l.inbox), inboxSize/4) {
				l.observe(<-l.inbox)
			}
		case <-timer.C:
			l.wake()
			wakeAt = time.Time{}
		case <-ticker.C:
			l.wake()
			l.tick()
		case <-interrupt:
			l.wake()
			interrupt = nil
			l.stop("")
			l.judge.Flush()
			l.watcher.interrupted()
		case <-l.stops.Abort.Done():
			l.wake()
			l.stop("")
			return
		}
	}
}

// wake reads the clock. A process that was suspended has missed events as surely as one that
// lost its watch.
func (l *loop) wake() {
	before := l.now
	if l.now = time.Now(); l.now.Sub(before) > stallLimit {
		message := fmt.Sprint("podchurn itself was stalled for ", l.now.Sub(before).Round(time.Second))
		l.observe(model.Observation{Kind: model.WatchLost, At: before, Failure: &model.Failure{Verb: "watch", Cause: model.Timeout, Message: message}})
	}
}

func (l *loop) observe(o model.Observation) {
	l.watcher.observed(&o)
	l.tally.Observe(&o)
	l.judge.Observe(o)
	switch {
	case o.Kind == model.SlotMissed:
		l.driver.Missed(o.Request.Name)
	case o.Kind == model.CreateAnswered && o.Failure == nil:
		l.refusedSince = time.Time{}
	case o.Kind == model.CreateAnswered:
		if l.lastRefusal = o.At; l.refusedSince.IsZero() {
			l.refusedSince = o.At
		}
		if o.At.Sub(l.refusedSince) >= l.config.OutageLimit {
			l.stop(fmt.Sprintf("the run stopped early, after every create had failed for %s: %s", model.Duration(l.config.OutageLimit), o.Failure.Message))
		}
	case o.Kind == model.DeleteAnswered && o.Failure != nil && o.Failure.Cause != model.NotFound:
		l.driver.DeleteFailed(o.Request.Name, l.now)
	}
}

func (l *loop) tick() {
	l.observe(model.Observation{Kind: model.Tick, At: l.now})
	if lost := l.tally.OutageBegan(); !lost.IsZero() && l.now.Sub(lost) >= l.config.OutageLimit {
		l.cutOff = true
		l.stop("")
		l.mishaps = append(l.mishaps, fmt.Sprintf("the run stopped early, after the API server had been out of reach for %s", model.Duration(l.config.OutageLimit)))
	}
	if l.driver.Jammed() {
		l.stop("the run stopped early, because pods that will not go fill its cap")
	}
	l.watcher.ticked()
}

// stop ends the load and deletes every pod. A mishap counts only if it cut the load short.
func (l *loop) stop(mishap string) {
	if mishap != "" && l.driver.Loading() {
		l.mishaps = append(l.mishaps, mishap)
	}
	l.driver.Stop(l.now)
	l.noteLoadEnd()
}

func (l *loop) noteLoadEnd() {
	if l.driver.Loading() {
		return
	}
	if l.loadEnd.IsZero() {
		l.loadEnd = l.now
	}
	if pods := l.tally.Pods(); l.capEased.at.IsZero() && 2*(pods.Created-pods.Removed) <= l.load.MaxInFlight {
		l.capEased = l.mark()
	}
}

func (l *loop) slot(hold model.Hold) {
	l.tally.Slot(hold)
	if l.capFilled.at.IsZero() && (hold == model.HeldByCap || hold == model.HeldByScheduler) {
		l.capFilled = l.mark()
	}
}

// Reached implements verify.Listener.
func (l *loop) Reached(milestone model.Milestone, life *model.PodState) {
	l.tally.Reached(milestone, life)
	l.driver.Reached(milestone, life, l.now)
	l.watcher.reached(milestone, life)
}

// Measured implements verify.Listener.
func (l *loop) Measured(latency model.Latency, life *model.PodState, took time.Duration) {
	l.tally.Measured(latency, life, took)
}

// Exposed implements verify.Listener.
func (l *loop) Exposed(rule string, life *model.PodState) { l.tally.Exposed(rule, life) }

// Tripped implements verify.Listener.
func (l *loop) Tripped(rule string, severity model.Severity, life *model.PodState) {
	l.tally.Tripped(rule, severity, life)
	if !l.config.FailFast || severity != model.Violation {
		return
	}
	// An allowed rate is only broken once the whole of the 95% interval is beyond it.
	if allowance, allowed := l.config.Allow[rule]; !allowed || l.tally.RateOf(rule).Low > allowance {
		l.stop("--fail-fast stopped the run at " + rule)
	}
}

// Documented implements verify.Listener.
func (l *loop) Documented(finding model.Finding) { l.watcher.found(finding) }
