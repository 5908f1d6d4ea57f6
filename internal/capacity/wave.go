package capacity

import (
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
	// waveTimeoutFactor times the deadline is a wave's timeout. A late wave's time can answer another target.
	waveTimeoutFactor = 2
)

// searchWave stops at the in-flight limit, or where each node takes the whole target.
func (p *Pool) searchWave() *result.MaxWave {
	nodes := max(len(p.Nodes), 1)
	s := search{least: 1, most: float64(p.Cap.Pods), integral: true, try: p.tryWave, status: p.Status}
	enough := p.Target.TargetBurst * nodes
	switch {
	case enough <= p.Cap.Pods:
		s.most = float64(enough)
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitTarget, Reason: "one node takes the whole target, so no larger wave was tried"}
	case p.Cap.fillsNodes():
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitRoom, Reason: "no larger wave fits on the nodes"}
	case p.Cap.Source == model.LimitFromQuota:
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitQuota, Reason: "the ResourceQuota admits no larger wave"}
	default:
		s.atMost = result.SearchOutcome{LimitedBy: result.LimitInFlight, Reason: "--max-in-flight admits no larger wave"}
	}
	s.first = min(float64(firstWavePerNode*nodes), s.most)
	wave := &result.MaxWave{ReadyWithin: model.Duration(p.Target.ReadyWithin()), SearchOutcome: s.run()}
	wave.UpToPods = int(wave.UpperLevel)
	if wave.Best != nil {
		wave.Pods = &wave.Best.Burst
	}
	return wave
}

// waveMeasurement observes one wave. Its pods stay until it is over, as jobs that start together do.
type waveMeasurement struct {
	size       int
	limit      time.Duration
	began, now time.Time
	// ready has each pod's time to Ready from the start of the wave, in order.
	ready []time.Duration
	// decided has the pods that are Ready or never will be.
	decided map[string]bool
	// missed counts the pods that were not sent.
	missed int
	isOver bool
}

func (p *Pool) tryWave(phase result.Phase, level float64) (result.SizeStep, bool) {
	began := time.Now()
	m := &waveMeasurement{size: int(level), limit: p.Target.ReadyWithin(), decided: map[string]bool{}}
	shape := model.Shape{Burst: m.size}
	load := newLoad(p.ResidentPod, workload.Shaped(shape, 0, nil), model.DeletePlan{After: model.AfterStop}, m.size)
	load.Shape = shape
	summary := p.run(Attempt{Step: result.SizeStep{Phase: phase, Burst: m.size}, Load: load, Length: m.limit, Observer: m.observer()})
	if summary == nil {
		return result.SizeStep{}, false
	}
	return p.finish(m.judge(summary), phase, began), true
}

func (m *waveMeasurement) observer() engine.Observer {
	return engine.Observer{Observed: m.observed, Reached: m.reached, Ticked: m.ticked}
}

func (m *waveMeasurement) observed(o *model.Observation) {
	if m.began.IsZero() || o.Kind == model.LoadBegan {
		m.began = o.At
	}
	m.now = o.At
	if o.Kind == model.SlotMissed {
		m.missed++
	}
}

func (m *waveMeasurement) reached(milestone model.Milestone, pod *model.PodState) {
	if m.isOver || pod.Plan.Background {
		return
	}
	switch {
	case milestone == model.Ready:
		m.ready = append(m.ready, m.now.Sub(m.began))
		m.decided[pod.Name] = true
	case milestone == model.CreateFailed, milestone == model.ReadyOver, milestone == model.Settled && !pod.Ran:
		m.decided[pod.Name] = true
	}
}

func (m *waveMeasurement) ticked(status engine.Status) (stop bool) {
	allDecided := len(m.decided)+m.missed >= m.size
	if allDecided || status.Elapsed >= waveTimeoutFactor*m.limit && !status.StartingBackground {
		m.isOver = true
	}
	return m.isOver
}

func (m *waveMeasurement) judge(s *result.Summary) result.SizeStep {
	start := s.Latency[model.StartLatency]
	step := result.SizeStep{Burst: m.size, Pods: len(m.ready), StartP50Ms: math.Round(start.P50Ms), StartP99Ms: math.Round(start.P99Ms)}
	if len(m.ready) == m.size {
		step.ReadyMs = math.Ceil(model.Millis(m.ready[m.size-1]))
	}
	inTime, _ := slices.BinarySearch(m.ready, m.limit+1)
	step.LimitedBy, step.Reason = m.findLimit(s, inTime)
	step.GaveOut = gaveOut(step.LimitedBy, s)
	step.Sustained = step.LimitedBy == ""
	return step
}

func (m *waveMeasurement) findLimit(s *result.Summary, inTime int) (result.Limit, string) {
	if reason := firstViolation(s); reason != "" {
		return result.LimitViolation, reason
	}
	reason := fmt.Sprintf("only %d were ready within %s", inTime, model.Duration(m.limit))
	wave := &s.Waves.Slowest
	// A pod that is bound this late cannot start in time on any node.
	lateMs := 0.75 * model.Millis(m.limit)
	missed := s.Pods.HeldBack + s.Pods.CreateFailed
	switch {
	case len(s.RunErrors) > 0:
		return result.LimitUnknown, s.RunErrors[0]
	case inTime == m.size:
		return limitOfCoverage(s)
	case missed > 0:
		return limitOfMissedSlots(s), fmt.Sprintf("%d pods could not be created", missed)
	case s.Waits.Unschedulable > 0:
		return result.LimitRoom, reason + ", since some were unschedulable"
	case s.Problems[model.CannotStart].Pods+s.Problems[model.SlowPull].Pods > 0:
		return result.LimitUnknown, s.Reasons[0]
	case verdict.NodesWereSlow(s) && s.API.OutageSeconds == 0:
		return result.LimitNode, reason
	case wave.SentMs > lateMs || s.API.OutageSeconds > 0:
		return result.LimitAPI, reason + ", since the API server was slow to create them"
	case wave.BoundMs > lateMs:
		return result.LimitScheduler, reason + ", since the scheduler was slow to bind them"
	}
	return result.LimitNode, reason
}
