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

func (p *Pool) tryRate(phase result.Phase, qps float64) (result.SizeStep, bool) {
	began := time.Now()
	m, step := p.hold(phase, qps, p.Hold)
	if step.Sustained {
		longer := time.Duration(float64(m.conclusiveLength()) / (1 - warmUpShare)).Round(time.Second)
		if longer > 0 {
			p.Status(fmt.Sprintf("  at %s pods/s latency rose, but by no more than it can with no backlog: holding it for %s",
				result.Number(qps), model.Duration(longer)))
			m, step = p.hold(phase, qps, longer)
		}
	}
	if m.Summary == nil {
		return result.SizeStep{}, false
	}
	return p.finish(step, phase, began), true
}

// hold runs one rate and drains it. The measurement has no summary if the search must end.
func (p *Pool) hold(phase result.Phase, qps float64, length time.Duration) (*measurement, result.SizeStep) {
	m := &measurement{Job: p.Job.Seconds(), Sequential: phase == result.PhaseIdle}
	deletion := model.DeletePlan{After: model.AfterSettled}
	if p.JobPod.IsTemplate() {
		// A user's own pod cannot be told how long to run, so it is deleted when the job would end.
		deletion.Delay = model.Duration(p.Job)
	}
	attempt := Attempt{Step: result.SizeStep{Phase: phase, QPS: qps}, Threshold: p.threshold}
	if m.Sequential {
		attempt.Load = p.idleLoad(deletion)
	} else {
		m.IdleStart = p.IdleStart.Seconds()
		length = max(length, model.Seconds(minStepPods/qps))
		attempt.Length = p.Job + length
		attempt.Load = newLoad(p.JobPod, workload.Even(qps, attempt.Length), deletion, math.MaxInt32)
		// The nodes only reach their steady state once the first jobs are ending.
		attempt.WarmUp = p.Job + time.Duration(warmUpShare*float64(length))
	}
	m.WarmUp = attempt.WarmUp.Seconds()
	attempt.Observer = m.observer(p.Job + length)
	m.Summary = p.run(attempt)
	if m.Summary == nil {
		return m, result.SizeStep{}
	}
	slices.SortFunc(m.Samples, func(a, b *sample) int { return cmp.Compare(a.At, b.At) })
	return m, m.judge()
}

// idleLoad starts a few pods one by one. Long jobs overlap, so that the step stays short.
func (p *Pool) idleLoad(deletion model.DeletePlan) workload.Load {
	if p.Job > 5*time.Second {
		return newLoad(p.JobPod, workload.Closed(0.2), deletion, idlePods)
	}
	load := newLoad(p.JobPod, workload.Closed(1), deletion, idlePods)
	load.MaxInFlight = 1
	return load
}

// observer takes the samples, and stops a load of that length once it has clearly failed.
func (m *measurement) observer(length time.Duration) engine.Observer {
	var began time.Time
	byName := map[string]*sample{}
	return engine.Observer{
		Observed: func(o *model.Observation) {
			if began.IsZero() || o.Kind == model.LoadBegan {
				began = o.At
			}
		},
		Reached: func(milestone model.Milestone, pod *model.PodState) {
			sent := pod.CreateSentAt
			if m.Abandoned || sent.IsZero() || pod.Plan.Background {
				return
			}
			switch {
			case milestone == model.Started && pod.Ran:
				byName[pod.Name] = &sample{
					At:       sent.Sub(began).Seconds(),
					Schedule: pod.BoundAt.Sub(sent).Seconds(),
					Start:    pod.StartedAt.Sub(sent).Seconds(),
				}
				m.Samples = append(m.Samples, byName[pod.Name])
			case milestone == model.Gone && byName[pod.Name] != nil:
				byName[pod.Name].Life = pod.GoneAt.Sub(sent).Seconds()
			}
		},
		Ticked: func(status engine.Status) bool {
			stop := status.Loading && !status.StartingBackground && !m.Sequential && m.shouldAbandon(status, length)
			if stop {
				m.Abandoned = true
			}
			return stop
		},
	}
}

// shouldAbandon reports whether going on could only overload the nodes.
func (m *measurement) shouldAbandon(status engine.Status, length time.Duration) bool {
	pods := status.Pods()
	missed := float64(pods.HeldBack + pods.CreateFailed)
	if missed > max(0.05*status.Throughput().Requested*length.Seconds(), 2) {
		return true
	}
	// Growth alone is not enough early on: latency also rises on its way to a new steady state.
	isBroken := slices.ContainsFunc(status.Thresholds(), func(r stats.ThresholdResult) bool {
		return r.Outcome == stats.Broken && r.Over > 2
	})
	isPastHalfway := status.Elapsed.Seconds() > (m.WarmUp+length.Seconds())/2
	return (isBroken || isPastHalfway) && m.backlogGrowth(m.Samples, startTime) >= runawayGrowth
}
