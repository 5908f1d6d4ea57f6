package workload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// nodeVariant is a node and a variant of the pods. Each RuntimeClass on a node can fail by itself.
type nodeVariant struct{ node, variant string }

func compareNodeVariants(a, b nodeVariant) int {
	return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.variant, b.variant))
}

// suspectNode is a node on which no pod has started lately. The load may delete all its pods before any reaches
// the start timeout, so one test pod is kept there until it starts or times out.
type suspectNode struct {
	// scenario is that of a pod that was bound to the node, so a test pod of it can be scheduled there.
	scenario *PreparedScenario
	testPod  *trackedPod
	// tested is true once a pod has had the full start timeout there, or one has been created for that.
	tested bool
}

func (d *Driver) suspectNodeOf(pod *trackedPod) {
	where := nodeVariant{pod.state.Node, pod.plan.Variant}
	if d.suspects[where] == nil && !pod.plan.Control && !slices.Contains(d.avoided, where.node) {
		d.suspects[where] = &suspectNode{scenario: pod.scenario}
	}
}

func (d *Driver) followSuspectNodes(milestone model.Milestone, pod *trackedPod, now time.Time) {
	if pod.state == nil {
		return
	}
	where := nodeVariant{pod.state.Node, pod.plan.Variant}
	suspect := d.suspects[where]
	if suspect == nil || pod.scenario.Expect.SandboxMayFail && milestone != model.Ran {
		return
	}
	switch milestone {
	case model.Ran:
		delete(d.suspects, where)
		d.releaseTestPod(suspect, now)
	case model.Bound:
		needsTestPod := suspect.testPod == nil && !suspect.tested
		if needsTestPod && !pod.deleting && !d.clearing {
			suspect.testPod = pod
			pod.isTestPod = true
		}
	case model.Settled:
		if pod.isTestPod || pod.plan.Delete.IsKept() {
			suspect.tested = true
			if pod == suspect.testPod {
				d.releaseTestPod(suspect, now)
			}
		}
	case model.Gone:
		if pod == suspect.testPod {
			d.releaseTestPod(suspect, now)
		}
	default:
	}
}

// releaseTestPod deletes a node's test pod, unless the pod's own plan keeps it.
func (d *Driver) releaseTestPod(suspect *suspectNode, now time.Time) {
	pod := suspect.testPod
	if pod == nil {
		return
	}
	suspect.testPod = nil
	pod.isTestPod = false
	if !pod.plan.Delete.IsKept() {
		d.deleteAt(pod, now)
	}
}

// sendFinalTestPods creates a test pod on each node that is still suspect when the load has drained.
func (d *Driver) sendFinalTestPods(now time.Time) {
	if len(d.suspects) == 0 || d.clearing || !d.churnIsOver() {
		return
	}
	for _, where := range slices.SortedFunc(maps.Keys(d.suspects), compareNodeVariants) {
		suspect := d.suspects[where]
		if suspect.tested || !d.pools.canQueueCreate() {
			continue
		}
		plan := Each([]PreparedScenario{*suspect.scenario}, model.DeletePlan{After: model.AfterSettled})[0]
		d.create(plan, createJob{template: suspect.scenario.Pinned(where.node).Template, due: now, slot: Slot{Optional: true}})
		suspect.tested = true
	}
}
