package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

const (
	screenQueueDepth = 64
	// progressInterval is how often a step or a trial is shown where there is no terminal.
	progressInterval = 15 * time.Second
)

func (c *churn) describeLoad() string {
	load := &c.config.Load
	if c.config.Kind == model.Check {
		return fmt.Sprintf("each scenario to its end (scenarios: %d, pods: %d)",
			len(c.preflight.Scenarios)/len(c.preflight.Environment.Classes()), c.podsOfCheck())
	}
	text := cmp.Or(load.Shape.String(), result.Number(load.QPS)+" pods/s")
	if load.AutoRate != nil {
		text = load.Shape.WithStream("a rate that the nodes hold")
	}
	if load.Duration > 0 {
		text += " for " + model.Duration(load.Duration).String()
	}
	if load.Count > 0 {
		text += ", up to " + phrase.Count(load.Count, "pod")
	}
	return text
}

// liveView shows progress at each tick on a terminal, and at each window's end elsewhere.
func (c *churn) liveView(screen queue, maxInFlight int) engine.Observer {
	terminal, load := c.config.Terminal, &c.config.Load
	planned := c.podsOfCheck()
	var warnedOfCap, windowEnded bool
	alerts := &alerts{terminal: terminal, screen: screen}
	return engine.Observer{
		Tripped:    alerts.tripped,
		Checkpoint: func(window *stats.Window, _ func() *result.Result) { windowEnded = window != nil },
		Observed: func(o *model.Observation) {
			alerts.observed(o)
			if o.Kind == model.Interrupted {
				screen.offer(func() { terminal.Note("interrupted: cleaning up; signal again to skip the wait") })
			}
			if o.Kind == model.Drained && len(c.agents) > 0 && c.stops.Interrupt.Err() == nil {
				screen.offer(func() {
					terminal.Status("waiting for the nodes to release the pods' resources")
				})
			}
		},
		Ticked: func(status engine.Status) bool {
			if !warnedOfCap && status.InFlightLimitReached() {
				warnedOfCap = true
				screen.offer(func() {
					terminal.Note(fmt.Sprintf("--max-in-flight (%d pods) is reached: from now on the cluster limits the rate", maxInFlight))
				})
			}
			if !windowEnded && !terminal.IsLive() {
				return false
			}
			p := &report.Progress{
				Simulated:          c.config.Simulated,
				Elapsed:            status.Elapsed,
				Left:               load.Duration - status.Elapsed,
				Rate:               status.Throughput(),
				Pods:               status.Pods(),
				Cap:                maxInFlight,
				Start:              status.Percentiles(model.StartLatency),
				Terminate:          status.Percentiles(model.TerminateLatency),
				Draining:           !status.Loading,
				Outage:             !status.OutageBegan().IsZero(),
				Planned:            planned,
				InFlight:           status.InFlight(),
				Shape:              load.Shape,
				StartingBackground: status.StartingBackground,
				Rules:              alerts.rules,
			}
			p.Violations, p.Warnings = status.Anomalies()
			byCount := load.timeUntilCount(p)
			if load.Count > 0 && (load.Duration == 0 || byCount < p.Left) {
				p.Left = byCount
			}
			windowEnded = false
			screen.offer(func() { terminal.Progress(p) })
			return false
		},
	}
}

// timeUntilCount estimates how long the load needs to reach --count.
func (f *LoadFlags) timeUntilCount(p *report.Progress) time.Duration {
	if f.Shape.Burst == 0 {
		rate := cmp.Or(p.Rate.Achieved, p.Rate.Requested, 1)
		return model.Seconds(float64(f.Count-p.Pods.Churned()) / rate)
	}
	if p.Rate.Requested == 0 {
		return -p.Elapsed
	}
	// The first wave is sent at the start.
	return model.Seconds(float64(f.Count-f.Shape.Burst)/p.Rate.Requested) - p.Elapsed
}

// alerts prints each rule's first finding, and each run error and note, as it occurs. A known finding does not hide
// the rule's first new one.
type alerts struct {
	terminal *report.Terminal
	screen   queue
	run      *model.RunInfo
	// rules has those that have fired, in order. It is only ever appended to, so the screen may read it.
	rules []string
	shown []shownAlert
}

type shownAlert struct {
	rule        string
	expectation verdict.Expectation
}

func (a *alerts) tripped(finding *model.Finding) {
	if !slices.Contains(a.rules, finding.Rule) {
		a.rules = append(a.rules, finding.Rule)
	}
	alert := shownAlert{rule: finding.Rule, expectation: verdict.Expect(a.run, finding)}
	if !slices.Contains(a.shown, alert) {
		a.shown = append(a.shown, alert)
		first := *finding
		a.screen.offer(func() { a.terminal.Fired(&first, alert.expectation) })
	}
}

func (a *alerts) observed(o *model.Observation) {
	if o.Kind == model.Began {
		a.run = o.Run
	}
	if o.Kind == model.RunError || o.Kind == model.Noted {
		// The job runs later, and must not hold the loop's observation.
		message := o.Message
		a.screen.offer(func() { a.terminal.Note(message) })
	}
}

// stepView shows how a step of a search goes. It also ends a step after a run error, which invalidates its measurement.
func (s *sizer) stepView(screen queue, attempt *capacity.Attempt) engine.Observer {
	var throttle progressThrottle
	var hadRunError bool
	alerts := &alerts{terminal: s.Terminal, screen: screen}
	return engine.Observer{
		Tripped: alerts.tripped,
		Observed: func(o *model.Observation) {
			alerts.observed(o)
			hadRunError = hadRunError || o.Kind == model.RunError
		},
		Ticked: func(status engine.Status) bool {
			if throttle.isDue(s.Terminal) {
				p := &report.Progress{
					Shape:              attempt.Load.Shape,
					StartingBackground: status.StartingBackground,
					Elapsed:            status.Elapsed,
					Left:               attempt.Length - status.Elapsed,
					Pods:               status.Pods(),
					InFlight:           status.InFlight(),
					Start:              status.Percentiles(model.StartLatency),
				}
				screen.offer(func() { s.StepProgress(&attempt.Step, p) })
			}
			return hadRunError
		},
	}
}

// progressThrottle shows progress at each tick on a terminal, and every progressInterval elsewhere.
type progressThrottle struct{ shownAt time.Time }

func (p *progressThrottle) isDue(terminal *report.Terminal) bool {
	p.shownAt = cmp.Or(p.shownAt, time.Now())
	if !terminal.IsLive() && time.Since(p.shownAt) < progressInterval {
		return false
	}
	p.shownAt = time.Now()
	return true
}
