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
	// Cluster is the removals a second while the cap was full: the cluster's own pace.
	Cluster float64 `json:"cluster,omitempty"`
}

// pace is what a Throughput follows from.
type pace struct {
	qps         float64
	maxInFlight int
	loadEnd     time.Time
	// The cluster sets the pace from when the cap first fills until the drain has half emptied it.
	capFilled, capEased mark
}

// mark is a moment, and the pods removed by then.
type mark struct {
	at      time.Time
	removed int
}

func (t *Tally) mark() mark { return mark{t.now, t.counts.Pods.Removed} }

func (t *Tally) slotMissed(hold model.Hold) {
	t.counts.Pods.Slots++
	t.counts.Pods.HeldBack++
	t.counts.HeldBackBy[hold]++
	t.window.Slots++
	t.window.HeldBack++
	t.MetricsSink.Held(hold)
	if hold == model.HeldByCap || hold == model.HeldByScheduler {
		t.pace.capFilled = cmp.Or(t.pace.capFilled, t.mark())
	}
}

func (t *Tally) noteCapEased() {
	if pods := &t.counts.Pods; !t.pace.loadEnd.IsZero() && 2*(pods.Created-pods.Removed) <= t.pace.maxInFlight {
		t.pace.capEased = cmp.Or(t.pace.capEased, t.mark())
	}
}

// CapHasFilled reports whether a full cap has cost a slot.
func (t *Tally) CapHasFilled() bool { return !t.pace.capFilled.at.IsZero() }

// Throughput is the rate so far.
func (t *Tally) Throughput() Throughput {
	p, pods := &t.pace, &t.counts.Pods
	rate := Throughput{Requested: p.qps, LoadSeconds: cmp.Or(p.loadEnd, t.now).Sub(t.start).Seconds()}
	if p.qps > 0 {
		// Each slot stands for the interval that follows it.
		rate.LoadSeconds = max(rate.LoadSeconds, float64(pods.Slots)/p.qps)
	}
	if rate.LoadSeconds > 0 {
		rate.Achieved = float64(pods.Created) / rate.LoadSeconds
	}
	if from, to := p.capFilled, cmp.Or(p.capEased, t.mark()); t.CapHasFilled() && to.at.After(from.at) {
		rate.Cluster = float64(to.removed-from.removed) / to.at.Sub(from.at).Seconds()
	}
	return rate
}
