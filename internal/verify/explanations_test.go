package verify

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

var (
	restartsOnce = ofMain(model.ContainerExpect{Exit: &model.Exit{}, Restarts: &model.Restarts{Min: 1}})
	mustSucceed  = model.Expect{Phase: corev1.PodSucceeded, Containers: exits0.Containers}
	handlesTerm  = ofMain(model.ContainerExpect{Exit: &model.Exit{}, ExitOnTerm: new(int32(42))})
	mustBeQuick  = model.Expect{GoneWithin: model.Duration(10 * time.Second)}
	hasAction    = model.Expect{Actions: []model.Action{{Logs: true}}}
	mustGetReady = ofMain(model.ContainerExpect{Ready: &model.Readiness{Becomes: true}})

	failsOnceAndHandlesTerm = ofMain(model.ContainerExpect{
		Exit:       &model.Exit{41},
		ExitOnTerm: new(int32(42)),
		Ready:      &model.Readiness{Becomes: true},
		Restarts:   &model.Restarts{Min: 1, Max: new(int32(1))},
	})
)

// explanationCases has, for each explanation, one history that is told with and without its evidence.
var explanationCases = []struct {
	name, rule string
	expect     model.Expect
	config     model.JudgeConfig
	// also are the rules that the evidence itself trips.
	also  []string
	story func(h *history, evidence bool)
}{
	{name: "image-or-config", rule: "stuck-starting", story: func(h *history, evidence bool) {
		h.bound().event(pick(evidence, "FailedMount", "Other")).wait(timeout + time.Second)
	}},
	{name: "image-or-config", rule: "stuck-starting", story: func(h *history, evidence bool) {
		if !evidence {
			h.bound(withInit).then(exits("init", 0)).then(running("main"))
		}
		h.wait(2 * timeout).bound(withInit).then(running("init")).wait(timeout + time.Second)
	}},
	{name: "control-pods", rule: "raw-signal-exit", config: withControls, story: func(h *history, evidence bool) {
		answers(9)(h)
		for range 4 {
			h.control(137)
		}
		h.control(pick[int32](evidence, 137, 9))
	}},
	{name: "too-few-controls", rule: "raw-signal-exit", config: withControls, story: func(h *history, evidence bool) {
		answers(9)(h)
		h.control(pick[int32](evidence, 137, 9))
	}},
	{name: "slow-guest", rule: "check-failed", expect: hasAction, config: model.JudgeConfig{Stages: true}, story: func(h *history, evidence bool) {
		pulled := &model.Event{Pod: h.bound().pod.UID, Container: "main", Reason: "Pulled", Time: epoch.Add(-3 * time.Second)}
		h.tell(model.Observation{Kind: model.EventSeen, Event: pulled}).then(running("main"))
		timedOut := model.ActionTimeout{After: model.Duration(20 * time.Second), Copies: pick(evidence, 20, 1)}
		h.tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name, Mismatch: "no answer", TimedOut: timedOut}})
	}},
	{name: "input-missing", rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.node(model.Node{Ready: true}).started().watchFails(model.NodeWatch).then(exits("main", 255)).wait(30 * time.Second)
		if evidence {
			h.tell(model.Observation{Kind: model.NodesGap})
		}
		h.watchResumes(model.NodeWatch).wait(10 * time.Second)
	}},
	{name: "injected-fault", rule: "sandbox-trouble", story: func(h *history, evidence bool) {
		h.createAs(model.Request{Plan: &model.Plan{Chaos: model.FaultPlan{Fault: model.KillVM}}}).then(func(p *corev1.Pod) { p.Spec.NodeName = "node" })
		request := &model.Request{Name: h.pod.Name, UID: h.pod.UID, Injection: model.Injection{Killed: []model.Resource{{Kind: model.Hypervisor}}}}
		h.tell(model.Observation{Kind: model.FaultSent, Request: request}).tell(model.Observation{Kind: model.FaultAnswered, Request: request})
		// The shim waits out its dial timeout, but no longer than the kubelet does.
		h.waitDeaf(pick(evidence, 3*time.Minute, 5*time.Minute)).event("FailedCreatePodSandBox")
	}},
	{name: "never-started", rule: "unexpected-exit", story: func(h *history, evidence bool) {
		h.bound().then(startError("failed to create shim task: Invalid argument"), failed)
		if !evidence {
			h.started()
		}
	}},
	{name: "own-exit-code", rule: "unexpected-exit", also: []string{"ambiguous-exit"}, story: func(h *history, evidence bool) {
		// A busy kubelet can show a job's own 255 together with the sandbox that it stopped afterwards.
		h.node(model.Node{Ready: true}).inSandbox().then(exits("main", 255), sandboxDown, failed).wait(30 * time.Second)
		h.inSandbox().then(exits("main", pick[int32](evidence, 255, 0))).wait(time.Second)
	}},
	{name: "failed-probe", rule: "unexpected-exit", config: ofTemplates, expect: neverExits, story: func(h *history, evidence bool) {
		h.started(withLivenessProbe, restartsAlways).then(exits("main", 0))
		if evidence {
			h.probeKill()
		}
	}},
	{name: "stop-cut-off", rule: "grace-ignored", expect: handlesTerm, also: []string{"sandbox-trouble"}, story: func(h *history, evidence bool) {
		// Another pod's lost call shows only that the runtime was away.
		other := h.started().eventSaying("Failed", lostRuntime).pod
		h.started(withReadinessProbe).then(ready).delete().then(exits("main", 137), failed).wait(10 * time.Second)
		h.pod = pick(evidence, h.pod, other)
		h.eventSaying(pick(evidence, "FailedKillPod", "Failed"), `failed to "KillContainer" for "main": rpc error: code = Unavailable desc = connection error`)
	}},
	{name: "readiness-reset", rule: "background-down", story: func(h *history, evidence bool) {
		// A probe that failed before the pod was ever ready is no part of this.
		h.inBackground().probeFails(pick(evidence, time.Second, time.Minute)).wait(time.Minute).then(unready).wait(5 * time.Second).then(ready).wait(time.Second)
	}},
	{name: "stale-status", rule: "running-while-terminal", story: func(h *history, evidence bool) {
		h.started().then(failed, reason(pick(evidence, "DeadlineExceeded", ""))).wait(time.Second).then(exits("main", 137))
	}},
	{name: "stale-status", rule: "running-while-terminal", story: func(h *history, evidence bool) {
		h.started().then(failed, reason("DeadlineExceeded")).wait(pick(evidence, 10*time.Second, time.Minute)).then(exits("main", 137))
	}},
	{name: "stale-status", rule: "running-while-terminal", story: func(h *history, evidence bool) {
		h.bound(withSidecar).then(running("init"), running("main")).then(exits("main", 3), failed)
		h.wait(pick(evidence, 10*time.Second, time.Minute)).then(exits("init", 137))
	}},
	{name: "stale-status", rule: "running-while-terminal", story: func(h *history, evidence bool) {
		h.bound(withSidecar).then(running("init"), running("main"))
		h.tell(model.Observation{Kind: model.EventSeen, Event: &model.Event{Pod: h.pod.UID, Reason: "Killing", Container: pick(evidence, "init", "main")}})
		h.then(exits("main", 3), failed).tell(model.Observation{Kind: model.DeleteSent, Request: &model.Request{Name: h.pod.Name}}).remove()
	}},
	{name: "older-instance", rule: "restart-count-decreased", story: func(h *history, evidence bool) {
		h.started(restartsAlways).then(exits("main", 41), again("main"), running("main")).delete().then(exits("main", 137), failed)
		h.then(pick(evidence, showsOlder("main"), restartCount(0))).remove()
	}},
	{name: "older-instance", rule: "restart-count-decreased", story: func(h *history, evidence bool) {
		h.started(restartsAlways).then(exits("main", 41), again("main"), running("main"))
		if evidence {
			h.delete()
		}
		h.then(exits("main", 137)).then(showsOlder("main"))
	}},
	{name: "older-instance", rule: "restart-count-decreased", expect: failsOnceAndHandlesTerm, story: func(h *history, evidence bool) {
		h.started(restartsAlways).then(exits("main", 41), again("main"), running("main")).then(ready).delete().then(exits("main", 42), failed)
		h.then(pick(evidence, showsOlder("main"), restartCount(0))).remove()
	}},
	{name: "older-instance", rule: "restart-count-decreased", story: func(h *history, evidence bool) {
		h.bound(restartsAlways, withInit).then(exits("init", 41), again("init"), exits("init", 0)).then(running("main"))
		h.delete().then(exits("main", 137), failed)
		h.then(pick(evidence, showsOlder("init"), status("init", func(s *corev1.ContainerStatus) { s.RestartCount = 0 }))).remove()
	}},
	{name: "node-down", rule: "stuck-terminating", also: []string{"disrupted"}, story: func(h *history, evidence bool) {
		h.started().delete().node(model.Node{Ready: !evidence}).wait(2 * timeout)
	}},
	{name: "node-queue", rule: "stuck-starting", story: func(h *history, evidence bool) {
		earlier := h.bound().pod
		h.wait(time.Second).bound().wait(45 * time.Second).pod = earlier
		h.then(pick(evidence, running("main"), waiting(""))).wait(20 * time.Second)
	}},
	{name: "node-stalled", rule: "stuck-terminating", story: func(h *history, evidence bool) {
		earlier := h.started().delete().pod
		h.wait(time.Second).bound().delete().wait(20 * time.Second).bound().bound().wait(25 * time.Second).pod = earlier
		if h.then(exits("main", 137), failed); evidence {
			h.remove()
		}
		h.wait(20 * time.Second)
	}},
	{name: "disruption", rule: "unexpected-exit", expect: neverExits, also: []string{"disrupted"}, story: func(h *history, evidence bool) {
		h.started().then(exits("main", 137), failed, reason(pick(evidence, "Evicted", "")))
	}},
	{name: "rejection", rule: "status-vanished", also: []string{"rejected-by-kubelet"}, story: func(h *history, evidence bool) {
		h.bound().then(waiting("")).then(failed, reason(pick(evidence, "OutOfcpu", "")), func(p *corev1.Pod) { p.Status.ContainerStatuses = nil })
	}},
	{name: "lost-container", rule: "ran-twice", also: []string{"container-lost"}, story: func(h *history, evidence bool) {
		h.started().then(pick(evidence, unknown, exits("main", 137)), again("main"), running("main"))
	}},
	{name: "lost-container", rule: "restart-count-decreased", also: []string{"container-lost"}, story: func(h *history, evidence bool) {
		h.bound(restartsAlways).then(pick(evidence, waiting(""), running("main"))).then(restartCount(1), running("main")).then(restartCount(0), waiting(""))
	}},
	{name: "slow-pull", rule: "stuck-starting", story: func(h *history, evidence bool) {
		h.bound().event("Pulling").event(pick(evidence, "Other", "Pulled")).wait(timeout + time.Second)
	}},
	{name: "expected-eviction", rule: "unexpected-exit", expect: model.Expect{Reason: "Evicted", Containers: neverExits.Containers}, story: func(h *history, evidence bool) {
		h.started().then(exits("main", 137), reason(pick(evidence, "Evicted", "")))
	}},
	{name: "node-rebooted", rule: "unexpected-exit", expect: neverExits, also: []string{"disrupted"}, story: func(h *history, evidence bool) {
		h.node(model.Node{Ready: true, BootID: "a"}).started().then(exits("main", 255), failed).wait(2 * time.Second).node(model.Node{Ready: true, BootID: pick(evidence, "b", "a")})
	}},
	{name: "node-not-ready", rule: "unexpected-exit", expect: neverExits, also: []string{"disrupted"}, story: func(h *history, evidence bool) {
		h.started().then(exits("main", 137), failed).wait(2 * time.Second).node(model.Node{Ready: !evidence})
	}},
	{name: "own-delete", rule: "unexpected-exit", expect: neverExits, also: []string{"start-interrupted"}, story: func(h *history, evidence bool) {
		h.bound()
		pick(evidence, h.delete, func() *history { return h })().then(exits("main", 2), failed)
	}},
	{name: "kubelet-restart", rule: "unexpected-exit", expect: neverExits, also: []string{"start-interrupted"}, story: func(h *history, evidence bool) {
		h.bound().then(startError(pick(evidence, "context canceled", "ttrpc: closed: context canceled")), failed)
	}},
	{name: "kubelet-restart", rule: "unexpected-exit", expect: neverExits, also: []string{"start-interrupted"}, story: func(h *history, evidence bool) {
		h.bound().then(startError("failed to start shim: start failed: : signal: "+pick(evidence, "killed", "segmentation fault")), failed)
	}},
	{name: "runtime-restart", rule: "unexpected-exit", expect: exits41, also: []string{"container-lost"}, story: func(h *history, evidence bool) {
		h.bound().then(forgotten, failed).wait(2*time.Second).eventSaying("Failed", pick(evidence, lostRuntime, "Error: ttrpc: closed"))
	}},
	{name: "runtime-restart", rule: "unexpected-exit", expect: exits41, config: withAgent, also: []string{"container-lost"}, story: func(h *history, evidence bool) {
		h.baseline().wait(time.Second).bound().then(forgotten, failed).wait(9*time.Second).restarted(pick(evidence, model.RuntimeDaemon, model.KubeletDaemon), 10*time.Second)
	}},
	{name: "kubelet-restart", rule: "unexpected-exit", expect: neverExits, config: withAgent, also: []string{"start-interrupted"}, story: func(h *history, evidence bool) {
		h.baseline().bound().restarted(model.KubeletDaemon, pick(evidence, time.Second, time.Hour)).then(startError("ttrpc: closed: context canceled"), failed)
	}},
	{name: "daemon-restart", rule: "check-failed", config: withAgent, expect: model.Expect{Actions: []model.Action{{}}}, story: func(h *history, evidence bool) {
		h.baseline().wait(time.Second).started().tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name, Mismatch: "the stream ended early"}})
		h.wait(5*time.Second).restarted(model.KubeletDaemon, pick(evidence, 6*time.Second, time.Hour))
	}},
	{name: "planned-restart", rule: "sandbox-trouble", story: func(h *history, evidence bool) {
		h.bound().killDaemon(model.RuntimeDaemon).restartEnds(pick(evidence, model.Recovered, model.NotKilled)).event("FailedCreatePodSandBox")
	}},
	{name: "stream-cut-off", rule: "wear-failed", config: withAgent, story: func(h *history, evidence bool) {
		h.baseline().inBackground().wait(time.Minute).worn(wrongExec)
		h.wait(5*time.Second).restarted(model.KubeletDaemon, pick(evidence, 4*time.Second, 6*time.Second))
	}},
	{name: "injected-fault", rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.started().sendFault().then(exits("main", 255), failed).wait(10 * time.Second).answerFault(pick(evidence, h.hit(), model.Injection{}))
	}},
	{name: "unconfirmed-fault", rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.started().sendFault().answerFault(model.Injection{Error: "timeout", Unknown: evidence}).then(exits("main", 255), failed)
	}},
	{name: "failed-probe", rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.started(withLivenessProbe).then(exits("main", 137), failed).wait(2 * time.Second)
		pick(evidence, h.probeKill, func() *history { return h })()
	}},
	{name: "failed-probe", rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.started(withLivenessProbe)
		for _, e := range []model.Event{{Reason: "Unhealthy", Message: pick(evidence, "Liveness", "Readiness") + " probe failed: 500"}, {Reason: "Killing", Message: "Stopping container main"}} {
			e.Pod, e.Container = h.pod.UID, "main"
			h.tell(model.Observation{Kind: model.EventSeen, Event: &e})
		}
		h.then(exits("main", 137), failed)
	}},
	{name: EventsNotWatched, rule: "unexpected-exit", expect: neverExits, story: func(h *history, evidence bool) {
		h.judge.facts.Config.Events = !evidence
		h.started(withLivenessProbe).then(exits("main", 137), failed)
	}},
	{name: "own-exit-code", rule: "raw-signal-exit", story: func(h *history, evidence bool) {
		h.started().then(exits("main", pick[int32](evidence, 9, 3)), failed)
		h.started().delete().wait(3*time.Second).then(exits("main", 9, after(3*time.Second)), failed)
	}},
	{name: "bad-command", rule: "unexpected-exit", story: func(h *history, evidence bool) {
		pick(evidence, h.create, h.started)().bound().then(startError("the file /serve was not found"), failed)
	}},
	{name: "never-ends", rule: "check-failed", expect: exits0, story: func(h *history, evidence bool) {
		h.started().then(pick(evidence, ready, exits("main", 0))).started().wait(2 * timeout)
	}},
	{name: "action-not-delivered", rule: "check-failed", expect: model.Expect{NoEvents: []string{"Bad"}}, story: func(h *history, evidence bool) {
		failure := pick(evidence, &model.Failure{Message: "forbidden"}, nil)
		h.started().tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name}, Failure: failure}).event("Bad")
	}},
	{name: "wrong-exit", rule: "check-failed", expect: model.Expect{Phase: corev1.PodSucceeded, Containers: ofMain(model.ContainerExpect{Exit: &model.Exit{0, 3}}).Containers},
		also: []string{"unexpected-exit"}, story: func(h *history, evidence bool) {
			h.bound().then(exits("main", pick[int32](evidence, 255, 3)), failed)
		}},
	{name: "wrong-exit", rule: "check-failed", expect: model.Expect{Within: model.Duration(timeout), Containers: ofMain(model.ContainerExpect{Exit: &model.Exit{3}}).Containers},
		also: []string{"unexpected-exit"}, story: func(h *history, evidence bool) {
			h.started(restartsAlways)
			if evidence {
				h.then(exits("main", 255)).then(again("main"), running("main"))
			}
			h.wait(timeout + time.Second)
		}},
	{name: "watch-gap", rule: "removed-before-terminal", story: func(h *history, evidence bool) {
		h.started().delete().tell(model.Observation{Kind: pick(evidence, model.Gap, model.Tick)}).remove()
	}},
	{name: "watch-gap", rule: "check-failed", expect: mustBeQuick, story: func(h *history, evidence bool) {
		h.started().delete().tell(model.Observation{Kind: pick(evidence, model.WatchLost, model.Tick)}).wait(20*time.Second).then(exits("main", 137), failed).remove()
	}},
	{name: "node-behind", rule: "readiness-mismatch", expect: mustGetReady, story: func(h *history, evidence bool) {
		h.started().wait(20 * time.Second)
		pick(evidence, h.bound, h.create)().wait(timeout - 15*time.Second)
	}},
}

