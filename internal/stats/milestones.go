package stats

import "podchurn/internal/model"

// Reached counts a milestone.
func (t *Tally) Reached(milestone model.Milestone, state *model.PodState) {
	if state.Plan.Control {
		t.countControl(milestone, state)
		return
	}
	t.MetricsSink.Reached(milestone, state)
	t.counts.Chaos.reached(milestone, state)
	t.countInWave(milestone, state)
	pods := &t.counts.Pods
	if state.Plan.Background && t.countBackground(milestone, state) {
		return
	}
	switch milestone {
	case model.CreateFailed:
		pods.CreateFailed++
	case model.Created:
		if state.Late && pods.CreateFailed > 0 {
			pods.CreateFailed--
		}
		pods.Created++
		t.window.Created++
		t.eachGroup(state, func(g *Group) { g.Pods++ })
		t.countAnomalous(state, 1, 0)
	case model.Bound:
		pods.Bound++
		t.assignToNode(state).Pods++
		pods.LongRunning += oneIf(state.LongRunning)
	case model.DeleteBegun:
		t.counts.DeletedAt[state.Stage]++
	case model.ProblemFound:
		t.countProblem(state)
	case model.Gone:
		pods.Removed++
		t.counts.Waits = t.counts.Waits.Plus(state.Waited)
		t.window.Removed++
		t.scenarioOf(state).Removed++
		t.noteLimitReleased()
		pods.PartlyObserved += oneIf(state.PartlyObserved)
	case model.Ran:
		t.timing.lastRan = t.now
		pods.Ran++
		if t.classOf(state) != "" {
			t.counts.class(t.classOf(state)).Ran++
		}
	case model.StagesTimed:
		t.counts.Stages.Timed++
	case model.EventsLate:
		t.counts.Stages.Late++
	case model.NeverReady:
		t.counts.Stages.NeverReady++
	case model.Recorded:
		t.counts.Slowest.consider(state)
	case model.Killed:
		pods.Killed++
	case model.Judged:
		if state.Decided {
			t.scenarioOf(state).Decided++
		}
	default:
	}
}

func (t *Tally) countProblem(state *model.PodState) {
	t.counts.Problems[state.Problem] = Problem{Pods: t.counts.Problems[state.Problem].Pods + 1, Example: state.ProblemDetail}
}

// countControl counts a control pod in its own scenario alone. That scenario is listed from when one is first asked for.
func (t *Tally) countControl(milestone model.Milestone, state *model.PodState) {
	scenario := t.counts.Scenario(model.ControlScenario)
	switch milestone {
	case model.Created:
		t.counts.Pods.Controls++
		scenario.Pods++
	case model.Bound:
		t.assignToNode(state)
	case model.ProblemFound:
		t.countProblem(state)
	case model.Gone:
		scenario.Removed++
	case model.Judged:
		scenario.Decided += oneIf(state.Decided)
	default:
	}
}

// countBackground counts a background pod's milestone, and reports whether the counts of the churned pods must skip it.
func (t *Tally) countBackground(milestone model.Milestone, state *model.PodState) bool {
	pods := &t.counts.Pods
	pods.Background += oneIf(milestone == model.Created)
	pods.BackgroundUp += oneIf(milestone == model.Settled && state.Met)
	t.timing.backgroundGone += oneIf(milestone == model.Gone)
	if milestone == model.Bound {
		t.assignToNode(state)
	}
	return milestone == model.Bound || milestone == model.Ran || milestone == model.Killed || milestone == model.DeleteBegun
}

// assignToNode adds to a pod's node the rules that were checked on the pod, and that it tripped, before it was bound.
func (t *Tally) assignToNode(state *model.PodState) *Node {
	n := t.counts.node(state.Node)
	for _, rule := range state.ExposedUnbound {
		n.Exposed[rule]++
	}
	for _, rule := range state.Rules {
		n.Tripped[rule]++
	}
	return n
}
