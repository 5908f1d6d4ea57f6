package run

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

const (
	screenQueueDepth = 64
	// progressInterval is how often a step or a trial is shown where there is no terminal.
	progressInterval = 15 * time.Second
)

func (c *churn) describeLoad() string {
	load, scenarios := &c.config.Load, len(c.preflight.Scenarios)
	if c.config.Kind == model.Check {
		return fmt.Sprintf("each scenario to its end (scenarios: %d, pods: %d)", scenarios/len(c.preflight.Environment.Classes()), scenarios*load.Rounds)
	}
	text := cmp.Or(load.Shape.String(), result.Number(load.QPS)+" pods/s")
	if load.Duration > 0 {
		text += " for " + model.Duration(load.Duration).String()
	}
	if load.Count > 0 {
		text += fmt.Sprintf(", up to %d pods", load.Count)
	}
	return text
}

// liveView shows progress at each tick on a terminal, and at each window's end elsewhere.
func (c *churn) liveView(screen queue, maxInFlight int) engine.Observer {
	terminal, load := c.config.Terminal, &c.config.Load
	var warnedOfCap, windowEnded bool
	alerts := &alerts{terminal: terminal, screen: screen}
	return engine.Observer{
		Tripped:    alerts.tripped,
		Checkpoint: func(window *stats.Window, _ func() *result.Result) { windowEnded = window != nil },
		Observed: func(o *model.Observation) {
			if alerts.observed(o); o.Kind == model.Interrupted {
				screen.offer(func() { terminal.Note("interrupted: cleaning up; signal again to skip the wait") })
			} else if o.Kind == model.Drained && len(c.agents) > 0 && c.stops.Interrupt.Err() == nil {
				screen.offer(func() {
					terminal.Status(fmt.Sprint("giving the nodes up to ", model.Duration(model.ReleaseTime), " to release what the pods held"))
				})
			}
		},
		Ticked: func(status engine.Status) bool {
			if !warnedOfCap && status.CapHasFilled() {
				warnedOfCap = true
				screen.offer(func() {
					terminal.Note(fmt.Sprintf("the cap of %d pods in flight is full: from here on the cluster sets the pace", maxInFlight))
				})
			}
			if !windowEnded && !terminal.IsLive() {
				return false
			}
			p := &report.Progress{
				Simulated: c.config.Simulated, Elapsed: status.Elapsed, Left: load.Duration - status.Elapsed, Rate: status.Throughput(), Pods: status.Pods(), Cap: maxInFlight,
				Start: status.Percentiles(model.StartLatency), Terminate: status.Percentiles(model.TerminateLatency),
				Draining: !status.Loading, Outage: !status.OutageBegan().IsZero(), Planned: load.Rounds * len(c.preflight.Scenarios),
				InFlight: status.InFlight(), Shape: load.Shape, Filling: status.Filling, Rules: alerts.rules,
			}
			p.Violations, p.Warnings = status.Anomalies()
			byCount := model.Seconds(float64(load.Count-p.Pods.Churned()) / cmp.Or(p.Rate.Achieved, p.Rate.Requested, 1))
			if load.Shape.Burst > 0 {
				byCount = model.Seconds(float64(load.Count-load.Shape.Burst)/cmp.Or(p.Rate.Requested, math.Inf(1))) - status.Elapsed
			}
			if load.Count > 0 && (load.Duration == 0 || byCount < p.Left) {
				p.Left = byCount
			}
			windowEnded = false
			screen.offer(func() { terminal.Progress(p) })
			return false
		},
	}
}

// alerts says at once what should not wait for the report.
type alerts struct {
	terminal *report.Terminal
	screen   queue
	// rules has those that have fired, in order. It is only ever appended to, so the screen may read it.
	rules []string
}

func (a *alerts) tripped(finding *model.Finding) {
	if !slices.Contains(a.rules, finding.Rule) {
		first := *finding
		a.rules = append(a.rules, first.Rule)
		a.screen.offer(func() { a.terminal.Fired(&first) })
	}
}

func (a *alerts) observed(o *model.Observation) {
	if message := o.Message; o.Kind == model.RunError || o.Kind == model.Noted {
		a.screen.offer(func() { a.terminal.Note(message) })
	}
}

// stepView shows how a step of a search goes: at each tick on a terminal, and now and then elsewhere.
// It also ends a step that a mishap has made unfair.
func (s *sizer) stepView(screen queue, attempt *capacity.Attempt) engine.Observer {
	var shown time.Duration
	var isUnfair bool
	alerts := &alerts{terminal: s.Terminal, screen: screen}
	return engine.Observer{
		Tripped: alerts.tripped,
		Observed: func(o *model.Observation) {
			alerts.observed(o)
			isUnfair = isUnfair || o.Kind == model.RunError
		},
		Ticked: func(status engine.Status) bool {
			if s.IsLive() || status.Elapsed-shown >= progressInterval {
				shown = status.Elapsed
				p := &report.Progress{Elapsed: status.Elapsed, Left: attempt.Length - status.Elapsed, Pods: status.Pods(), InFlight: status.InFlight(), Start: status.Percentiles(model.StartLatency)}
				screen.offer(func() { s.StepProgress(&attempt.Step, p) })
			}
			return isUnfair
		},
	}
}
