package facts

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// assumedIdleStart is the start time of an idle node, in a run with no canary to measure it.
const assumedIdleStart = 5 * time.Second

// noteWaits splits the lifetime of a removed pod by what it was waiting for, if all of it was observed.
func (p *Pod) noteWaits() {
	if p.CreateSentAt.IsZero() || p.PartlyObserved || p.Plan.Background || !p.isRepresentative() {
		return
	}
	d := &p.Deletion
	now := p.Run.Now
	api := p.creation.SeenAt.Sub(p.CreateSentAt)
	if !d.firstSentAt.IsZero() {
		api += max(d.SeenAt.Sub(d.firstSentAt), 0)
	}
	unbound := cmp.Or(p.BoundAt, now).Sub(p.creation.SeenAt)
	var starting, stopping time.Duration
	if p.Host != nil {
		started := cmp.Or(p.StartedAt, now)
		idle := cmp.Or(time.Duration(p.Run.Config.CanaryStart), assumedIdleStart)
		starting = p.Stats.Starts.queueingDelay(started.Sub(p.BoundAt), idle)
		stopping = p.Stats.Stops.queueingDelay(now.Sub(Later(started, d.SeenAt))-d.Grace, idle)
	}
	onNode := starting + stopping
	own := max(now.Sub(p.CreateSentAt)-api-unbound-onNode, 0)
	p.Waited = model.Waits{API: api.Seconds(), Node: onNode.Seconds(), NodeStops: stopping.Seconds(), Baseline: own.Seconds()}
	if p.wasUnschedulable {
		p.Waited.Unschedulable = unbound.Seconds()
	} else {
		p.Waited.Scheduler = unbound.Seconds()
	}
}
