package verify

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

func (h *history) watchFails(watch model.Watch) *history {
	return h.tell(model.Observation{Kind: model.CallFailed, Watch: watch, Failure: &model.Failure{Verb: "watch"}})
}

func (h *history) watchResumes(watch model.Watch) *history {
	return h.tell(model.Observation{Kind: model.WatchResumed, Watch: watch})
}

func (h *history) killedByDelete() *history {
	return h.delete().then(exits("main", 137), failed).remove()
}

func only(outcome model.RuleOutcome) model.Coverage { return model.Coverage{}.With(outcome, 1) }

func TestLedger(t *testing.T) {
	up := model.Node{Ready: true}
	for _, test := range []struct {
		name, rule string
		story      func(*history)
		want       model.Coverage
	}{
		{name: "an honest kill", rule: "unexpected-exit", want: only(model.Clean), story: func(h *history) { h.started().killedByDelete() }},
		{name: "a death", rule: "unexpected-exit", want: only(model.Tripped), story: func(h *history) { h.started().then(exits("main", 255)) }},
		{name: "an evicted pod", rule: "unexpected-exit", want: only(model.Excused), story: func(h *history) {
			h.started().then(exits("main", 137), failed, reason("Evicted"))
		}},
		{name: "an evicted pod's kill is still checked", rule: "raw-signal-exit", want: only(model.Clean), story: func(h *history) {
			h.started().then(exits("main", 137), failed, reason("Evicted"))
		}},
		{name: "a probe's kill", rule: "unexpected-exit", want: only(model.Exempt), story: func(h *history) {
			h.started(withLivenessProbe).probeKill().then(exits("main", 137))
		}},
		{name: "a gap in the pod watch", rule: "unexpected-exit", want: only(model.Unobserved), story: func(h *history) {
			h.started().tell(model.Observation{Kind: model.Gap}).killedByDelete()
		}},
		{
			name: "a pod that went during a gap", rule: "raw-signal-exit", want: only(model.Clean).With(model.Unobserved, 1),
			story: func(h *history) {
				h.started().killedByDelete().wait(time.Minute).started().tell(model.Observation{Kind: model.Gap})
				h.tell(model.Observation{Kind: model.Relisted, Since: h.now})
			},
		},
		{name: "a gap in the Event watch", rule: "sandbox-trouble", want: only(model.Unobserved), story: func(h *history) {
			h.started().tell(model.Observation{Kind: model.EventsGap}).killedByDelete()
		}},
		{name: "a probe's kill whose Event comes after 70 s", rule: "unexpected-exit", want: only(model.Exempt), story: func(h *history) {
			h.started(withLivenessProbe).watchFails(model.EventWatch).then(exits("main", 137)).wait(70 * time.Second)
			h.watchResumes(model.EventWatch).probeKill()
		}},
		{name: "a probe's kill whose Event never comes", rule: "unexpected-exit", want: only(model.Unobserved), story: func(h *history) {
			h.started(withLivenessProbe).watchFails(model.EventWatch).then(exits("main", 137)).wait(70 * time.Second)
		}},
		{name: "a death that no Event could explain", rule: "unexpected-exit", want: only(model.Tripped), story: func(h *history) {
			h.started().watchFails(model.EventWatch).then(exits("main", 137)).wait(70 * time.Second)
		}},
		{name: "a reboot that the Node watch shows late", rule: "unexpected-exit", want: only(model.Excused), story: func(h *history) {
			h.node(model.Node{Ready: true, BootID: "a"}).started().watchFails(model.NodeWatch).then(exits("main", 255)).wait(30 * time.Second)
			h.watchResumes(model.NodeWatch).node(model.Node{Ready: true, BootID: "b"})
		}},
		{name: "a NotReady of unknown time", rule: "unexpected-exit", want: only(model.Unobserved), story: func(h *history) {
			h.node(up).started().watchFails(model.NodeWatch).wait(5 * time.Second).then(exits("main", 255)).wait(50 * time.Second)
			h.watchResumes(model.NodeWatch).node(model.Node{}).node(up)
		}},
		{name: "a kill soon after a gap in the Events", rule: "unexpected-exit", want: only(model.Unobserved), story: func(h *history) {
			h.started(withLivenessProbe).tell(model.Observation{Kind: model.EventsGap}).wait(time.Minute).then(exits("main", 137))
		}},
		{name: "a kill long after that gap", rule: "unexpected-exit", want: only(model.Tripped), story: func(h *history) {
			h.started(withLivenessProbe).tell(model.Observation{Kind: model.EventsGap}).wait(10 * time.Minute).then(exits("main", 137))
		}},
		{name: "a count that falls long after a gap", rule: "restart-count-decreased", want: only(model.Tripped), story: func(h *history) {
			h.started(restartsAlways).tell(model.Observation{Kind: model.Gap}).then(restartCount(2)).wait(10 * time.Minute).then(restartCount(1))
		}},
		{name: "a pod that is Terminating at the end", rule: "stuck-terminating", want: only(model.Unobserved), story: func(h *history) {
			h.started().delete().wait(10 * time.Second)
		}},
		{name: "a death before the node goes down", rule: "unexpected-exit", want: only(model.Tripped), story: func(h *history) {
			h.node(up).started(withLivenessProbe).then(exits("main", 137)).wait(50 * time.Second).node(model.Node{})
		}},
		{name: "a node that was watched", rule: "runtime-down", want: only(model.Clean), story: func(h *history) {
			h.node(up).started().watchFails(model.NodeWatch).wait(time.Hour).watchResumes(model.NodeWatch)
		}},
		{name: "a Node watch that stayed dead", rule: "runtime-down", want: only(model.Unobserved), story: func(h *history) {
			h.node(up).watchFails(model.NodeWatch).started().wait(time.Hour)
		}},
		{name: "a Node watch that lost an hour", rule: "runtime-down", want: only(model.Unobserved), story: func(h *history) {
			h.node(up).watchFails(model.NodeWatch).started().wait(time.Hour)
			h.tell(model.Observation{Kind: model.NodesGap}).watchResumes(model.NodeWatch).wait(time.Hour)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, neverExits)
			test.story(h)
			if got := h.end().coverage[test.rule]; got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestExpectationThatWasNotCheckedIsNotClean(t *testing.T) {
	actionsEnd := func(h *history, failure *model.Failure) {
		h.started()
		h.tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name}, Failure: failure})
	}
	eventsGap := func(h *history) { h.started().tell(model.Observation{Kind: model.EventsGap}) }
	for _, test := range []struct {
		name, rule string
		expect     model.Expect
		story      func(*history)
		want       model.RuleOutcome
	}{
		{
			name:   "an action that worked",
			rule:   "check-failed",
			expect: hasAction,
			story:  func(h *history) { actionsEnd(h, nil) },
			want:   model.Clean,
		},
		{
			name:   "an action that was not delivered",
			rule:   "check-failed",
			expect: hasAction,
			story:  func(h *history) { actionsEnd(h, &model.Failure{Message: "dial tcp: i/o timeout"}) },
			want:   model.Excused,
		},
		{
			name:   "a container that was lost before it was ready",
			rule:   "readiness-mismatch",
			expect: mustGetReady,
			story:  func(h *history) { h.started(withReadinessProbe).then(unknown) },
			want:   model.Excused,
		},
		{
			name:   "a gap in the Event watch, with a forbidden Event",
			rule:   "check-failed",
			expect: model.Expect{NoEvents: []string{"Unhealthy"}},
			story:  eventsGap,
			want:   model.Unobserved,
		},
		{
			name:   "a gap in the Event watch, with no check of Events",
			rule:   "check-failed",
			expect: model.Expect{Phase: corev1.PodRunning},
			story:  eventsGap,
			want:   model.Clean,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, test.expect)
			test.story(h)
			if got := h.end().coverage[test.rule]; got != only(test.want) {
				t.Errorf("got %+v, want %+v", got, only(test.want))
			}
		})
	}
}

