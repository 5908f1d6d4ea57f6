// Package workload creates and deletes pods: as a Pacer and a Planner say, under a cap.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

// ShortWait is how long other work waits, to be done together with the next create. At a high rate,
// waking up costs more CPU than the work does.
const ShortWait = 5 * time.Millisecond

// Load is the pods to send, and when.
type Load struct {
	Pacer   Pacer
	Planner Planner
	// Shape is what the Pacer was made of. Its background pods start BackgroundBatch at a time.
	Shape           model.Shape
	BackgroundBatch int
	// Scenarios has each scenario and variant that a plan may name.
	Scenarios []PreparedScenario
	// Count, where set, ends the load once that many pods exist.
	Count, Workers, MaxInFlight int
	// NameInfix makes the names of this load's pods unique in their namespace.
	NameInfix string
	// StartGuess aims the deletes until a start has been measured.
	StartGuess time.Duration
	// ReadyTimeout is how long a user's kept pod gets to turn ready.
	ReadyTimeout time.Duration
	// ControlsLast keeps the control pods back until the load's pods are gone, so that they change no measurement.
	ControlsLast bool
	// Inject is needed only by plans with a fault.
	Inject Injector
}

// trackedPod is a pod from its slot until it is gone.
type trackedPod struct {
	name     string
	scenario *PreparedScenario
	plan     model.Plan
	state    *model.PodState
	// control is the lane of a control pod.
	control *controlLane

	backoff, faultBackoff *wait.Backoff

	// isCanary pods are kept to find out whether their node still starts anything, whatever their plan.
	bound, deleting, abandoned, isCanary bool
	// deleteIsHeld says that the delete came due while the pod awaited its fault.
	awaitsFault, faultIsOver, deleteIsHeld, awaitsReady, isFilling bool
}

func (pod *trackedPod) isOfChurn() bool { return !pod.plan.Background && !pod.plan.Control }

// Driver decides what to send, and when. Its methods belong to the run's loop, and never block.
type Driver struct {
	load  Load
	pools *Pools
	// starts is by variant, since each runtime has its own pace.
	starts map[string]*startTimes
	emit   func(model.Observation)

	pods       map[string]*trackedPod
	deletes    dueQueue
	faults     dueQueue
	actions    []actionJob
	reads      []string
	doubts     map[lane]*doubt
	background background
	controls   controls
	// avoided has the nodes that get no more pods.
	avoided []string

	start, heldUntil time.Time
	// slot and plan are the next ones, where hasSlot and hasPlan say that there are any.
	slot             Slot
	plan             model.Plan
	hasSlot, hasPlan bool
	// waiting has the slots of waves that are due.
	waiting []Slot

	named, created, creating, unbound, abandoned, awaitingReady int
	stopped, clearing                                           bool
}

// NewDriver starts a load at start. emit hears of each slot that could not be used, and of the end of the filling.
func NewDriver(load Load, pools *Pools, start time.Time, emit func(model.Observation)) *Driver {
	d := &Driver{load: load, pools: pools, emit: emit, start: start, starts: map[string]*startTimes{}, pods: map[string]*trackedPod{}, doubts: map[lane]*doubt{}}
	d.background = background{pods: map[string]*trackedPod{}, filling: load.Shape.Background > 0}
	d.controls.lanes = map[lane]*controlLane{}
	d.slot, d.hasSlot = load.Pacer.Next()
	d.plan, d.hasPlan = load.Planner()
	return d
}

// Advance sends what is due, and returns when it next has something to do, or zero. Work that a
// full pool refused waits for the next call, which that pool's next answer brings about.
func (d *Driver) Advance(now time.Time) time.Time {
	slot := d.useSlots(now)
	for len(d.actions) > 0 && offer(d.pools.actions, d.actions[0]) {
		d.actions = d.actions[1:]
	}
	for len(d.reads) > 0 && offer(d.pools.reads, d.reads[0]) {
		d.reads = d.reads[1:]
	}
	d.sendControls(now)
	d.sendClosingCanaries(now)
	d.endBackground(now)
	next := d.faults.serve(now, d.deletes.serve(now, slot, d.sendDelete), d.sendFault)
	if !slot.IsZero() && slot.Sub(next) <= ShortWait {
		return slot
	}
	return next
}

func offer[Job any](pool chan<- Job, job Job) bool {
	select {
	case pool <- job:
		return true
	default:
		return false
	}
}

// create needs room in the pool. A job with no template gets its scenario's.
func (d *Driver) create(plan model.Plan, job createJob) *trackedPod {
	d.named++
	pod := d.track(fmt.Sprintf("%s-%s-%d", plan.Scenario, d.load.NameInfix, d.named), plan)
	job.request, job.template = model.Request{Name: pod.name, Scenario: plan.Scenario, Kept: plan.Delete.IsKept() && !plan.Background, Plan: &pod.plan}, cmp.Or(job.template, pod.scenario.Template)
	d.pools.creates <- job
	return pod
}

func (d *Driver) track(name string, plan model.Plan) *trackedPod {
	d.pods[name] = &trackedPod{name: name, plan: plan, scenario: scenarioOf(d.load.Scenarios, plan)}
	d.creating++
	return d.pods[name]
}

