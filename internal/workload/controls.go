package workload

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

const (
	// controlPatience is how long a control pod waits for the cap to be half empty, so as to take no slot from the load.
	controlPatience = 30 * time.Second
	// maxControlFailures in a row end a lane's control pods.
	maxControlFailures = 3
)

// controls sends the control pods that the judge asks for, one at a time to each lane.
type controls struct {
	lanes map[lane]*controlLane
	// due is in the order of asking.
	due []*controlLane
	// dropped says that the run is being cut short.
	dropped bool
}

type controlLane struct {
	// scenario is pinned to the lane's node.
	scenario PreparedScenario
	node     string
	dueSince time.Time
	// isBusy says that a control pod is due or in flight.
	isBusy   bool
	failures int
}

func (d *Driver) askForControl(state *model.PodState, now time.Time) {
	c, where := &d.controls, lane{state.Node, state.Plan.Variant}
	if c.lanes[where] == nil {
		control := scenarioOf(d.load.Scenarios, model.Plan{Scenario: state.Scenario, Variant: where.variant}).Control
		if control == nil {
			return
		}
		c.lanes[where] = &controlLane{scenario: control.Pinned(where.node), node: where.node}
	}
	l := c.lanes[where]
	if l.isBusy || l.failures >= maxControlFailures || c.dropped {
		return
	}
	l.isBusy = true
	l.dueSince = now
	c.due = append(c.due, l)
}

func (d *Driver) sendControls(now time.Time) {
	c := &d.controls
	for len(c.due) > 0 {
		l := c.due[0]
		// A pod could not go to such a node, or would never get a slot.
		if slices.Contains(d.avoided, l.node) || d.Jammed() {
			c.due = c.due[1:]
			continue
		}
		if !d.hasRoomForControl(now.Sub(l.dueSince)) {
			return
		}
		c.due = c.due[1:]
		plan := model.Plan{Scenario: l.scenario.Name, Variant: l.scenario.Variant, Delete: model.DeletePlan{After: model.AfterSettled}, Control: true}
		pod := d.create(plan, createJob{template: l.scenario.Template, due: now, slot: Slot{Optional: true}})
		pod.scenario = &l.scenario
		pod.control = l
	}
}

func (d *Driver) hasRoomForControl(waited time.Duration) bool {
	if len(d.pools.creates) == cap(d.pools.creates) || d.churning() >= d.load.MaxInFlight {
		return false
	}
	if d.load.ControlsLast {
		return d.stopped && !d.hasPodsOfLoad()
	}
	return d.stopped || 2*(d.churning()+1) <= d.load.MaxInFlight || waited >= controlPatience
}

func (d *Driver) hasPodsOfLoad() bool {
	for _, pod := range d.pods {
		if !pod.plan.Control && !pod.abandoned {
			return true
		}
	}
	return false
}

// follow frees the lane of a control pod that has ended. One that is stuck keeps it.
func (l *controlLane) follow(milestone model.Milestone, state *model.PodState) {
	if milestone != model.Gone && milestone != model.CreateFailed {
		return
	}
	l.isBusy = false
	if state.Killed {
		l.failures = 0
	} else {
		l.failures++
	}
}