func pick[T any](evidence bool, with, without T) T {
	if evidence {
		return with
	}
	return without
}

func TestEachExplanationNeedsItsEvidence(t *testing.T) {
	covered := map[string]bool{}
	for _, test := range explanationCases {
		covered[test.name] = true
		t.Run(test.name+" of "+test.rule, func(t *testing.T) {
			h := newHistory(test.config, test.expect)
			test.story(h, true)
			// A restart that explains a pod's symptom is a finding of its own, about the node.
			delete(h.end().tripped, "daemon-crashed")
			wantTripped(t, h, test.also...)
			if !slices.Contains(h.excused, test.name) {
				t.Errorf("excused by %v", h.excused)
			}
			h = newHistory(test.config, test.expect)
			test.story(h, false)
			delete(h.end().tripped, "daemon-crashed")
			wantTripped(t, h, test.rule)
		})
	}
	for _, e := range explanations {
		if !covered[e.name] {
			t.Errorf("%s has no history", e.name)
		}
	}
}

func TestLastingSymptomIsExcusedOnce(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits).started().then(exits("main", 137), failed, reason("Evicted")).then().delete().remove().end()
	if !slices.Equal(h.excused, []string{"disruption"}) {
		t.Errorf("excused by %v", h.excused)
	}
}

func TestVoidPodIsSettledAndDecidesNothing(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, restartsOnce).started(restartsAlways)
	if h.then(setCondition(corev1.DisruptionTarget, "True", 0)); h.reached[model.Settled] != 1 {
		t.Error("the pod is still waited for")
	}
	if h.then(exits("main", 137), again("main"), running("main")).delete().then(exits("main", 137), failed).remove().end(); h.gone[0].Decided {
		t.Error("it counts as decided")
	}
}

