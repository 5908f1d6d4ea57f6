package workload

import (
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// maxBackgroundFailures stops the attempts to start background pods, since each failure may cost a whole start timeout.
const maxBackgroundFailures = 3

// background tracks the pods that start before the load, and are deleted after it has drained.
type background struct {
	// pods do not count against --max-in-flight. A pod that fails to start is removed.
	pods                      map[string]*trackedPod
	starting, running, failed int
	// pending is true until they have all started, or too many have failed.
	pending bool
}

func (b *background) needsMore(want int) bool {
	return b.starting+b.running < want && b.failed < maxBackgroundFailures
}

// startBackground creates background pods a batch at a time. Once they all run, it starts the load's clock.
func (d *Driver) startBackground(now time.Time) {
	b := &d.background
	want := d.load.Shape.Background
	for b.needsMore(want) && b.starting < d.load.BackgroundBatch && d.pools.canQueueCreate() {
		plan := model.Plan{Scenario: model.BackgroundScenario, Delete: model.DeletePlan{After: model.AfterStop}, Background: true}
		pod := d.create(plan, createJob{due: now, slot: Slot{Optional: true}})
		pod.isStartingBackground = true
		b.pods[pod.name] = pod
		b.starting++
	}
	if b.starting == 0 && !b.needsMore(want) {
		b.pending = false
		d.start = now
		d.emit(model.Observation{Kind: model.LoadBegan})
	}
}

func (b *background) follow(milestone model.Milestone, pod *trackedPod, state *model.PodState) {
	switch milestone {
	case model.Settled, model.CreateFailed, model.Abandoned, model.Gone:
	default:
		return
	}
	isRunning := milestone == model.Settled && state.Met
	if !isRunning {
		delete(b.pods, pod.name)
	}
	if !pod.isStartingBackground {
		return
	}
	pod.isStartingBackground = false
	b.starting--
	if isRunning {
		b.running++
	} else {
		b.failed++
	}
}

// churning counts the pods that --max-in-flight applies to.
func (d *Driver) churning() int { return len(d.pods) - len(d.background.pods) }

// churnIsOver reports whether only background pods are still worth waiting for.
func (d *Driver) churnIsOver() bool { return d.stopped && d.churning() == d.abandoned }

func (d *Driver) endBackground(now time.Time) {
	if len(d.background.pods) > 0 && !d.clearing && d.churnIsOver() {
		for _, name := range slices.Sorted(maps.Keys(d.background.pods)) {
			d.deleteAt(d.pods[name], now)
		}
		clear(d.background.pods)
	}
}

// StartingBackground reports whether the load still waits for its background pods.
func (d *Driver) StartingBackground() bool { return d.background.pending && !d.stopped }
