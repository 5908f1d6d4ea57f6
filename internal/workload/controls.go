package workload

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

const (
	// controlMaxWait is how long a control pod waits for half of --max-in-flight to be free, so that it takes no slot from the load.
	controlMaxWait = 30 * time.Second
	// maxControlFailures in a row stop the control pods of a node and variant.
	maxControlFailures = 3
)

// controls sends the control pods that the judge asks for, one at a time for each node and variant.
type controls struct {
	targets map[nodeVariant]*controlTarget
	// due is in the order of the requests.
	due []*controlTarget
	// dropped is true once the run is being cut short.
	dropped bool
}

type controlTarget struct {
	// scenario is pinned to node.
	scenario PreparedScenario
	node     string
	dueSince time.Time
	// isBusy says that a control pod is due or in flight.
	isBusy   bool
	failures int
}

func (d *Driver) requestControl(state *model.PodState, now time.Time) {
	c := &d.controls
	where := nodeVariant{state.Node, state.Plan.Variant}
	if c.targets[where] == nil {
		control := scenarioOf(d.load.Scenarios, model.Plan{Scenario: state.Scenario, Variant: where.variant}).Control
		if control == nil {
			return
		}
		c.targets[where] = &controlTarget{scenario: control.Pinned(where.node), node: where.node}
	}
	target := c.targets[where]
	if target.isBusy || target.failures >= maxControlFailures || c.dropped {
		return
	}
	target.isBusy = true
	target.dueSince = now
	c.due = append(c.due, target)
}

func (d *Driver) sendControls(now time.Time) {
	c := &d.controls
	for len(c.due) > 0 {
		target := c.due[0]
		// The pod could not be scheduled there, or would never get a slot.
		if slices.Contains(d.avoided, target.node) || d.CapIsStuck() {
			c.due = c.due[1:]
			continue
		}
		if !d.hasRoomForControl(now.Sub(target.dueSince)) {
			return
		}
		c.due = c.due[1:]
		plan := model.Plan{
			Scenario: target.scenario.Name,
			Variant:  target.scenario.Variant,
			Delete:   model.DeletePlan{After: model.AfterSettled},
			Control:  true,
		}
		pod := d.create(plan, createJob{template: target.scenario.Template, due: now, slot: Slot{Optional: true}})
		pod.scenario = &target.scenario
		pod.control = target
	}
}

func (d *Driver) hasRoomForControl(waited time.Duration) bool {
	if !d.pools.canQueueCreate() || d.churning() >= d.load.MaxInFlight {
		return false
	}
	if d.load.ControlsLast {
		return d.stopped && !d.hasLoadPods()
	}
	isHalfFree := 2*(d.churning()+1) <= d.load.MaxInFlight
	return d.stopped || isHalfFree || waited >= controlMaxWait
}

func (d *Driver) hasLoadPods() bool {
	for _, pod := range d.pods {
		if !pod.plan.Control && !pod.abandoned {
			return true
		}
	}
	return false
}

// follow frees the target once its control pod is gone. A pod that is stuck in Terminating keeps it busy.
func (target *controlTarget) follow(milestone model.Milestone, state *model.PodState) {
	if milestone != model.Gone && milestone != model.CreateFailed {
		return
	}
	target.isBusy = false
	if state.Killed {
		target.failures = 0
	} else {
		target.failures++
	}
}
