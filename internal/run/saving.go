package run

import (
	"errors"
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
)

// This file saves a churn as it goes: it is the watcher of its loop.

// save writes the summary first and then every rendering, and returns the result as it stands
// after any failure to do so.
func (c *churn) save(summary *result.Summary, findings []model.Finding) *result.Result {
	r := &result.Result{Summary: *summary, Findings: findings}
	for known := false; ; known = true {
		if mishap := c.writes.mishap(); mishap != "" {
			known, r.Summary.Mishaps = true, append(slices.Clone(summary.Mishaps), mishap)
		}
		r.Summary.Decide()
		c.writes.note(c.store.WriteSummary(&r.Summary))
		var err error
		r.Windows, err = result.LoadWindows(c.store.Dir)
		c.writes.note(errors.Join(err, report.Render(c.store, r)))
		if known || c.writes.mishap() == "" {
			return r
		}
	}
}

func (c *churn) observed(o *model.Observation) {
	if c.recorder != nil {
		c.recorder.Record(*o)
	}
	if o.Kind == model.Began {
		c.windowEnd = o.At.Add(c.config.Window)
		c.saveSummary()
	}
}

func (c *churn) reached(model.Milestone, *model.PodState) {}

func (c *churn) found(finding model.Finding) {
	c.findings = append(c.findings, finding)
	c.disk.add(func() { c.writes.note(c.store.AddFinding(&finding)) })
}

func (c *churn) interrupted() {
	c.endWindow()
	summary, findings := c.loop.summarise(c.capSource), slices.Clone(c.findings)
	c.disk.add(func() { c.save(summary(), findings) })
	c.screen.offer(func() { c.config.Terminal.Note("interrupted: cleaning up; signal again to skip the wait") })
}

func (c *churn) ticked() {
	l := c.loop
	if !c.warnedCap && !l.capFilled.at.IsZero() {
		c.warnedCap = true
		c.screen.offer(func() {
			c.config.Terminal.Note(fmt.Sprintf("the cap of %d pods in flight is full: from here on the cluster sets the pace", l.load.MaxInFlight))
		})
	}
	isWindowEnd := c.windowEnd.Sub(l.now) < tickInterval/2
	if isWindowEnd {
		c.endWindow()
	}
	if isWindowEnd || c.config.Terminal.IsLive() {
		progress := c.progress()
		c.screen.offer(func() { c.config.Terminal.Progress(&progress) })
	}
}

func (c *churn) endWindow() {
	l := c.loop
	window := l.tally.Roll(l.now)
	window.Simulated = c.config.Simulated
	for c.windowEnd.Sub(l.now) < tickInterval/2 {
		c.windowEnd = c.windowEnd.Add(c.config.Window)
	}
	if c.recorder != nil {
		c.writes.note(c.recorder.Flush())
	}
	c.disk.add(func() { c.writes.note(c.store.AddWindow(&window)) })
	c.saveSummary()
}

func (c *churn) saveSummary() {
	summarise := c.loop.summarise(c.capSource)
	c.disk.add(func() {
		summary := summarise()
		summary.Decide()
		c.writes.note(c.store.WriteSummary(summary))
	})
}
