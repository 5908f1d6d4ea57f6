package repro

import (
	"fmt"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

func anomalyOf(rule string, stored *result.Summary, findings ...model.Finding) *Anomaly {
	known, _ := verify.RuleNamed(rule)
	return &Anomaly{Rule: known, Stored: stored, Findings: findings}
}

func TestExcusedAndUnobservedPodsAreNotCleanTries(t *testing.T) {
	const rule = "false-success"
	search := &Search{Anomaly: anomalyOf(rule, &result.Summary{})}
	log := &trialLog{anomaly: search.Anomaly, byName: map[string]*Pod{}}
	observer := log.observer()
	histories := [][]model.RuleOutcome{
		{model.Clean},
		{model.Clean, model.Tripped},
		{model.Clean, model.Excused},
		{model.Clean, model.Unobserved},
		{model.Excused},
		{model.Exempt},
	}
	for i, outcomes := range histories {
		state := &model.PodState{Name: fmt.Sprint("pod-", i)}
		observer.Reached(model.Created, state)
		for _, outcome := range outcomes {
			observer.Covered(rule, state, outcome)
			if outcome == model.Tripped {
				observer.Tripped(&model.Finding{Rule: rule, Pod: state.Name, Time: time.Now()})
			}
		}
	}

	want := result.Count{Pods: 1, Of: 2}
	if got := search.countTries(log, &result.Summary{}); got != want {
		t.Errorf("ruling out counts %+v, want %+v", got, want)
	}
	if got := sum(search.count(log.pods, concurrencyOf)); got != want {
		t.Errorf("narrowing counts %+v, want %+v", got, want)
	}
}

func TestUnobservedPodsDoNotRuleOutResidue(t *testing.T) {
	search := &Search{Anomaly: anomalyOf("node-residue", &result.Summary{}, model.Finding{Pod: "stored"})}
	trial := &result.Summary{
		Environment: model.Environment{RuntimeClass: "kata", Versus: []model.Class{{Name: "none"}}},
		NodeAgents: []model.AgentReport{{
			Pods:    200,
			Leaks:   map[string]model.Coverage{"kata": {Exposed: 100, Clean: 100}, "none": {Exposed: 100, Clean: 100}},
			Residue: map[string]model.Coverage{"kata": {Exposed: 100, Clean: 10, Unobserved: 90}, "none": {Exposed: 100, Clean: 100}},
		}},
	}
	if got := search.countTries(&trialLog{exposed: 100}, trial); got.Of != 10 {
		t.Errorf("%d tries, want the 10 clean pods of the class under test", got.Of)
	}
}

func TestLeakIsNotConfinedByAnUnobservedNode(t *testing.T) {
	var findings []model.Finding
	for i := range 20 {
		findings = append(findings, model.Finding{Pod: fmt.Sprint("pod-", i), Node: "a"})
	}
	for want, onOtherNode := range map[result.Answer]model.Coverage{
		result.Confined: {Exposed: 50, Clean: 50},
		result.Unknown:  {Exposed: 50, Unobserved: 50},
	} {
		stored := &result.Summary{NodeAgents: []model.AgentReport{
			{Node: "a", Leaks: map[string]model.Coverage{"kata": {Exposed: 50, Clean: 30, Tripped: 20}}},
			{Node: "b", Leaks: map[string]model.Coverage{"kata": onOtherNode}},
		}}
		stored.Nodes = map[string]*stats.Node{"a": {Group: stats.Group{Pods: 50}}, "b": {Group: stats.Group{Pods: 50}}}
		q := WeighFactor(result.NodeFactor, anomalyOf("node-leak", stored, findings...).byNode())
		if q.Answer != want {
			t.Errorf("with %+v on the other node: %s, want %s", onOtherNode, q.Answer, want)
		}
	}
}
