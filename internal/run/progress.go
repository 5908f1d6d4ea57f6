package run

import (
	"cmp"
	"fmt"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

const screenQueueDepth = 64

func (c *churn) describeLoad() string {
	load, scenarios := &c.config.Load, len(c.preflight.Scenarios)
	if c.config.Kind == model.Check {
		return fmt.Sprintf("each scenario to its end (scenarios: %d, pods: %d)", scenarios/len(c.preflight.Environment.Classes()), scenarios*load.Rounds)
	}
	text := result.Number(load.QPS) + " pods/s"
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
	return engine.Observer{
		Checkpoint: func(window *stats.Window, _ func() *result.Result) { windowEnded = window != nil },
		Observed: func(o *model.Observation) {
			if o.Kind == model.Interrupted {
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
			}
			p.Violations, p.Warnings = status.Anomalies()
			byCount := time.Duration(float64(load.Count-p.Pods.Created) / cmp.Or(p.Rate.Achieved, load.QPS) * float64(time.Second))
			if load.Count > 0 && (load.Duration == 0 || byCount < p.Left) {
				p.Left = byCount
			}
			windowEnded = false
			screen.offer(func() { terminal.Progress(p) })
			return false
		},
	}
}
