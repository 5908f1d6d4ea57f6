package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

const (
	idlePods = 5
	// minStepPods stretches the steps of low rates, which would otherwise show nothing.
	minStepPods = 12
)

// step watches one rate.
type step struct {
	*sizer
	loop   *loop
	trial  capacity.Trial
	byName map[string]*capacity.Sample
	isWarm bool
}

func (s *sizer) try(phase capacity.Phase, qps float64) (capacity.Step, bool) {
	began := time.Now()
	trial := s.hold(phase, qps, s.Hold)
	if trial != nil && trial.Judge().Sustained && trial.TimeToTell() > 0 {
		// A quarter of a hold is warm-up.
		longer := (trial.TimeToTell() * 4 / 3).Round(time.Second)
		s.config.Terminal.Status(fmt.Sprintf("  at %s pods/s times climbed, but by no more than the kubelet's polling can do: holding it for %s",
			result.Number(qps), model.Duration(longer)))
		trial = s.hold(phase, qps, longer)
	}
	if trial == nil {
		return capacity.Step{}, false
	}
	done := trial.Judge()
	done.NodeType, done.Phase, done.Seconds = s.typeName, phase, time.Since(began).Round(time.Second).Seconds()
	if phase == capacity.Idle {
		s.idleStart = done.StartP50Ms / 1000
	}
	s.answer.Steps = append(s.answer.Steps, done)
	s.config.Terminal.Step(&done)
	s.save()
	return done, true
}

// hold runs one rate and drains it. It returns nil where the search must end.
func (s *sizer) hold(phase capacity.Phase, qps float64, length time.Duration) *capacity.Trial {
	if !s.canGoOn() {
		return nil
	}
	st := &step{sizer: s, byName: map[string]*capacity.Sample{}, trial: capacity.Trial{Job: s.Job.Seconds(), IdleStart: s.idleStart}}
	load := s.config.Load
	load.Scenarios, load.KeepAll, load.MaxInFlight = []workload.PreparedScenario{s.job}, true, s.cap
	if s.job.IsTemplate() {
		// A user's own pod cannot be told how long to run, so it is deleted when the job would end.
		load.Linger = s.Job
	}
	if phase == capacity.Idle {
		load.QPS, load.Rounds, load.MaxInFlight, st.isWarm = 1, idlePods, 1, true
		if s.Job > 5*time.Second {
			load.QPS, load.MaxInFlight = 0.2, min(idlePods, s.cap)
		}
	} else {
		// The nodes are only as busy as they will get once the first jobs are ending.
		length = max(length, time.Duration(minStepPods/qps*float64(time.Second)))
		load.QPS, load.Duration, st.trial.WarmUp = qps, s.Job+length, (s.Job + length/4).Seconds()
	}

	st.loop = s.newLoop(load, st)
	if st.trial.Summary = s.runLoad(st.loop); st.trial.Summary == nil || s.stops.Interrupt.Err() != nil {
		return nil
	}
	slices.SortFunc(st.trial.Samples, func(a, b *capacity.Sample) int { return cmp.Compare(a.At, b.At) })
	st.trial.Closed = phase == capacity.Idle
	return &st.trial
}

func (st *step) reached(milestone model.Milestone, life *model.PodState) {
	l := st.loop
	switch {
	case st.trial.Abandoned || life.CreateSentAt.IsZero():
	case milestone == model.Started && life.Ran:
		sample := &capacity.Sample{
			At: life.CreateSentAt.Sub(l.start).Seconds(), Schedule: life.BoundAt.Sub(life.CreateSentAt).Seconds(),
			Start: life.StartedAt.Sub(life.CreateSentAt).Seconds(),
		}
		st.byName[life.Name], st.trial.Samples = sample, append(st.trial.Samples, sample)
	case milestone == model.Gone && st.byName[life.Name] != nil:
		st.byName[life.Name].Life = l.now.Sub(life.CreateSentAt).Seconds()
		delete(st.byName, life.Name)
	}
}

func (st *step) ticked() {
	l := st.loop
	if l.load.Rounds > 0 || !l.driver.Loading() {
		return
	}
	elapsed := l.now.Sub(l.start).Seconds()
	if !st.isWarm && elapsed >= st.trial.WarmUp {
		st.isWarm = true
		l.tally.RestartThresholds()
	}
	if st.isLost(elapsed) {
		st.trial.Abandoned = true
		l.stop("")
	}
}

// isLost reports whether holding on could only flatten the nodes.
func (st *step) isLost(elapsed float64) bool {
	l := st.loop
	pods := l.tally.Pods()
	if float64(pods.HeldBack+pods.CreateFailed) > max(0.05*l.load.QPS*l.load.Duration.Seconds(), 2) {
		return true
	}
	if capacity.Growth(st.trial.Samples, capacity.StartOf) < capacity.RunawayGrowth {
		return false
	}
	// Latency also climbs for a while on its way to a new level.
	isBroken := slices.ContainsFunc(l.tally.Thresholds(), func(t stats.ThresholdResult) bool { return t.Outcome == stats.Broken && t.Over > 2 })
	return isBroken || elapsed > (st.trial.WarmUp+l.load.Duration.Seconds())/2
}
