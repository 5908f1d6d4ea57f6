// Package workload creates and deletes pods, as a Pacer and a Planner direct, within --max-in-flight.
package workload

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

// ShortWait is how long other work may be delayed, to be batched with the next create. At a high rate,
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
	// InFlight, where set, is a lower limit that can change. Pods that are stuck in Terminating do not count against it.
	InFlight func() int
	// NameInfix makes the names of this load's pods unique in their namespace.
	NameInfix string
	// StartGuess stands in for the median start latency until one has been measured.
	StartGuess time.Duration
	// ReadyTimeout is how long a user's kept pod may take to become Ready.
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
	// control is nil unless this is a control pod.
	control *controlTarget

	backoff, faultBackoff *wait.Backoff

	bound, deleting, abandoned bool
	// triggered says that the pod has reached the point that its delete is timed from.
	triggered bool
	// isTestPod keeps the pod, whatever its plan, to find out whether a suspect node still starts pods.
	isTestPod                bool
	awaitsFault, faultIsOver bool
	// deleteIsHeld is true if the delete came due while the pod awaited its fault.
	deleteIsHeld         bool
	awaitsReady          bool
	isStartingBackground bool
}

func (pod *trackedPod) isChurnPod() bool { return !pod.plan.Background && !pod.plan.Control }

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
	thawed     dueQueue
	actions    []actionJob
	reads      []string
	suspects   map[nodeVariant]*suspectNode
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
	stopped, clearing, skipsThaws                               bool
}

// NewDriver starts a load at start. emit is called for each missed slot, and when the background pods have started.
func NewDriver(load Load, pools *Pools, start time.Time, emit func(model.Observation)) *Driver {
	d := &Driver{
		load:     load,
		pools:    pools,
		emit:     emit,
		start:    start,
		starts:   map[string]*startTimes{},
		pods:     map[string]*trackedPod{},
		suspects: map[nodeVariant]*suspectNode{},
	}
	d.background = background{pods: map[string]*trackedPod{}, pending: load.Shape.Background > 0}
	d.controls.targets = map[nodeVariant]*controlTarget{}
	d.slot, d.hasSlot = load.Pacer.Next()
	d.plan, d.hasPlan = load.Planner()
	return d
}

