package facts

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// assumedIdleStart stands in for a canary's.
const assumedIdleStart = 5 * time.Second

// queueingDelay is the part of a wait that shows a queue. The kubelet's polling alone adds up to a second. In a
// flood even the quickest pod has queued, so no more than idle counts as usual.
func (s *QueueStats) queueingDelay(waited, idle time.Duration) time.Duration {
	return max(waited-2*min(s.minWait, idle)-time.Second, 0)
}

// noteWaits follows the removal of a pod whose whole life was seen.
func (p *Pod) noteWaits() {
	d, seen, now := &p.Deletion, p.creation.SeenAt, p.Run.Now
	if p.CreateSentAt.IsZero() || p.PartlyObserved || p.Plan.Background || !p.isRepresentative() {
		return
	}
	api, unbound, onNode := seen.Sub(p.CreateSentAt), cmp.Or(p.BoundAt, now).Sub(seen), time.Duration(0)
	if !d.firstSentAt.IsZero() {
		api += max(d.SeenAt.Sub(d.firstSentAt), 0)
	}
	if p.Host != nil {
		started, idle := cmp.Or(p.StartedAt, now), cmp.Or(time.Duration(p.Run.Config.CanaryStart), assumedIdleStart)
		onNode = p.Stats.Starts.queueingDelay(started.Sub(p.BoundAt), idle) + p.Stats.Stops.queueingDelay(now.Sub(Later(started, d.SeenAt))-d.Grace, idle)
	}
	p.Waited = model.Waits{API: api.Seconds(), Scheduler: unbound.Seconds(), Node: onNode.Seconds(), Own: max(now.Sub(p.CreateSentAt)-api-unbound-onNode, 0).Seconds()}
	if p.wasUnschedulable {
		p.Waited.Room, p.Waited.Scheduler = p.Waited.Scheduler, 0
	}
}
