package stats

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// Throughput is in pods a second.
type Throughput struct {
	Requested   float64 `json:"requested"`
	Achieved    float64 `json:"achieved"`
	LoadSeconds float64 `json:"loadSeconds"`
	// FillSeconds is the time that the background pods took, before the load.
	FillSeconds float64 `json:"fillSeconds,omitempty"`
	// Cluster is the removals a second while the cap was full. Many of those pods may never have cost a node anything.
	Cluster float64 `json:"cluster,omitempty"`
	// Started is the pods a second in which a container really ran: while the cap was full, if it was.
	Started float64 `json:"started,omitempty"`
}

// minStarts are needed for a rate.
const minStarts = 5

// pace is what a Throughput follows from.
type pace struct {
	qps                                   float64
	maxInFlight                           int
	runStart, loadStart, loadEnd, lastRan time.Time
	backgroundGone                        int
	// The cluster sets the pace from when the cap first fills until the drain has half emptied it.
	capFilled, capEased mark
}

// mark is a moment, and the pods that had been removed, and had run, by then.
type mark struct {
	at           time.Time
	removed, ran int
}

func (t *Tally) mark() mark {
	return mark{t.now, t.counts.Pods.Removed - t.pace.backgroundGone, t.counts.Pods.Ran}
}

// InFlight counts the pods that the cap applies to.
func (t *Tally) InFlight() int { return t.counts.Pods.Churned() - t.mark().removed }

func (t *Tally) countSlot(plan model.Plan, isMissed bool) {
	t.counts.Pods.Slots++
	t.window.Slots++
	t.waveSlot(plan.Wave, isMissed)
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
	if hold == model.HeldByCap || hold == model.HeldByScheduler {
		t.pace.capFilled = cmp.Or(t.pace.capFilled, t.mark())
	}
}

func (t *Tally) noteCapEased() {
	if !t.pace.loadEnd.IsZero() && 2*t.InFlight() <= t.pace.maxInFlight {
		t.pace.capEased = cmp.Or(t.pace.capEased, t.mark())
	}
}

// CapHasFilled reports whether a full cap has cost a slot.
func (t *Tally) CapHasFilled() bool { return !t.pace.capFilled.at.IsZero() }

// Throughput is the rate so far.
func (t *Tally) Throughput() Throughput {
	p, pods := &t.pace, &t.counts.Pods
	rate := Throughput{Requested: p.qps, LoadSeconds: cmp.Or(p.loadEnd, t.now).Sub(p.loadStart).Seconds(), FillSeconds: p.loadStart.Sub(p.runStart).Seconds()}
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
	if from, to := p.capFilled, cmp.Or(p.capEased, t.mark()); t.CapHasFilled() && to.at.After(from.at) {
		rate.Cluster = float64(to.removed-from.removed) / to.at.Sub(from.at).Seconds()
		// Between waves the nodes may be idle, though the cap has been full.
		if ran := to.ran - from.ran; ran >= minStarts && t.shape.Burst == 0 {
			rate.Started = float64(ran) / to.at.Sub(from.at).Seconds()
		}
	}
	return rate
}
