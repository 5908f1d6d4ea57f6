package verify

import (
	"slices"
	"testing"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

func (h *history) plans(fault model.Fault) *history {
	h.judge.facts.Each(func(p *facts.Pod) { p.Plan.Chaos.Fault = fault })
	return h
}

func (h *history) freeze() *history { return h.plans(model.FreezeVM).killShim() }

func TestFrozenPodThatCannotBeDeleted(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).started().freeze().wait(timeout + time.Second).delete()
	h.wait(timeout + 2*time.Second).wait(time.Minute).event("FailedKillPod")
	if h.reached[model.Abandoned] != 1 {
		t.Error("nothing would continue its VM")
	}
	// Once it is continued, the program answers the SIGTERM that was waiting.
	wantTripped(t, h.then(exits("main", 0), succeeded).remove().end(), "freeze-unnoticed", "stuck-terminating")
}

func TestDeathDuringTheBootIsTimed(t *testing.T) {
	const took = 45 * time.Second
	for name, test := range map[string]struct {
		then func(*history)
		want []time.Duration
	}{
		"by its Event": {
			then: func(h *history) { h.event("FailedCreatePodSandBox").wait(time.Second).event("FailedCreatePodSandBox") },
			want: []time.Duration{took},
		},
		"by its status":            {then: func(h *history) { h.then(startError("ttrpc: closed"), failed) }, want: []time.Duration{took}},
		"not if the boot survives": {then: func(h *history) { h.then(running("main")) }},
	} {
		h := newHistory(withAgent, model.Expect{}).bound().plans(model.KillVM)
		h.sendFault().answerFault(model.Injection{Killed: h.its(model.Hypervisor), NodeTime: epoch}).wait(took)
		test.then(h)
		if got := h.end().latencies[model.BootDeathLatency]; !slices.Equal(got, test.want) {
			t.Errorf("%s: %v, want %v", name, got, test.want)
		}
	}
}

func TestFrozenVMThatOnlyADeleteEndsWasNotNoticed(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).started().freeze().wait(time.Second).delete().then(exits("main", 255), failed).remove().end()
	if got := h.coverage["freeze-unnoticed"]; got != only(model.Unobserved) {
		t.Errorf("%+v", got)
	}
}

// runtime-rs asks its agent every 30 s, and waits 90 s for the answer.
func TestFrozenVMHasTimeForAHealthCheckToTimeOut(t *testing.T) {
	for shownAfter, want := range map[time.Duration][]string{125 * time.Second: nil, 190 * time.Second: {"freeze-unnoticed"}} {
		h := newHistory(withAgent, model.Expect{})
		h.judge.facts.Config.DeleteTimeout = model.Duration(5 * time.Minute)
		h.started().freeze().wait(shownAfter).wait(10*time.Second).then(exits("main", 255), failed)
		wantTripped(t, h.delete().remove().end(), want...)
	}
}

func TestFaultCountsForTheStageThatItHit(t *testing.T) {
	for want, meanwhile := range map[model.FaultStage]func(*history){
		model.WhileStarting: func(*history) {},
		model.WhileRunning:  func(h *history) { h.then(running("main")) },
		model.WhileStopping: func(h *history) { h.then(running("main")).delete() },
	} {
		h := newHistory(withAgent, model.Expect{}).bound().plans(model.KillShim).sendFault()
		meanwhile(h)
		h.answerFault(h.hit()).then(exits("main", 255), failed).remove().end()
		if got := h.gone[0].FaultedWhile; got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
