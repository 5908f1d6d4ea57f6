package workload

import (
	"cmp"
	"container/heap"
	"time"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// This file queues and sends the deletes.

func (d *Driver) deleteAt(pod *trackedPod, at time.Time) {
	if !pod.deleting {
		heap.Push(&d.deletes, duePod{at, pod})
	}
}

// deleteNow overrules what a pod was being kept for.
func (d *Driver) deleteNow(pod *trackedPod, now time.Time) {
	pod.isCanary, pod.awaitsFault = false, false
	d.deleteAt(pod, now)
}

// sendDelete reports whether the pool had room, if it needed any.
func (d *Driver) sendDelete(pod *trackedPod) bool {
	if pod.deleteIsHeld = pod.awaitsFault && !d.clearing; pod.deleting || pod.isCanary || pod.deleteIsHeld {
		return true
	}
	pod.deleting = offer(d.pools.deletes, deleteJobFor(pod))
	return pod.deleting
}

func deleteJobFor(pod *trackedPod) deleteJob {
	job := deleteJob{request: model.Request{Name: pod.name, UID: pod.state.UID, Early: !pod.state.Met}, isControl: pod.plan.Control}
	job.grace = pod.scenario.Delete.Grace(job.request.Early)
	return job
}

// DeleteFailed queues a delete again, with back-off.
func (d *Driver) DeleteFailed(name string, now time.Time) {
	if pod := d.pods[name]; pod != nil {
		pod.deleting, pod.backoff = false, cmp.Or(pod.backoff, new(apicall.Backoff))
		d.deleteAt(pod, now.Add(pod.backoff.Step()))
	}
}

// missedItsTrigger reports whether a settled pod never came as far as its delete waits for.
func (pod *trackedPod) missedItsTrigger() bool {
	switch pod.plan.Delete.After {
	case model.AfterBinding:
		return !pod.bound
	case model.AfterAccept:
		return pod.state.Stage == model.Unscheduled || pod.state.Stage == model.Scheduled
	case model.AfterStart:
		return pod.state.StartedAt.IsZero()
	default:
		return false
	}
}

// awaitReady keeps pods that never turn ready from filling the cap: only a quarter of it may wait the whole time.
func (d *Driver) awaitReady(pod *trackedPod, now time.Time) {
	limit := max(d.load.ReadyTimeout, model.ReadyTimeout)
	if d.awaitingReady*4 >= d.load.MaxInFlight {
		limit = model.ReadyTimeout
	}
	pod.awaitsReady = true
	d.awaitingReady++
	d.deleteAt(pod, now.Add(limit))
}

func (d *Driver) startsOf(pod *trackedPod) *startTimes {
	if d.starts[pod.plan.Variant] == nil {
		d.starts[pod.plan.Variant] = &startTimes{median: d.load.StartGuess}
	}
	return d.starts[pod.plan.Variant]
}

func (d *Driver) delayOf(pod *trackedPod, delay model.Duration, aim float64) time.Duration {
	return time.Duration(delay) + time.Duration(aim*float64(d.startsOf(pod).median))
}
