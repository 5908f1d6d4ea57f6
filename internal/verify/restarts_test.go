package verify

import (
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
)

func (h *history) killDaemon(daemon string) *history {
	return h.tell(model.Observation{Kind: model.RestartBegan, Restart: &model.PlannedRestart{Node: "node", Daemon: daemon, Program: daemon}})
}

func (h *history) restartEnds(outcome model.RestartOutcome) *history {
	return h.tell(model.Observation{Kind: model.RestartEnded, Restart: &model.PlannedRestart{Node: "node", Outcome: outcome}})
}

func (h *history) plannedRestart(daemon string) *history {
	return h.killDaemon(daemon).wait(2 * time.Second).restartEnds(model.Recovered)
}

func TestOnlyARestartThatNobodyAskedForIsACrash(t *testing.T) {
	const runtime, kubelet = model.RuntimeDaemon, model.KubeletDaemon
	for name, test := range map[string]struct {
		story   func(*history)
		isCrash bool
	}{
		"none was planned": {isCrash: true, story: func(h *history) { h.restarted(runtime, time.Second) }},
		"it was planned":   {story: func(h *history) { h.plannedRestart(runtime).wait(time.Minute).restarted(runtime, 61*time.Second) }},
		"it crashed after the planned one": {isCrash: true, story: func(h *history) {
			h.plannedRestart(runtime).wait(time.Minute).restarted(runtime, 30*time.Second)
		}},
		"the other daemon was planned":       {isCrash: true, story: func(h *history) { h.plannedRestart(kubelet).restarted(runtime, time.Second) }},
		"the kubelet ended with the runtime": {isCrash: true, story: func(h *history) { h.plannedRestart(runtime).restarted(kubelet, time.Second) }},
		"the kubelet's unit requires the runtime's": {story: func(h *history) {
			h.tell(model.Observation{Kind: model.RestartBegan, Restart: &model.PlannedRestart{Node: "node", Daemon: runtime, WithKubelet: true}})
			h.wait(2*time.Second).restartEnds(model.Recovered).restarted(kubelet, time.Second)
		}},
		"the planned kill never came": {isCrash: true, story: func(h *history) {
			h.killDaemon(runtime).wait(2*time.Second).restartEnds(model.NotKilled).restarted(runtime, time.Second)
		}},
	} {
		h := newHistory(withAgent, model.Expect{}).baseline().started().wait(time.Minute)
		test.story(h)
		if _, isCrash := h.lastCensus().tripped["daemon-crashed"]; isCrash != test.isCrash {
			t.Errorf("%s: it tripped %v", name, h.tripped)
		}
	}
}

func TestRunningContainerMustSurviveAPlannedRestart(t *testing.T) {
	for _, daemon := range model.Daemons {
		h := newHistory(withAgent, neverExits).baseline().started().wait(time.Minute)
		h.plannedRestart(daemon).then(forgotten, failed).wait(time.Second).restarted(daemon, 2*time.Second).lastCensus()
		wantTripped(t, h, "unexpected-exit")
		h = newHistory(withAgent, neverExits).baseline().started().wait(time.Minute)
		wantTripped(t, h.plannedRestart(daemon).then(unknown, failed).lastCensus(), "unexpected-exit", "container-lost")
	}
}

func TestWhatAPlannedRestartExplainsCountsTowardsNoBound(t *testing.T) {
	h := newHistory(withAgent, exits41).baseline().wait(time.Minute).bound()
	h.plannedRestart(model.RuntimeDaemon).then(forgotten, failed).restarted(model.RuntimeDaemon, time.Second).lastCensus()
	wantTripped(t, h)
	if c := h.coverage["unexpected-exit"]; c.Exempt != 1 || c.Unchecked() != 0 {
		t.Errorf("%+v", c)
	}
}

func TestRuntimeHasTimeToRecoverFromAPlannedRestart(t *testing.T) {
	down := model.Node{Reason: "container runtime is down"}
	for name, test := range map[string]struct {
		then func(*history)
		want []string
	}{
		"it recovers":           {then: func(h *history) { h.restartEnds(model.Recovered).node(model.Node{Ready: true}).wait(time.Hour) }},
		"its node stays down":   {then: func(h *history) { h.restartEnds(model.Recovered).wait(time.Hour) }, want: []string{"runtime-down"}},
		"it does not come back": {then: func(h *history) { h.restartEnds(model.NotRecovered) }, want: []string{"runtime-down"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, model.Expect{}).node(model.Node{Ready: true}).started().killedByDelete()
			test.then(h.killDaemon(model.RuntimeDaemon).wait(time.Second).node(down))
			wantTripped(t, h.end(), test.want...)
		})
	}
}

func TestHostOOMNamesThePodAndTheProcess(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().started()
	stranger := model.Resource{Kind: model.Shim, Link: model.Link{Pod: "another's"}}
	h.census(model.Census{OOMKills: append(h.its(model.Hypervisor), stranger)}).lastCensus()
	wantTripped(t, h, "host-oom")
	namesBoth := func(f model.Finding) bool { return f.Pod == h.pod.Name && strings.Contains(f.Detail, "hypervisor") }
	if len(h.findings) != 1 || !slices.ContainsFunc(h.findings, namesBoth) {
		t.Errorf("%+v", h.findings)
	}
}