func TestDisruptedPodRulesNothingOut(t *testing.T) {
	if h := newHistory(model.JudgeConfig{}, mustSucceed).bound().then(reason("Evicted")).then(exits("main", 0), succeeded).end(); h.exposed["unexpected-exit"] > 0 {
		t.Error("it counts as exposed")
	}
}

func TestStuckPodIsAbandonedUnlessItsQueueMoves(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{})
	earlier := h.started().delete().pod
	h.wait(10 * time.Second).started().delete().wait(45 * time.Second).pod = earlier
	if h.then(exits("main", 137), failed).remove().wait(20 * time.Second).wait(10 * time.Second); h.reached[model.Abandoned] != 0 || len(h.tripped) > 0 {
		t.Errorf("it was given no second term: %v", h.tripped)
	}
	if h.wait(timeout).end(); h.reached[model.Abandoned] != 1 {
		t.Error("it is waited for without end")
	}
}

func TestExpectedEvictionMayLoseItsContainer(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{Phase: corev1.PodFailed, Reason: "Evicted", Containers: neverExits.Containers})
	if h.started().then(unknown, failed, reason("Evicted")).delete().remove().end(); h.gone[0].Excused || !h.gone[0].Decided {
		t.Errorf("excused by %v; decided: %v", h.excused, h.gone[0].Decided)
	}
}
