package workload

import (
	"cmp"
	"container/heap"
	"time"

	"podchurn/internal/model"
)

// This file queues and sends the deletes.

func (d *Driver) deleteAt(f *trackedPod, at time.Time) {
	if !f.deleting {
		heap.Push(&d.deletes, duePod{at, f})
	}
}

// deleteNow overrules what a pod was being kept for.
func (d *Driver) deleteNow(f *trackedPod, now time.Time) {
	f.isCanary, f.awaitsFault = false, false
	d.deleteAt(f, now)
}

// sendDelete reports whether the pool had room, if it needed any.
func (d *Driver) sendDelete(f *trackedPod) bool {
	if f.deleteIsHeld = f.awaitsFault && !d.clearing; f.deleting || f.isCanary || f.deleteIsHeld {
		return true
	}
	f.deleting = offer(d.pools.deletes, deleteJobFor(f))
	return f.deleting
}

func deleteJobFor(f *trackedPod) deleteJob {
	job := deleteJob{request: model.Request{Name: f.name, UID: f.state.UID, Early: !f.state.Met}}
	job.grace = f.scenario.Delete.Grace(job.request.Early)
	return job
}

// DeleteFailed queues a delete again, with back-off.
func (d *Driver) DeleteFailed(name string, now time.Time) {
	if f := d.pods[name]; f != nil {
		f.deleting, f.backoff = false, cmp.Or(f.backoff, new(model.Backoff))
		d.deleteAt(f, now.Add(f.backoff.Step()))
	}
}

// missedItsTrigger reports whether a settled pod never came as far as its delete waits for.
func (f *trackedPod) missedItsTrigger() bool {
	switch f.plan.Delete.After {
	case model.AfterBinding:
		return !f.bound
	case model.AfterAccept:
		return f.state.Stage == model.Unscheduled || f.state.Stage == model.Scheduled
	case model.AfterStart:
		return f.state.StartedAt.IsZero()
	default:
		return false
	}
}

// awaitReady keeps pods that never turn ready from filling the cap: only a quarter of it may wait the whole time.
func (d *Driver) awaitReady(f *trackedPod, now time.Time) {
	limit := max(d.load.ReadyTimeout, model.ReadyTimeout)
	if d.awaitingReady*4 >= d.load.MaxInFlight {
		limit = model.ReadyTimeout
	}
	f.awaitsReady = true
	d.awaitingReady++
	d.deleteAt(f, now.Add(limit))
}

func (d *Driver) startsOf(f *trackedPod) *startTimes {
	if d.starts[f.plan.Variant] == nil {
		d.starts[f.plan.Variant] = &startTimes{median: d.load.StartGuess}
	}
	return d.starts[f.plan.Variant]
}

func (d *Driver) delayOf(f *trackedPod, delay model.Duration, aim float64) time.Duration {
	return time.Duration(delay) + time.Duration(aim*float64(d.startsOf(f).median))
}