// Reached moves a pod on.
func (d *Driver) Reached(milestone model.Milestone, state *model.PodState, now time.Time) {
	if milestone == model.ControlDue {
		d.askForControl(state, now)
		return
	}
	pod := d.pods[state.Name]
	if pod == nil && milestone == model.Created {
		// Its create had seemed to fail, so its plan is gone. It is deleted at once.
		pod = d.track(state.Name, model.Plan{Scenario: state.Scenario, Variant: state.Plan.Variant, Delete: model.DeletePlan{After: model.AfterCreate}, Control: state.Plan.Control})
	}
	if pod == nil || pod.state != nil && pod.state != state {
		return
	}
	d.followDoubts(milestone, pod, now)
	d.followFault(milestone, pod, now)
	d.background.follow(milestone, pod, state)
	if pod.control != nil {
		pod.control.follow(milestone, state)
	}
	plan := pod.plan.Delete
	due := now.Add(d.delayOf(pod, plan.Delay, plan.Aim))
	switch milestone {
	case model.CreateFailed:
		d.Missed(state.Name)
	case model.Created:
		pod.state = state
		d.creating--
		d.unbound++
		if pod.isOfChurn() {
			d.created++
		}
		if d.clears(pod) {
			d.deleteAt(pod, now)
		} else if plan.After == model.AfterCreate {
			d.deleteAt(pod, due)
		}
	case model.Bound:
		if pod.bound, d.unbound = true, d.unbound-1; slices.Contains(d.avoided, state.Node) {
			d.deleteNow(pod, now)
		} else if plan.After == model.AfterBinding {
			d.deleteAt(pod, due)
		}
	case model.Accepted:
		if plan.After == model.AfterAccept {
			d.deleteAt(pod, due)
		}
	case model.Started:
		if plan.After == model.AfterStart {
			d.deleteAt(pod, due)
		}
		if plan.IsKept() && state.Ran && pod.isOfChurn() {
			d.startsOf(pod).add(state.StartedAt.Sub(state.BoundAt))
		}
	case model.ReadyForActions:
		if !state.Late {
			d.actions = append(d.actions, actionJob{name: pod.name, actions: pod.scenario.Expect.Actions})
		}
	case model.Settled:
		if plan.IsKept() && !state.Met || pod.missedItsTrigger() {
			d.deleteAt(pod, now)
		} else if plan == (model.DeletePlan{After: model.AfterSettled}) && state.AwaitsReady && pod.scenario.IsTemplate() {
			d.awaitReady(pod, now)
		} else if plan.After == model.AfterSettled {
			d.deleteAt(pod, due)
		}
	case model.ReadyOver:
		if pod.awaitsReady {
			d.deleteAt(pod, now)
		}
	case model.Abandoned:
		pod.abandoned = true
		d.abandoned++
	case model.Gone:
		d.untrack(pod)
	case model.ReadDue:
		d.reads = append(d.reads, pod.name)
	default:
	}
}

func (d *Driver) untrack(pod *trackedPod) {
	if !pod.bound {
		d.unbound--
	}
	if pod.abandoned {
		d.abandoned--
	}
	if pod.awaitsReady {
		d.awaitingReady--
	}
	pod.deleting = true
	delete(d.pods, pod.name)
}

// Missed frees the place of a pod that was never made.
func (d *Driver) Missed(name string) {
	d.creating--
	delete(d.pods, name)
}

// Finish ends the load, and leaves each pod to its plan.
func (d *Driver) Finish() { d.stopped = true }

// Clear ends the load, and deletes its pods now. The control pods that they need still follow.
func (d *Driver) Clear(now time.Time) {
	d.stopped, d.clearing = true, true
	for _, name := range slices.Sorted(maps.Keys(d.pods)) {
		if pod := d.pods[name]; pod.state != nil && d.clears(pod) {
			d.deleteNow(pod, now)
		}
	}
}

// Stop ends the load, and deletes every pod now.
func (d *Driver) Stop(now time.Time) {
	d.controls.dropped = true
	d.controls.due = nil
	d.Clear(now)
}

func (d *Driver) clears(pod *trackedPod) bool {
	return d.clearing && (!pod.plan.Control || d.controls.dropped)
}

// Avoid ends the load on one node: its pods are deleted, and the scheduler is told to send it no more.
func (d *Driver) Avoid(node string, now time.Time) {
	d.avoided, d.load.Scenarios = append(d.avoided, node), slices.Clone(d.load.Scenarios)
	for i := range d.load.Scenarios {
		d.load.Scenarios[i] = d.load.Scenarios[i].avoiding(node)
	}
	maps.DeleteFunc(d.doubts, func(where lane, _ *doubt) bool { return where.node == node })
	for _, name := range slices.Sorted(maps.Keys(d.pods)) {
		if pod := d.pods[name]; pod.state != nil && pod.state.Node == node {
			d.deleteNow(pod, now)
		}
	}
}

// Loading reports whether more pods may be created.
func (d *Driver) Loading() bool { return !d.stopped }

// Drained reports whether the load is over and no pod is worth waiting for.
func (d *Driver) Drained() bool {
	return d.stopped && len(d.pods) == d.abandoned && len(d.controls.due) == 0
}

// Jammed reports whether pods that will not go fill the whole cap.
func (d *Driver) Jammed() bool { return d.abandoned >= d.load.MaxInFlight }
