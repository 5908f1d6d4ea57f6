package workload

import (
	"cmp"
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

// The faults of running pods fall within runningSpan of the start, and those of stopping ones within stoppingSpan of the delete.
const runningSpan, stoppingSpan = 3 * time.Second, 300 * time.Millisecond

// Injector kills one of the processes of a pod on a node.
type Injector func(ctx context.Context, node string, pod types.UID, fault model.Fault) model.Injection

// WithFaults gives each fault its share of the planned pods. A fault takes one pod at random from each
// stretch of them, so that short runs keep the share, and it does not fall into step with the mix.
func WithFaults(next Planner, scenarios []PreparedScenario, shares map[model.Fault]float64, random *rand.Rand) Planner {
	faults := slices.Sorted(maps.Keys(shares))
	credits, thresholds, turns := make([]float64, len(faults)), make([]float64, len(faults)), make([]int, len(faults))
	for i := range faults {
		thresholds[i] = random.Float64()
	}
	return func() (model.Plan, bool) {
		plan, ok := next()
		due := -1
		for i, fault := range faults {
			if credits[i] += shares[fault]; credits[i] > thresholds[i] && (due < 0 || credits[i] > credits[due]) {
				due = i
			}
		}
		if due < 0 {
			return plan, ok
		}
		credits[due], thresholds[due] = credits[due]-1, random.Float64()
		stage := model.WhileStarting
		if scenarioOf(scenarios, plan).MayRunOn() {
			turns[due]++
			stage = model.FaultStages[turns[due]%len(model.FaultStages)]
		}
		plan.Chaos, plan.Delete = aimFault(faults[due], stage, random.Float64()), model.DeletePlan{After: model.AfterSettled}
		return plan, ok
	}
}

func aimFault(fault model.Fault, stage model.FaultStage, at float64) model.FaultPlan {
	if stage == model.WhileStarting {
		return model.FaultPlan{Fault: fault, While: stage, Aim: at}
	}
	span := map[model.FaultStage]time.Duration{model.WhileRunning: runningSpan, model.WhileStopping: stoppingSpan}[stage]
	return model.FaultPlan{Fault: fault, While: stage, Delay: model.Duration(at * float64(span))}
}

// MayRunOn is false for a pod that is known to end by itself.
func (s *PreparedScenario) MayRunOn() bool { return !model.IsTerminal(s.Expect.Phase) }

type faultJob struct {
	request model.Request
	node    string
	fault   model.Fault
}

// followFault queues a pod's fault, and holds its delete until the fault has shown what it can.
func (d *Driver) followFault(milestone model.Milestone, pod *trackedPod, now time.Time) {
	switch plan := pod.plan.Chaos; milestone {
	case model.Created:
		pod.awaitsFault = plan.Fault != "" && plan.While != model.WhileStopping
	case model.FaultDue:
		delay := d.delayOf(pod, plan.Delay, plan.Aim)
		if pod.faultBackoff != nil {
			delay = pod.faultBackoff.Step()
		}
		pod.faultBackoff = cmp.Or(pod.faultBackoff, new(apicall.Backoff))
		heap.Push(&d.faults, duePod{now.Add(delay), pod})
	case model.FaultOver, model.Gone:
		if pod.awaitsFault, pod.faultIsOver = false, true; pod.deleteIsHeld {
			d.deleteAt(pod, now)
		}
	default:
	}
}

// sendFault reports whether the pool had room, if it needed any.
func (d *Driver) sendFault(pod *trackedPod) bool {
	return pod.faultIsOver || d.clearing || offer(d.pools.faults, faultJob{model.Request{Name: pod.name, UID: pod.state.UID}, pod.state.Node, pod.plan.Chaos.Fault})
}

func (p *Pools) injectFault(ctx context.Context, job faultJob) {
	apicall.Send(ctx, p.out, model.Observation{Kind: model.FaultSent, Request: &job.request})
	answer := job.request
	answer.Injection = p.inject(ctx, job.node, job.request.UID, job.fault)
	apicall.Send(ctx, p.out, model.Observation{Kind: model.FaultAnswered, Request: &answer})
}
