package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

const (
	firstWavePerNode = 4
	// waveTimeoutFactor is how many times its deadline a wave is waited for. What a late one took can answer another target.
	waveTimeoutFactor = 2
)

// searchWave stops at what the nodes have room for, or at the whole target for each of them.
func (p *Pool) searchWave() *result.MaxWave {
	nodes := max(len(p.Nodes), 1)
	s := search{least: 1, most: float64(p.Cap), isWhole: true, try: p.tryWave, say: p.Status}
	switch enough := p.Target.TargetBurst * nodes; {
	case enough <= p.Cap:
		s.most, s.atMost = float64(enough), result.SearchOutcome{LimitedBy: result.LimitTarget, Reason: "one node takes the whole target, so no larger wave was tried"}
	case p.CapSource == model.CapFromNodes:
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitRoom, Reason: "the nodes have no room for a larger wave"}
	case p.CapSource == model.CapFromQuota:
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitQuota, Reason: "the quota admits no larger wave"}
	default:
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitCap, Reason: "the cap admits no larger wave; --max-in-flight raises it"}
	}
	s.first = min(float64(firstWavePerNode*nodes), s.most)
	size := &result.MaxWave{ReadyWithin: model.Duration(p.Target.ReadyWithin()), SearchOutcome: s.run()}
	if size.Best != nil {
		size.Pods, size.UpToPods = &size.Best.Burst, int(size.UpperLevel)
	}
	return size
}

// waveTrial follows one wave of pods that stay until it is over, as jobs that start together do.
type waveTrial struct {
	size       int
	limit      time.Duration
	began, now time.Time
	// ready is in order, from the wave's beginning. decided has the pods that are ready or never will be, and missed counts those not sent.
	ready   []time.Duration
	decided map[string]bool
	missed  int
	isOver  bool
}

func (p *Pool) tryWave(phase result.Phase, level float64) (result.SizeStep, bool) {
	began, t := time.Now(), &waveTrial{size: int(level), limit: p.Target.ReadyWithin(), decided: map[string]bool{}}
	shape := model.Shape{Burst: t.size}
	load := p.loadOf(p.ResidentPod, workload.Shaped(shape, 0, nil), model.DeletePlan{After: model.AfterStop}, t.size)
	load.Shape = shape
	summary := p.run(Attempt{Step: result.SizeStep{Phase: phase, Burst: t.size}, Load: load, Length: t.limit, Observer: t.observer()})
	if summary == nil {
		return result.SizeStep{}, false
	}
	return p.finish(t.judge(summary), phase, began), true
}

func (t *waveTrial) observer() engine.Observer {
	return engine.Observer{
		Observed: func(o *model.Observation) {
			if t.began, t.now = cmp.Or(t.began, o.At), o.At; o.Kind == model.SlotMissed {
				t.missed++
			}
		},
		Reached: func(milestone model.Milestone, pod *model.PodState) {
			switch {
			case t.isOver:
			case milestone == model.Ready:
				t.ready, t.decided[pod.Name] = append(t.ready, t.now.Sub(t.began)), true
			case milestone == model.CreateFailed, milestone == model.ReadyOver, milestone == model.Settled && !pod.Ran:
				t.decided[pod.Name] = true
			}
		},
		Ticked: func(status engine.Status) bool {
			t.isOver = t.isOver || len(t.decided)+t.missed >= t.size || status.Elapsed >= waveTimeoutFactor*t.limit
			return t.isOver
		},
	}
}

func (t *waveTrial) judge(s *result.Summary) result.SizeStep {
	start := s.Latency[model.StartLatency]
	step := result.SizeStep{Burst: t.size, Pods: len(t.ready), StartP50Ms: math.Round(start.P50Ms), StartP99Ms: math.Round(start.P99Ms)}
	if len(t.ready) == t.size {
		step.ReadyMs = math.Ceil(model.Millis(t.ready[t.size-1]))
	}
	inTime, _ := slices.BinarySearch(t.ready, t.limit+1)
	step.LimitedBy, step.Reason = t.findLimit(s, inTime)
	step.Sustained = step.LimitedBy == ""
	return step
}

func (t *waveTrial) findLimit(s *result.Summary, inTime int) (result.Limit, string) {
	if reason := violationIn(s); reason != "" {
		return result.LimitViolation, reason
	}
	reason := fmt.Sprintf("only %d were ready within %s", inTime, model.Duration(t.limit))
	// A pod that comes to its node this late leaves the node no chance.
	wave, lateMs := &s.Waves.Slowest, 0.75*model.Millis(t.limit)
	switch lost := s.Pods.HeldBack + s.Pods.CreateFailed; {
	case len(s.RunErrors) > 0:
		return result.LimitUnknown, s.RunErrors[0]
	case inTime == t.size:
		return "", ""
	case lost > 0:
		return limitOfSlots(s), fmt.Sprintf("%d pods could not be created", lost)
	case s.Waits.Room > 0:
		return result.LimitRoom, reason + ", since some fitted on no node"
	case s.Problems[model.CannotStart].Pods+s.Problems[model.SlowPull].Pods > 0:
		return result.LimitUnknown, s.Reasons[0]
	case verdict.NodesWereSlow(s) && s.API.OutageSeconds == 0:
		return result.LimitNode, reason
	case wave.SentMs > lateMs || s.API.OutageSeconds > 0:
		return result.LimitAPI, reason + ", since the API server was slow to take them"
	case wave.BoundMs > lateMs:
		return result.LimitScheduler, reason + ", since the scheduler was slow to place them"
	}
	return result.LimitNode, reason
}
