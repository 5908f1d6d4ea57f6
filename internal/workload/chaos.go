package workload

import (
	"container/heap"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

const (
	// runningSpan is the latest that a fault is injected after its pod has started.
	runningSpan = 3 * time.Second
	// stoppingSpan is the latest that a fault is injected after its pod's delete.
	stoppingSpan = 300 * time.Millisecond
	// thawWait is how long a pod has to go once its frozen VM is continued. The kubelet's last StopContainer may
	// first have to reach its timeout of 2 minutes.
	thawWait = 3 * time.Minute
)

// Injector signals one of the processes of a pod on a node.
type Injector func(ctx context.Context, node string, pod types.UID, fault model.Fault) model.Injection

// faultSchedule picks one pod at random from each 1/share pods. Short runs then keep the share, and the
// fault does not synchronise with the mix's round robin.
type faultSchedule struct {
	fault model.Fault
	share float64
	// stage is empty for a fault that is aimed at each stage in turn.
	stage model.FaultStage
	// The fault is due when credit exceeds threshold.
	credit, threshold float64
	// turn rotates the fault through the stages of a pod's life.
	turn int
}

// WithFaults gives each fault its share of the planned pods.
func WithFaults(
	next Planner, scenarios []PreparedScenario, shares map[model.Fault]float64, stages map[model.Fault]model.FaultStage, random *rand.Rand,
) Planner {
	var schedules []*faultSchedule
	for _, fault := range slices.Sorted(maps.Keys(shares)) {
		schedules = append(schedules, &faultSchedule{fault: fault, share: shares[fault], stage: stages[fault], threshold: random.Float64()})
	}
	if len(schedules) == 0 {
		return next
	}
	return func() (model.Plan, bool) {
		plan, ok := next()
		mayRunOn := scenarioOf(scenarios, plan).MayRunOn()
		due := advanceSchedules(schedules, mayRunOn)
		if due == nil {
			return plan, ok
		}
		due.credit--
		due.threshold = random.Float64()
		plan.Chaos = PlanFault(due.fault, due.nextStage(mayRunOn), random.Float64())
		plan.Delete = model.DeletePlan{After: model.AfterSettled}
		return plan, ok
	}
}

// advanceSchedules credits each fault for one pod, and returns the due one with the most credit, or nil. A fault
// that needs a running pod waits for one that does not end by itself.
func advanceSchedules(schedules []*faultSchedule, mayRunOn bool) *faultSchedule {
	var due *faultSchedule
	for _, s := range schedules {
		s.credit += s.share
		suitsPod := mayRunOn || !s.stage.NeedsRunningPod()
		if suitsPod && s.credit > s.threshold && (due == nil || s.credit > due.credit) {
			due = s
		}
	}
	return due
}

func (s *faultSchedule) nextStage(mayRunOn bool) model.FaultStage {
	switch {
	case s.stage != "":
		return s.stage
	case !mayRunOn:
		return model.WhileStarting
	}
	s.turn++
	return model.FaultStages[s.turn%len(model.FaultStages)]
}

// PlanFault times a fault at a share of its stage, from 0 to 1.
func PlanFault(fault model.Fault, stage model.FaultStage, at float64) model.FaultPlan {
	if stage == model.WhileStarting {
		return model.FaultPlan{Fault: fault, While: stage, Aim: at}
	}
	span := runningSpan
	if stage == model.WhileStopping {
		span = stoppingSpan
	}
	return model.FaultPlan{Fault: fault, While: stage, Delay: model.Duration(at * float64(span))}
}

type faultJob struct {
	request model.Request
	node    string
	fault   model.Fault
}

// scheduleFault queues an attempt at a pod's fault: the first as planned, and later ones after a back-off.
func (d *Driver) scheduleFault(pod *trackedPod, now time.Time) {
	plan := pod.plan.Chaos
	delay := d.delayOf(pod, plan.Delay, plan.Aim)
	if pod.faultBackoff == nil {
		pod.faultBackoff = new(apicall.Backoff)
	} else {
		delay = pod.faultBackoff.Step()
	}
	heap.Push(&d.faults, duePod{now.Add(delay), pod})
}

// followFault holds a pod's delete until its fault's effect has been observed.
func (d *Driver) followFault(milestone model.Milestone, pod *trackedPod, now time.Time) {
	switch plan := pod.plan.Chaos; milestone {
	case model.Created:
		pod.awaitsFault = plan.Fault != "" && plan.While != model.WhileStopping
	case model.FaultOver, model.Gone:
		pod.awaitsFault = false
		pod.faultIsOver = true
		if pod.deleteIsHeld {
			d.deleteAt(pod, now)
		}
	default:
	}
}

// giveUpOn abandons a pod that is stuck. One whose VM podchurn froze gets more time: the VM is continued now,
// and its node cannot be checked for leaks until the pod has gone.
func (d *Driver) giveUpOn(pod *trackedPod, state *model.PodState, now time.Time) {
	wasFrozen := pod.plan.Chaos.Fault == model.FreezeVM && state.FaultedWhile != ""
	if wasFrozen && !d.skipsThaws {
		heap.Push(&d.thawed, duePod{now.Add(thawWait), pod})
		return
	}
	d.abandon(pod)
}

// SkipThaws ends that extra time. It is for an interrupted run, which checks no node and may soon be killed.
func (d *Driver) SkipThaws() {
	d.skipsThaws = true
	for _, due := range d.thawed {
		d.abandon(due.pod)
	}
	d.thawed = nil
}

// sendFault returns false if the queue is full, so that the fault must be tried again.
func (d *Driver) sendFault(pod *trackedPod) bool {
	if pod.faultIsOver || d.clearing {
		return true
	}
	request := model.Request{Name: pod.name, UID: pod.state.UID}
	return offer(d.pools.faults, faultJob{request: request, node: pod.state.Node, fault: pod.plan.Chaos.Fault})
}

func (p *Pools) injectFault(ctx context.Context, job faultJob) {
	apicall.Send(ctx, p.out, model.Observation{Kind: model.FaultSent, Request: &job.request})
	answer := job.request
	answer.Injection = p.inject(ctx, job.node, job.request.UID, job.fault)
	apicall.Send(ctx, p.out, model.Observation{Kind: model.FaultAnswered, Request: &answer})
}