// Advance sends what is due, and returns when it next has something to do, or zero. Work that a
// full queue refused waits for the next call, which follows that pool's next response.
func (d *Driver) Advance(now time.Time) time.Time {
	slot := d.useSlots(now)
	for len(d.actions) > 0 && offer(d.pools.actions, d.actions[0]) {
		d.actions = d.actions[1:]
	}
	for len(d.reads) > 0 && offer(d.pools.reads, d.reads[0]) {
		d.reads = d.reads[1:]
	}
	d.sendControls(now)
	d.sendFinalTestPods(now)
	d.endBackground(now)
	next := d.deletes.serve(now, slot, d.sendDelete)
	next = d.faults.serve(now, next, d.sendFault)
	next = d.thawed.serve(now, next, d.abandon)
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

// create blocks unless canQueueCreate is true. A job with no template gets its scenario's.
func (d *Driver) create(plan model.Plan, job createJob) *trackedPod {
	d.named++
	pod := d.track(fmt.Sprintf("%s-%s-%d", plan.Scenario, d.load.NameInfix, d.named), plan)
	job.request = model.Request{Name: pod.name, Scenario: plan.Scenario, Kept: plan.Delete.IsKept() && !plan.Background, Plan: &pod.plan}
	if job.template == nil {
		job.template = pod.scenario.Template
	}
	d.pools.creates <- job
	return pod
}

func (d *Driver) track(name string, plan model.Plan) *trackedPod {
	d.pods[name] = &trackedPod{name: name, plan: plan, scenario: scenarioOf(d.load.Scenarios, plan)}
	d.creating++
	return d.pods[name]
}

// Reached schedules whatever a pod's milestone triggers.
func (d *Driver) Reached(milestone model.Milestone, state *model.PodState, now time.Time) {
	pod := d.pods[state.Name]
	if pod == nil && milestone == model.Created {
		// Its create had seemed to fail, so its plan is gone. It is deleted at once.
		pod = d.track(state.Name, model.Plan{
			Scenario: state.Scenario,
			Variant:  state.Plan.Variant,
			Delete:   model.DeletePlan{After: model.AfterCreate},
			Control:  state.Plan.Control,
		})
	}
	if pod == nil {
		return
	}
	// Another pod has the same name.
	if pod.state != nil && pod.state != state {
		return
	}
	d.followSuspectNodes(milestone, pod, now)
	d.followFault(milestone, pod, now)
	d.background.follow(milestone, pod, state)
	if pod.control != nil {
		pod.control.follow(milestone, state)
	}
	plan := pod.plan.Delete
	due := now.Add(d.delayOf(pod, plan.Delay, plan.Aim))
	if trigger, ok := model.TriggerAt[milestone]; ok && trigger == plan.After && !plan.IsKept() {
		pod.triggered = true
		d.deleteAt(pod, due)
	}
	switch milestone {
	case model.CreateFailed:
		d.Missed(state.Name)
	case model.Created:
		pod.state = state
		d.creating--
		d.unbound++
		if pod.isChurnPod() {
			d.created++
		}
		if d.clears(pod) {
			d.deleteAt(pod, now)
		}
	case model.Bound:
		pod.bound = true
		d.unbound--
		if slices.Contains(d.avoided, state.Node) {
			d.deleteNow(pod, now)
		}
	case model.Started:
		// The start of a pod with a fault says nothing of how long starts take.
		if plan.IsKept() && state.Ran && pod.isChurnPod() && pod.plan.Chaos.Fault == "" {
			d.startsOf(pod).add(state.StartedAt.Sub(state.BoundAt))
		}
	case model.ReadyForActions:
		if !state.Late {
			d.actions = append(d.actions, actionJob{name: pod.name, actions: pod.scenario.Expect.Actions})
		}
	case model.Settled:
		d.deleteSettled(pod, state, now, due)
	case model.ReadyOver:
		if pod.awaitsReady {
			d.deleteAt(pod, now)
		}
	case model.Abandoned:
		d.giveUpOn(pod, state, now)
	case model.Gone:
		d.untrack(pod)
	default:
	}
}

// Requested does what the judge asks for.
func (d *Driver) Requested(request model.JudgeRequest, state *model.PodState, now time.Time) {
	if request == model.SendControlPod {
		d.requestControl(state, now)
		return
	}
	pod := d.pods[state.Name]
	if pod == nil || pod.state != state {
		return
	}
	switch request {
	case model.ReadPod:
		d.reads = append(d.reads, pod.name)
	case model.InjectFault:
		d.scheduleFault(pod, now)
	case model.KeepTestPod:
		d.suspectNodeOf(pod)
	default:
	}
}

// deleteSettled schedules the delete of a pod that has reached its expected state, or never will.
func (d *Driver) deleteSettled(pod *trackedPod, state *model.PodState, now, due time.Time) {
	plan := pod.plan.Delete
	keptButFailed := plan.IsKept() && !state.Met
	missedTrigger := !plan.IsKept() && !pod.triggered
	isDueOnSettling := plan == model.DeletePlan{After: model.AfterSettled}
	switch {
	case keptButFailed || missedTrigger:
		d.deleteAt(pod, now)
	case isDueOnSettling && state.AwaitsReady && pod.scenario.IsTemplate():
		d.awaitReady(pod, now)
	case plan.After == model.AfterSettled:
		d.deleteAt(pod, due)
	}
}

// abandon ends the wait for a pod that is still there. It returns true, since it needs no worker.
func (d *Driver) abandon(pod *trackedPod) bool {
	if d.pods[pod.name] == pod {
		pod.abandoned = true
		d.abandoned++
	}
	return true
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

// Missed forgets a pod that was never created.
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

// Avoid ends the load on one node: its pods are deleted, and node affinity keeps new ones away.
func (d *Driver) Avoid(node string, now time.Time) {
	d.avoided = append(d.avoided, node)
	d.load.Scenarios = slices.Clone(d.load.Scenarios)
	for i := range d.load.Scenarios {
		d.load.Scenarios[i] = d.load.Scenarios[i].avoiding(node)
	}
	maps.DeleteFunc(d.suspects, func(where nodeVariant, _ *suspectNode) bool { return where.node == node })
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

// CapIsStuck reports whether pods stuck in Terminating have reached --max-in-flight.
func (d *Driver) CapIsStuck() bool { return d.abandoned >= d.load.MaxInFlight }
