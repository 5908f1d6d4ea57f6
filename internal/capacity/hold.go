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
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

const (
	idlePods = 5
	// minStepPods stretches the steps of low rates, which would otherwise show nothing.
	minStepPods = 12
	// warmUpShare of a hold is not measured.
	warmUpShare = 0.25
)

func (p *Pool) try(phase result.Phase, qps float64) (result.SizeStep, bool) {
	began := time.Now()
	trial, step := p.hold(phase, qps, p.Hold)
	if step.Sustained {
		if longer := time.Duration(float64(trial.TimeToTell()) / (1 - warmUpShare)).Round(time.Second); longer > 0 {
			p.Status(fmt.Sprintf("  at %s pods/s times climbed, but by no more than the kubelet's polling can do: holding it for %s", result.Number(qps), model.Duration(longer)))
			trial, step = p.hold(phase, qps, longer)
		}
	}
	if trial.Summary == nil {
		return result.SizeStep{}, false
	}
	if phase == result.PhaseIdle {
		p.idleStart = step.StartP50Ms / 1000
	}
	return p.finish(step, phase, began), true
}

// hold runs one rate and drains it. The trial has no summary where the search must end.
func (p *Pool) hold(phase result.Phase, qps float64, length time.Duration) (*Trial, result.SizeStep) {
	trial, deletion := &Trial{Job: p.Job.Seconds(), IdleStart: p.idleStart, Closed: phase == result.PhaseIdle}, model.DeletePlan{After: model.AfterSettled}
	if p.JobPod.IsTemplate() {
		// A user's own pod cannot be told how long to run, so it is deleted when the job would end.
		deletion.Delay = model.Duration(p.Job)
	}
	var load workload.Load
	var warmUp time.Duration
	switch {
	case phase == result.PhaseIdle && p.Job > 5*time.Second:
		load = p.loadOf(p.JobPod, workload.Closed(0.2), deletion, idlePods)
	case phase == result.PhaseIdle:
		load = p.loadOf(p.JobPod, workload.Closed(1), deletion, idlePods)
		load.MaxInFlight = 1
	default:
		// The nodes are only as busy as they will get once the first jobs are ending.
		length = max(length, model.Seconds(minStepPods/qps))
		load, warmUp = p.loadOf(p.JobPod, workload.Even(qps, p.Job+length), deletion, math.MaxInt32), p.Job+time.Duration(warmUpShare*float64(length))
	}
	trial.WarmUp = warmUp.Seconds()
	attempt := Attempt{Step: result.SizeStep{Phase: phase, QPS: qps}, Load: load, WarmUp: warmUp, Observer: trial.observer(p.Job + length)}
	if phase != result.PhaseIdle {
		attempt.Length = p.Job + length
	}
	if trial.Summary = p.run(attempt); trial.Summary == nil {
		return trial, result.SizeStep{}
	}
	slices.SortFunc(trial.Samples, func(a, b *Sample) int { return cmp.Compare(a.At, b.At) })
	return trial, trial.Judge()
}

// observer takes the trial's samples, and stops a load of that length that is lost.
func (t *Trial) observer(length time.Duration) engine.Observer {
	var began time.Time
	byName := map[string]*Sample{}
	return engine.Observer{
		Observed: func(o *model.Observation) { began = cmp.Or(began, o.At) },
		Reached: func(milestone model.Milestone, pod *model.PodState) {
			switch sent := pod.CreateSentAt; {
			case t.Abandoned || sent.IsZero():
			case milestone == model.Started && pod.Ran:
				byName[pod.Name] = &Sample{At: sent.Sub(began).Seconds(), Schedule: pod.BoundAt.Sub(sent).Seconds(), Start: pod.StartedAt.Sub(sent).Seconds()}
				t.Samples = append(t.Samples, byName[pod.Name])
			case milestone == model.Gone && byName[pod.Name] != nil:
				byName[pod.Name].Life = pod.GoneAt.Sub(sent).Seconds()
			}
		},
		Ticked: func(status engine.Status) bool {
			isLost := status.Loading && !t.Closed && t.isLost(status, length)
			t.Abandoned = t.Abandoned || isLost
			return isLost
		},
	}
}

// isLost reports whether holding on could only flatten the nodes.
func (t *Trial) isLost(status engine.Status, length time.Duration) bool {
	if pods := status.Pods(); float64(pods.HeldBack+pods.CreateFailed) > max(0.05*status.Throughput().Requested*length.Seconds(), 2) {
		return true
	}
	// Latency also climbs for a while on its way to a new level.
	isBroken := slices.ContainsFunc(status.Thresholds(), func(r stats.ThresholdResult) bool { return r.Outcome == stats.Broken && r.Over > 2 })
	return (isBroken || status.Elapsed.Seconds() > (t.WarmUp+length.Seconds())/2) && Growth(t.Samples, StartOf) >= RunawayGrowth
}