func TestLedgerHasRoomForEveryRule(t *testing.T) {
	if len(Rules) > maxRules {
		t.Errorf("%d rules, and room for %d", len(Rules), maxRules)
	}
}

func TestLatenessIsJudgedAgain(t *testing.T) {
	expect := mustGetReady
	expect.Within = model.Duration(20 * time.Second)
	// late returns a pod that is overdue while its node keeps another waiting.
	late := func() (h *history, pod, other *corev1.Pod) {
		h = newHistory(model.JudgeConfig{}, expect)
		pod = h.started(withReadinessProbe).pod
		other = h.bound().wait(21 * time.Second).pod
		if h.reached[model.Settled] > 0 || len(h.tripped)+len(h.excused) > 0 {
			t.Fatalf("it got no more time: %v, %v", h.tripped, h.excused)
		}
		return h, pod, other
	}
	t.Run("it gets there", func(t *testing.T) {
		h, pod, _ := late()
		h.pod = pod
		if h.then(ready).end(); h.coverage["readiness-mismatch"] != only(model.Clean) {
			t.Errorf("%+v", h.coverage["readiness-mismatch"])
		}
	})
	t.Run("the node catches up, and it does not", func(t *testing.T) {
		h, _, other := late()
		h.pod = other
		h.then(running("main"), ready).wait(21 * time.Second).wait(21 * time.Second).wait(21 * time.Second)
		wantTripped(t, h.end(), "readiness-mismatch")
	})
	t.Run("the run ends first", func(t *testing.T) {
		h, _, _ := late()
		if wantTripped(t, h.end()); !slices.Equal(h.excused, []string{"node-behind"}) {
			t.Errorf("excused by %v", h.excused)
		}
	})
}

