package workload

import (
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

// deleteNow deletes a pod even if it is a test pod or awaits a fault.
func (d *Driver) deleteNow(pod *trackedPod, now time.Time) {
	pod.isTestPod, pod.awaitsFault = false, false
	d.deleteAt(pod, now)
}

// sendDelete returns false if the queue is full, so that the delete must be tried again.
func (d *Driver) sendDelete(pod *trackedPod) bool {
	pod.deleteIsHeld = pod.awaitsFault && !d.clearing
	if pod.deleting || pod.isTestPod || pod.deleteIsHeld {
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

// End deletes a pod before its time.
func (d *Driver) End(name string, now time.Time) {
	if pod := d.pods[name]; pod != nil && pod.state != nil {
		d.deleteNow(pod, now)
	}
}

// DeleteFailed queues a delete again, with back-off.
func (d *Driver) DeleteFailed(name string, now time.Time) {
	if pod := d.pods[name]; pod != nil {
		pod.deleting = false
		if pod.backoff == nil {
			pod.backoff = new(apicall.Backoff)
		}
		d.deleteAt(pod, now.Add(pod.backoff.Step()))
	}
}

// awaitReady delays a delete until the pod is Ready. Only a quarter of --max-in-flight may wait for the full
// timeout, so that pods that never become Ready cannot stall the load.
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
