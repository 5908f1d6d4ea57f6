package stats

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// Throughput is in pods per second.
type Throughput struct {
	Requested   float64 `json:"requested"`
	Achieved    float64 `json:"achieved"`
	LoadSeconds float64 `json:"loadSeconds"`
	// FillSeconds is the time that the background pods took, before the load.
	FillSeconds float64 `json:"fillSeconds,omitempty"`
	// Cluster is the removals per second at the in-flight limit. It includes pods that were deleted before they reached a node.
	Cluster float64 `json:"cluster,omitempty"`
	// Started is the pods per second in which a container really ran: at the in-flight limit, if that was reached.
	Started float64 `json:"started,omitempty"`
}

// minStartsForRate is the fewest starts at the in-flight limit that Started is computed from.
const minStartsForRate = 5

// loadTiming is what a Throughput is computed from.
type loadTiming struct {
	qps                                   float64
	maxInFlight                           int
	runStart, loadStart, loadEnd, lastRan time.Time
	backgroundGone                        int
	// The cluster sets the rate from when the in-flight limit is first reached until the drain is down to half of it.
	limitReached, limitReleased progress
}

// progress is a moment, and the pods that had been removed, and had run, by then.
type progress struct {
	at           time.Time
	removed, ran int
}

func (t *Tally) progress() progress {
	return progress{at: t.now, removed: t.counts.Pods.Removed - t.timing.backgroundGone, ran: t.counts.Pods.Ran}
}

// InFlight counts the pods that --max-in-flight applies to.
func (t *Tally) InFlight() int { return t.counts.Pods.Churned() - t.progress().removed }

func (t *Tally) countSlot(plan model.Plan, isMissed bool) {
	t.counts.Pods.Slots++
	t.window.Slots++
	t.countWaveSlot(plan.Wave, isMissed)
	if step := t.rampStepAt(t.now); step > 0 && !plan.Background {
		t.counts.Ramp[step-1].Slots++
		t.counts.Ramp[step-1].HeldBack += oneIf(isMissed)
	}
}

func (t *Tally) slotMissed(hold model.Hold) {
	t.counts.Pods.HeldBack++
	t.counts.HeldBackBy[hold]++
	t.window.HeldBack++
	t.MetricsSink.Held(hold)
	if hold == model.HeldByInFlightLimit || hold == model.HeldByScheduler {
		t.timing.limitReached = cmp.Or(t.timing.limitReached, t.progress())
	}
}

func (t *Tally) noteLimitReleased() {
	if !t.timing.loadEnd.IsZero() && 2*t.InFlight() <= t.timing.maxInFlight {
		t.timing.limitReleased = cmp.Or(t.timing.limitReleased, t.progress())
	}
}

// InFlightLimitReached reports whether a slot has been missed because of --max-in-flight.
func (t *Tally) InFlightLimitReached() bool { return !t.timing.limitReached.at.IsZero() }

// Throughput is the rate so far.
func (t *Tally) Throughput() Throughput {
	p := &t.timing
	pods := &t.counts.Pods
	rate := Throughput{
		Requested:   p.qps,
		LoadSeconds: cmp.Or(p.loadEnd, t.now).Sub(p.loadStart).Seconds(),
		FillSeconds: p.loadStart.Sub(p.runStart).Seconds(),
	}
	if p.qps > 0 && t.shape.RampTo == 0 && t.shape.Arrivals != model.Poisson {
		// Each slot stands for the interval that follows it.
		rate.LoadSeconds = max(rate.LoadSeconds, float64(pods.Slots-pods.Background)/p.qps)
	}
	if rate.LoadSeconds > 0 {
		rate.Achieved = float64(pods.Churned()) / rate.LoadSeconds
	}
	if span := p.lastRan.Sub(p.loadStart); pods.Ran > 0 && span > 0 {
		rate.Started = float64(pods.Ran) / max(span.Seconds(), rate.LoadSeconds)
	}
	from := p.limitReached
	to := cmp.Or(p.limitReleased, t.progress())
	if t.InFlightLimitReached() && to.at.After(from.at) {
		rate.Cluster = float64(to.removed-from.removed) / to.at.Sub(from.at).Seconds()
		// Between waves the nodes may be idle, though the limit has been reached.
		if ran := to.ran - from.ran; ran >= minStartsForRate && t.shape.Burst == 0 {
			rate.Started = float64(ran) / to.at.Sub(from.at).Seconds()
		}
	}
	return rate
}
