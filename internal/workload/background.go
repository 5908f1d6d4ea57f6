package workload

import (
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// maxBackgroundFailures ends the filling. Each may have taken a whole time-out.
const maxBackgroundFailures = 3

// background is the pods that are started before the load, and deleted after it has drained.
type background struct {
	// pods does not count against the cap. It loses those that fail to start.
	pods                 map[string]*trackedPod
	starting, up, failed int
	filling              bool
}

// fill starts background pods a few at a time, and then the load's clock.
func (d *Driver) fill(now time.Time) {
	b := &d.background
	isShort := func() bool { return b.starting+b.up < d.load.Shape.Background && b.failed < maxBackgroundFailures }
	for isShort() && b.starting < d.load.BackgroundBatch && len(d.pools.creates) < cap(d.pools.creates) {
		plan := model.Plan{Scenario: model.BackgroundScenario, Delete: model.DeletePlan{After: model.AfterStop}, Background: true}
		pod := d.create(plan, createJob{due: now, slot: Slot{Optional: true}})
		b.pods[pod.name], pod.isFilling, b.starting = pod, true, b.starting+1
	}
	if b.starting == 0 && !isShort() {
		b.filling, d.start = false, now
		d.emit(model.Observation{Kind: model.LoadBegan})
	}
}

func (b *background) follow(milestone model.Milestone, pod *trackedPod, state *model.PodState) {
	isUp := milestone == model.Settled && state.Met
	if milestone != model.Settled && milestone != model.CreateFailed && milestone != model.Abandoned && milestone != model.Gone {
		return
	}
	if !isUp {
		delete(b.pods, pod.name)
	}
	if !pod.isFilling {
		return
	}
	if pod.isFilling, b.starting = false, b.starting-1; isUp {
		b.up++
	} else {
		b.failed++
	}
}

// churning counts the pods that the cap applies to.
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

// Filling reports whether the load still waits for its background pods.
func (d *Driver) Filling() bool { return d.background.filling && !d.stopped }
