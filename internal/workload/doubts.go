package workload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// lane is a node, as the pods of one variant find it.
type lane struct{ node, variant string }

// doubt is a node that has lately started nothing. Its pods may all be deleted before any time-out,
// so one is kept there until it starts or times out.
type doubt struct {
	// scenario is that of a pod that was bound to the node, so that its canary can be.
	scenario *PreparedScenario
	canary   *trackedPod
	// tested says that a pod has had its whole time there, or has been sent to.
	tested bool
}

func (d *Driver) followDoubts(milestone model.Milestone, pod *trackedPod, now time.Time) {
	if pod.state == nil || len(d.doubts) == 0 && milestone != model.NodeInDoubt {
		return
	}
	where := lane{pod.state.Node, pod.plan.Variant}
	switch doubted := d.doubts[where]; {
	case doubted == nil && milestone == model.NodeInDoubt && !pod.plan.Control && !slices.Contains(d.avoided, where.node):
		d.doubts[where] = &doubt{scenario: pod.scenario}
	case doubted == nil:
	case milestone == model.Ran:
		delete(d.doubts, where)
		d.releaseCanary(doubted, now)
	case milestone == model.Bound && doubted.canary == nil && !doubted.tested && !pod.deleting && !d.clearing:
		doubted.canary, pod.isCanary = pod, true
	case milestone == model.Settled && (pod.isCanary || pod.plan.Delete.IsKept()):
		doubted.tested = true
		fallthrough
	case milestone == model.Gone:
		if pod == doubted.canary {
			d.releaseCanary(doubted, now)
		}
	}
}

// releaseCanary deletes a pod that has answered the question, unless its own plan keeps it.
func (d *Driver) releaseCanary(doubted *doubt, now time.Time) {
	if pod := doubted.canary; pod != nil {
		if doubted.canary, pod.isCanary = nil, false; !pod.plan.Delete.IsKept() {
			d.deleteAt(pod, now)
		}
	}
}

// sendClosingCanaries ends a load that has drained with a kept pod on each node that is still in doubt.
func (d *Driver) sendClosingCanaries(now time.Time) {
	if len(d.doubts) == 0 || d.clearing || !d.churnIsOver() {
		return
	}
	for _, where := range slices.SortedFunc(maps.Keys(d.doubts), func(a, b lane) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.variant, b.variant)) }) {
		if doubted := d.doubts[where]; !doubted.tested && len(d.pools.creates) < cap(d.pools.creates) {
			plan := Each([]PreparedScenario{*doubted.scenario}, model.DeletePlan{After: model.AfterSettled})[0]
			d.create(plan, createJob{template: doubted.scenario.Pinned(where.node).Template, due: now, slot: Slot{Optional: true}})
			doubted.tested = true
		}
	}
}
