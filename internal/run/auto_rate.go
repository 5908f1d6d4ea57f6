package run

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
	"podchurn/internal/workload"
)

// chooseRate runs the search of --qps auto, and gives the run its rate. The search's pods are judged like any
// others, and go to the run's files. So if something goes wrong, it returns their result, and that is the run's.
func (c *churn) chooseRate(maxInFlight int, limitSource model.LimitSource) (*result.Result, error) {
	search := capacity.NewAutoRate(len(c.preflight.Environment.Nodes), maxInFlight)
	load := c.searchLoad(search, maxInFlight, limitSource)
	hasViolation := false
	load.IsEnough = func() bool { return search.IsDone() || hasViolation }

	disk, screen, drain := c.openQueues()
	c.terminal.Status("finding a rate that the nodes hold, which takes up to about 10 minutes")
	// An agent that nobody calls ends by itself.
	agents := c.attachAgents(&load, c.agents, false)
	wear := c.attachWear(&load)
	violations := engine.Observer{Tripped: func(finding *model.Finding) {
		if finding.Severity == model.Violation && verdict.Expect(&load.Info, finding) == verdict.ExpectNew {
			hasViolation = true
		}
	}}
	r, err := engine.Run(c.stops.Interrupt, load, agents, wear, c.observer(disk, c.config.Simulated), violations, c.searchView(search, screen))
	drain()
	if err != nil {
		return nil, err
	}
	s := &r.Summary
	if hasViolation || verdict.IsFarOverAcceptedRate(s) || !search.IsDone() || s.Interrupted || len(s.RunErrors) > 0 || s.Pods.Leftover > 0 {
		s.RunErrors = append(s.RunErrors, "the run ended during the search of --qps auto, so there was no soak")
		verdict.Decide(s)
		return r, nil
	}
	for _, rule := range slices.Sorted(maps.Keys(s.Anomalies)) {
		anomaly := s.Anomalies[rule]
		c.preflight.Notef("the search of --qps auto saw %s in %d of %d %s, which are in no count of this run",
			rule, anomaly.Pods, anomaly.Of, verify.UnitOf(rule))
	}
	c.setRate(search)
	c.discard(c.config)
	return nil, c.openFiles(c.config)
}

// searchView feeds the search, and shows how it goes.
func (c *churn) searchView(search *capacity.AutoRate, screen queue) engine.Observer {
	alerts := &alerts{terminal: c.terminal, screen: screen}
	var throttle progressThrottle
	return engine.Observer{
		Observed: alerts.observed,
		Tripped:  alerts.tripped,
		Reached: func(milestone model.Milestone, state *model.PodState) {
			if milestone != model.Gone || state.Plan.Background {
				return
			}
			if step := search.Removed(time.Now()); step != nil {
				screen.offer(func() { c.terminal.Status("  " + describeStep(*step)) })
			}
		},
		Ticked: func(status engine.Status) bool {
			if throttle.isDue(c.terminal) {
				p := &report.Progress{Elapsed: status.Elapsed, Pods: status.Pods(), InFlight: status.InFlight()}
				screen.offer(func() { c.terminal.SearchProgress(p) })
			}
			return false
		},
	}
}

func (c *churn) setRate(search *capacity.AutoRate) {
	flags := &c.config.Load
	flags.AutoRate = &model.AutoRate{Steps: search.Steps}
	flags.QPS = search.QPS()
	if flags.Shape != (model.Shape{}) {
		flags.Shape.QPS = flags.QPS
	}
	c.preflight.Notef("--qps auto chose %s pods/s, half of the most that got through: %s",
		result.Number(flags.QPS), describeStep(search.Best()))
	if search.IsCutShort {
		c.preflight.Notef("the search of --qps auto ran out of time, since the pods live long, so the nodes may hold more")
	}
	c.showNotes()
}

func describeStep(step model.RateStep) string {
	return fmt.Sprintf("%s pods/s with %s in flight", result.Number(step.PodsPerSecond), phrase.Count(step.InFlight, "pod"))
}

// searchLoad is the run's own mix, beside its background pods. It has no faults, and no limits on its latency, which is meant to rise.
func (c *churn) searchLoad(search *capacity.AutoRate, maxInFlight int, limitSource model.LimitSource) engine.Load {
	pods := c.workload(maxInFlight)
	pods.Pacer = workload.Closed(search.MaxQPS)
	pods.Planner = c.faultlessMix(c.mix())
	pods.InFlight = search.InFlight
	pods.Count = 0
	pods.Shape.Arrivals = ""
	load := c.engineLoad(pods, limitSource)
	load.Judge.DriftAfter = 0
	load.Info.Thresholds = nil
	load.Info.Settings.Chaos = nil
	load.Info.Settings.ChaosStages = nil
	load.Info.Settings.RestartEvery = nil
	return load
}
