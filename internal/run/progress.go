package run

import (
	"cmp"
	"fmt"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/workload"
)

func describeLoad(load *workload.Config, kinds int) string {
	if load.Rounds > 0 {
		return fmt.Sprintf("each scenario to its end (scenarios: %d, pods: %d)", kinds, kinds*load.Rounds)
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

func (c *churn) progress() report.Progress {
	l := c.loop
	p := report.Progress{
		Simulated: c.config.Simulated, Elapsed: l.now.Sub(l.start), Rate: l.rate(), Pods: l.tally.Pods(), Cap: l.load.MaxInFlight,
		Start: l.tally.Percentiles(model.StartLatency), Terminate: l.tally.Percentiles(model.TerminateLatency),
		Draining: !l.driver.Loading(), Outage: !l.tally.OutageBegan().IsZero(), Planned: l.load.Rounds * len(l.load.Scenarios),
	}
	p.Violations, p.Warnings = l.tally.Anomalies()
	if p.Left = l.load.Duration - p.Elapsed; l.load.Count > 0 {
		byCount := time.Duration(float64(l.load.Count-p.Pods.Created) / cmp.Or(p.Rate.Achieved, l.load.QPS) * float64(time.Second))
		if l.load.Duration == 0 || byCount < p.Left {
			p.Left = byCount
		}
	}
	return p
}