func TestInitContainerGetsItsOwnStartTimeout(t *testing.T) {
	known := model.Expect{Containers: map[string]model.ContainerExpect{"init": {Exit: &model.Exit{0}}}}
	h := newHistory(model.JudgeConfig{}, known).bound(withInit).wait(50 * time.Second).then(running("init")).wait(50 * time.Second)
	wantTripped(t, h)
	wantTripped(t, h.wait(20*time.Second).end(), "stuck-starting")
	if want := "its sandbox is up, and init container init still runs after 1m (--start-timeout)"; h.findings[0].Detail != want {
		t.Error(h.findings[0].Detail)
	}
}

func TestOnlyRuncIsExcusedForExit2(t *testing.T) {
	for sandbox, want := range map[model.Sandbox]string{model.OnHost: "start-interrupted", model.InVM: "unexpected-exit"} {
		h := newHistory(model.JudgeConfig{}, neverExits)
		h.tell(model.Observation{Kind: model.Began, Config: new(h.judge.facts.Config), Run: &model.RunInfo{Sandbox: sandbox}})
		wantTripped(t, h.bound().delete().then(exits("main", 2), failed).end(), want)
	}
}

func TestNodeWhoseLatestPodsAllFailedToStartGetsAKeptPod(t *testing.T) {
	for lived, wanted := range map[time.Duration]int{time.Second: 0, 4 * time.Second: 1} {
		h := newHistory(model.JudgeConfig{}, neverExits).bound().wait(2 * time.Second).then(running("main")).killedByDelete()
		for i := range 3 {
			if i == 2 {
				h.tell(model.Observation{Kind: model.LoadEnded})
			}
			h.bound().then(waiting("ContainerCreating")).wait(lived).delete().then(unknown, failed).remove()
		}
		if h.requested[model.KeepTestPod] != wanted {
			t.Errorf("after pods that lived %s, %d were asked for", lived, h.requested[model.KeepTestPod])
		}
	}
}

func TestDeathThatHadNoTimeToShowIsNotClean(t *testing.T) {
	for hasShown, want := range map[bool]model.RuleOutcome{true: model.Clean, false: model.Unobserved} {
		h := newHistory(withAgent, neverExits).started().killShim().wait(10 * time.Second)
		if hasShown {
			h.then(exits("main", 255))
		}
		if got := h.end().coverage["death-unreported"]; got != only(want) {
			t.Errorf("shown %t: %+v", hasShown, got)
		}
	}
}

func TestPodDeletedBeforeItCouldBeReadyIsNotClean(t *testing.T) {
	expect := ofMain(model.ContainerExpect{Ready: &model.Readiness{Becomes: true}})
	early := newHistory(model.JudgeConfig{}, expect).started().killedByDelete().end()
	late := newHistory(model.JudgeConfig{}, expect).started().then(ready).killedByDelete().end()
	if early.coverage["readiness-mismatch"] != only(model.Unobserved) || late.coverage["readiness-mismatch"] != only(model.Clean) {
		t.Errorf("deleted early: %+v; when ready: %+v", early.coverage["readiness-mismatch"], late.coverage["readiness-mismatch"])
	}
}
