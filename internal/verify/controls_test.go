package verify

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var withControls = model.JudgeConfig{Templates: []string{model.AnyScenario}, Controlled: []string{model.AnyScenario}}

// control is the life of a control pod whose kill is reported with this code.
func (h *history) control(code int32) *history {
	h.createAs(model.Request{Scenario: model.ControlScenario, Kept: true, Plan: &model.Plan{Control: true}})
	h.then(func(p *corev1.Pod) { p.Spec.NodeName = "node" }).then(running("main"), phase(corev1.PodRunning))
	return h.delete().then(exits("main", code), failed).remove()
}

// serveControls sends a control pod for as long as the judge asks for one, and returns how many it sent.
func (h *history) serveControls(code int32) (sent int) {
	for h.requested[model.SendControlPod] > 0 {
		h.requested[model.SendControlPod] = 0
		h.control(code)
		sent++
	}
	return sent
}

func TestControlPodsThatALaneGets(t *testing.T) {
	for _, test := range []struct {
		name string
		// pods answer SIGTERM with 0, and then nines with 9.
		pods, nines, controls int
		problems              []model.Problem
	}{
		{name: "one for a single pod", pods: 1, controls: 1},
		{name: "two for a short run", pods: 99, controls: 2},
		{name: "one more for each hundred pods", pods: 300, controls: 5},
		{name: "five for a first exit 9", nines: 1, controls: 5},
		{name: "more where 9 is rare", pods: 3, nines: 1, controls: 12},
		{name: "no more than the most", pods: 50, nines: 1, controls: facts.MaxControls, problems: []model.Problem{model.UnprovenExit}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h, sent := newHistory(withControls, model.Expect{}), 0
			for _, code := range slices.Concat(make([]int32, test.pods), slices.Repeat([]int32{9}, test.nines)) {
				answers(code)(h)
				sent += h.serveControls(137)
			}
			wantTripped(t, h.end())
			if sent != test.controls || !slices.Equal(h.problems, test.problems) {
				t.Errorf("%d control pods, and the problems %v; want %d and %v", sent, h.problems, test.controls, test.problems)
			}
		})
	}
}

func TestControlPodShowsAMisreportedKill(t *testing.T) {
	for code, rule := range map[int32]string{9: "raw-signal-exit", 15: "raw-signal-exit", 255: "unexpected-exit", 0: "false-success"} {
		h := newHistory(withControls, model.Expect{})
		answers(code)(h)
		h.serveControls(code)
		wantTripped(t, h.end(), rule)
	}
}

func TestControlPodsExcuseNo9ThatNothingStopped(t *testing.T) {
	h := newHistory(withControls, neverExits)
	for range facts.MaxControls {
		h.control(137)
	}
	h.started(withLivenessProbe).then(exits("main", 9), failed)
	wantTripped(t, h.end(), "raw-signal-exit")
}

func TestControlPodIsNotTimed(t *testing.T) {
	if h := newHistory(withControls, model.Expect{}).control(137).end(); len(h.latencies) > 0 {
		t.Errorf("it gave the samples %v", h.latencies)
	}
}

func TestRare255AsksForMoreControlPods(t *testing.T) {
	h, sent := newHistory(withControls, model.Expect{}), 0
	for _, code := range []int32{0, 0, 0, 255} {
		answers(code)(h)
		sent += h.serveControls(137)
	}
	wantTripped(t, h.end())
	if sent != 12 || len(h.problems) > 0 {
		t.Errorf("%d control pods, and the problems %v", sent, h.problems)
	}
}
