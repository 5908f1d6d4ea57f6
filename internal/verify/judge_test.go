package verify

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

func TestWhoIsBlamedForATimeOut(t *testing.T) {
	lost := model.Observation{Kind: model.WatchLost}
	for _, test := range []struct {
		name     string
		story    func(*history)
		want     []string
		problems []model.Problem
	}{
		{name: "the node serves a later pod promptly", want: []string{"stuck-starting"}, story: func(h *history) {
			h.bound().wait(10 * time.Second).started().wait(timeout - 5*time.Second)
		}},
		{name: "the node is still serving earlier pods", problems: []model.Problem{model.Overloaded}, story: func(h *history) {
			earlier := h.bound().pod
			h.wait(10 * time.Second).bound().wait(45 * time.Second).pod = earlier
			h.then(running("main")).wait(20 * time.Second)
		}},
		{name: "a queue moves on after a blip in the watch", problems: []model.Problem{model.Overloaded}, story: func(h *history) {
			earlier := h.bound().pod
			h.wait(time.Second).bound().tell(lost).wait(0).wait(45 * time.Second).pod = earlier
			h.then(running("main")).wait(20 * time.Second)
		}},
		{name: "a delete waited for the pod's own start", story: func(h *history) {
			h.bound().delete().wait(timeout - time.Second).then(running("main")).wait(10 * time.Second)
		}},
		{name: "a user's command does not exist", problems: []model.Problem{model.CannotStart}, story: func(h *history) {
			h.bound(restartsAlways).then(startError(`exec: "/serve": no such file`), again("main"), waiting("CrashLoopBackOff")).wait(2 * timeout)
		}},
		{name: "only an Event tells of the lost node", want: []string{"disrupted"}, problems: []model.Problem{model.NodeDown}, story: func(h *history) {
			h.started().delete().event("NodeNotReady").wait(2 * timeout)
		}},
		{name: "the watch never shows the pod", problems: []model.Problem{model.NotRemovable}, story: func(h *history) {
			request := &model.Request{Name: "unseen", UID: "1"}
			h.tell(model.Observation{Kind: model.CreateSent, Request: request}).tell(model.Observation{Kind: model.CreateAnswered, Request: request}).wait(2 * timeout)
		}},
		{name: "a queue that stops moving", want: []string{"stuck-terminating"}, problems: []model.Problem{model.Overloaded}, story: func(h *history) {
			earlier := h.started().delete().pod
			h.wait(10 * time.Second).started().delete().wait(45 * time.Second).pod = earlier
			h.then(exits("main", 137), failed).remove().wait(20 * time.Second).wait(timeout + 2*time.Second)
		}},
		{name: "never scheduled", problems: []model.Problem{model.NeverScheduled}, story: func(h *history) { h.create().wait(2 * timeout) }},
		{name: "no image", problems: []model.Problem{model.CannotStart}, story: func(h *history) {
			h.bound().then(waiting("ImagePullBackOff")).wait(time.Second).wait(40 * time.Second)
		}},
		{name: "a finalizer", problems: []model.Problem{model.NotRemovable}, story: func(h *history) {
			h.started().delete().then(exits("main", 137), failed, terminating(0)).wait(2 * timeout)
		}},
		{name: "the node is down", want: []string{"disrupted"}, problems: []model.Problem{model.NodeDown}, story: func(h *history) {
			h.started().delete().node(model.Node{Ready: false}).wait(2 * timeout)
		}},
		{name: "the watch is silent", story: func(h *history) { h.bound().waitDeaf(10 * timeout) }},
		{name: "it ran during an outage", story: func(h *history) { h.bound().tell(lost).waitDeaf(10 * timeout).wait(0).wait(timeout - time.Second) }},
		{name: "it ran again in full after the outage", want: []string{"stuck-starting"}, story: func(h *history) {
			h.bound().tell(lost).waitDeaf(10 * timeout).wait(0).wait(timeout + time.Second)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, model.Expect{})
			test.story(h)
			if wantTripped(t, h.end(), test.want...); !slices.Equal(h.problems, test.problems) {
				t.Errorf("problems: %v, want %v", h.problems, test.problems)
			}
		})
	}
}

func TestLatencies(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{})
	h.bound().wait(3*time.Second).then(running("main")).delete().wait(2*time.Second).then(exits("main", 137), failed).remove()
	// One that is deleted before it starts is no sample of the start, and a finished one none of the terminate.
	h.bound().delete().wait(time.Second).then(running("main")).then(exits("main", 137), failed).remove()
	h.bound().wait(4*time.Second).then(exits("main", 0), succeeded).delete().remove()
	h.bound().wait(timeout + time.Second).wait(time.Second).then(running("main"))
	if got, want := h.latencies[model.StartLatency], []time.Duration{3 * time.Second, 4 * time.Second, timeout + time.Second}; !slices.Equal(got, want) {
		t.Errorf("start: %v, want %v", got, want)
	}
	if got, want := h.latencies[model.TerminateLatency], []time.Duration{2 * time.Second, time.Second}; !slices.Equal(got, want) {
		t.Errorf("terminate: %v, want %v", got, want)
	}
}

func TestGapMarksOnlyThePodsThatItTouched(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{})
	same := h.started().pod
	changed := h.started().pod
	h.started().delete().wait(time.Second).tell(model.Observation{Kind: model.Gap}).tell(model.Observation{Kind: model.Modified, Pod: same}).pod = changed
	h.then(ready).tell(model.Observation{Kind: model.Relisted, Since: h.now})
	for _, h.pod = range []*corev1.Pod{same, changed} {
		h.delete().then(exits("main", 137), failed).remove()
	}
	h.end()
	var partly []bool
	for _, state := range h.gone {
		partly = append(partly, state.PartlyObserved)
	}
	if wantTripped(t, h); !slices.Equal(partly, []bool{true, false, true}) {
		t.Errorf("partly observed (vanished, same, changed): %v", partly)
	}
}

func TestOldKubeletsOnlyWarn(t *testing.T) {
	for kubelet, want := range map[string]model.Severity{"v1.26.9": model.Warning, "v1.27.0": model.Violation} {
		h := newHistory(model.JudgeConfig{KubeletVersion: "1.34"}, model.Expect{})
		h.node(model.Node{Ready: true, KubeletVersion: kubelet}).started().delete().remove().end()
		if got := h.tripped["removed-before-terminal"]; got != want {
			t.Errorf("%s: %q, want %s", kubelet, got, want)
		}
	}
}

func TestEvidenceAndStateAreBounded(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	for range 10 * EvidencePerRule {
		h.started().event("Killing").delete().then(exits("main", 9), failed).remove()
	}
	if h.wait(facts.WatchSkew); len(h.findings) != EvidencePerRule || len(h.judge.verdicts) > 0 || h.judge.Knows(h.pod.Name) {
		t.Errorf("%d findings; the state of %d pods is held", len(h.findings), len(h.judge.verdicts))
	}
	f := h.findings[0]
	if last := f.Timeline[len(f.Timeline)-1]; last.What != "gone" || f.Container != "main" || f.Node != "node" || f.UID == "" ||
		len(f.Events) != 1 || f.Status.ContainerStatuses[0].State.Terminated.ExitCode != 9 || !f.Time.Equal(epoch) {
		t.Errorf("the finding is incomplete: %+v", f)
	}

	h.started(restartsAlways, withLivenessProbe)
	for range 1000 {
		h.probeKill().then(exits("main", 137), again("main"), running("main"))
	}
	h.then(func(p *corev1.Pod) { p.Status.ContainerStatuses = nil }).end()
	if steps := len(h.findings[EvidencePerRule].Timeline); steps > 200 {
		t.Errorf("a timeline has %d steps", steps)
	}
}

func TestEarlyDeleteVoidsOnlyWhatHadNoTime(t *testing.T) {
	expect := ofMain(model.ContainerExpect{Exit: &model.Exit{}, Restarts: &model.Restarts{Max: new(int32)}})
	expect.Observe = model.Duration(10 * time.Second)
	h := newHistory(model.JudgeConfig{}, expect)
	h.started().wait(5*time.Second).delete().wait(10*time.Second).then(exits("main", 137), failed).remove()
	h.started().wait(11*time.Second).delete().then(exits("main", 137), failed).remove()
	if wantTripped(t, h.wait(facts.WatchSkew)); h.gone[0].Decided || !h.gone[1].Decided {
		t.Errorf("decided: %v when deleted early, %v when kept", h.gone[0].Decided, h.gone[1].Decided)
	}
	h.started().wait(5*time.Second).delete().then(exits("main", 9), failed)
	wantTripped(t, h.end(), "raw-signal-exit")
}

func TestStalledKubeletMissesNoGoal(t *testing.T) {
	expect := ofMain(model.ContainerExpect{Ready: &model.Readiness{Becomes: true}})
	expect.Within = model.Duration(30 * time.Second)
	wantTripped(t, newHistory(model.JudgeConfig{}, expect).started().bound().wait(40*time.Second).end())
	wantTripped(t, newHistory(model.JudgeConfig{}, expect).started().wait(40*time.Second).end(), "readiness-mismatch")
}

func TestPodThatNeverRanDecidesNothing(t *testing.T) {
	if h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().then(startError("no such file"), failed).delete().remove().end(); h.gone[0].Decided {
		t.Error("it counts as decided")
	}
}

func TestSavedWatchThatStartsOverIsAGap(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{})
	h.judge.facts.IsOwnRun = false
	staying := h.started(address("10.0.0.1")).pod
	h.started(address("10.0.0.2")).pod = staying
	h.show(model.Added).started(address("10.0.0.2")).end()
	wantTripped(t, h)
}

func TestTimeOutsAllowForWatchLag(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{}).bound()
	// Another pod's create shows in the watch 20 s after its answer.
	request := &model.Request{Name: "pod-" + strconv.Itoa(h.version), UID: types.UID("pod-" + strconv.Itoa(h.version))}
	h.tell(model.Observation{Kind: model.CreateSent, Request: request}).tell(model.Observation{Kind: model.CreateAnswered, Request: request})
	wantTripped(t, h.wait(20*time.Second).create().wait(timeout-10*time.Second).wait(facts.WatchSkew))
	wantTripped(t, h.wait(10*time.Second).end(), "stuck-starting")
}

func TestSlowNodeMayServeOutOfOrder(t *testing.T) {
	for took, want := range map[time.Duration][]string{40 * time.Second: nil, 20 * time.Second: {"stuck-starting"}} {
		h := newHistory(model.JudgeConfig{}, model.Expect{})
		wantTripped(t, h.bound().wait(time.Second).bound().wait(took).then(running("main")).wait(timeout-took).end(), want...)
	}
}

func TestRelistSparesAPodThatIsNewerThanTheList(t *testing.T) {
	for listedAfter, gone := range map[time.Duration]int{-time.Second: 0, time.Second: 1} {
		h := newHistory(model.JudgeConfig{}, model.Expect{}).create().wait(2 * time.Second)
		if h.tell(model.Observation{Kind: model.Gap}).tell(model.Observation{Kind: model.Relisted, Since: epoch.Add(listedAfter)}); h.reached[model.Gone] != gone {
			t.Errorf("listed %s after the create: %d pods are gone", listedAfter, h.reached[model.Gone])
		}
	}
}

func TestAddressOfAPodThatMayBeGoneIsNoConflict(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{})
	first := h.started(address("10.0.0.1")).pod
	h.started(address("10.0.0.1")).tell(model.Observation{Kind: model.Gap}).pod = first
	wantTripped(t, h.then().end())
}

func TestTimeOutWaitsForADirectRead(t *testing.T) {
	for _, test := range []struct {
		name     string
		story    func(*history)
		want     []string
		problems []model.Problem
	}{
		{name: "it agrees with the watch", want: []string{"stuck-starting"}, story: func(h *history) { h.read(h.version).wait(time.Second) }},
		{name: "the watch was behind", story: func(h *history) { h.read(h.version + 1).wait(30 * time.Second).then(running("main")) }},
		{name: "the watch stays behind", problems: []model.Problem{model.WatchBehind}, story: func(h *history) { h.read(h.version + 1).wait(2 * timeout) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{Version: model.RecordingVersion}, model.Expect{}).bound().wait(timeout + time.Second).wait(2 * facts.WatchSkew)
			if wantTripped(t, h); h.requested[model.ReadPod] != 1 {
				t.Errorf("%d reads were asked for", h.requested[model.ReadPod])
			}
			test.story(h)
			if wantTripped(t, h.end(), test.want...); !slices.Equal(h.problems, test.problems) {
				t.Errorf("problems: %v, want %v", h.problems, test.problems)
			}
		})
	}
}

func TestStallIsScaledToTheNodesOwnStarts(t *testing.T) {
	for _, test := range []struct {
		start, pause time.Duration
		stalled      bool
	}{
		{start: time.Second, pause: 30 * time.Second, stalled: true},
		{start: time.Second, pause: 10 * time.Second},
		// As healthy Kata did, under emulation.
		{start: 9 * time.Second, pause: 30 * time.Second},
	} {
		h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().wait(test.start).then(running("main"))
		if h.bound().bound().bound().wait(test.pause).wait(time.Second); slices.Contains(h.problems, model.NodeStalled) != test.stalled {
			t.Errorf("%+v: %v", test, h.problems)
		}
	}
}

func TestPoolThatSlowsDownAsAWholeIsNoStall(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, slow int
		stalled     bool
	}{
		"all the others are slow too": {nodes: 9, slow: 9},
		"the others are as quick":     {nodes: 9, stalled: true},
		"only a few others are slow":  {nodes: 9, slow: 4, stalled: true},
		"there are few others":        {nodes: 3, slow: 3, stalled: true},
	} {
		h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().wait(time.Second).then(running("main"))
		for i := range test.nodes {
			h.createAs(model.Request{}).then(func(p *corev1.Pod) { p.Spec.NodeName = "other-" + strconv.Itoa(i) }).wait(time.Second)
			if i < test.slow {
				h.wait(11 * time.Second)
			}
			h.then(running("main"))
		}
		if h.bound().bound().bound().wait(30 * time.Second).wait(time.Second); slices.Contains(h.problems, model.NodeStalled) != test.stalled {
			t.Errorf("%s: %v", name, h.problems)
		}
	}
}

func TestBootThatHangsBesideOthersIsFound(t *testing.T) {
	for message, want := range map[string][]string{"code = DeadlineExceeded": {"sandbox-trouble", "stuck-starting"}, "code = Canceled": {"sandbox-trouble"}} {
		h := newHistory(model.JudgeConfig{}, model.Expect{})
		h.judge.facts.Config.DeleteTimeout = model.Duration(5 * time.Minute)
		hung := h.bound().delete().pod
		for range 24 {
			h.wait(10*time.Second).started().delete().then(exits("main", 137), failed).remove()
		}
		h.pod = hung
		wantTripped(t, h.eventSaying("FailedCreatePodSandBox", message).then(unknown, failed).remove().end(), want...)
	}
}

func TestAWaveMayBootTogetherForLongerThanAStall(t *testing.T) {
	for pause, stalled := range map[time.Duration]bool{25 * time.Second: false, 45 * time.Second: true} {
		h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().wait(time.Second).then(running("main"))
		for range 30 {
			h.createAs(model.Request{Plan: &model.Plan{Wave: 1}}).then(func(p *corev1.Pod) { p.Spec.NodeName = "node" })
		}
		if h.wait(4 * time.Second).wait(pause); slices.Contains(h.problems, model.NodeStalled) != stalled {
			t.Errorf("after %s: %v", pause, h.problems)
		}
	}
}

func TestAPodIsReadyThoughAGapKeptItsStartFromBeingTimed(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().tell(model.Observation{Kind: model.Gap}).then(running("main"))
	if h.reached[model.Ready] != 1 || len(h.latencies[model.StartLatency]) > 0 {
		t.Errorf("%d pods were ready, with the starts %v", h.reached[model.Ready], h.latencies[model.StartLatency])
	}
}

func TestAStartThatFailedForGoodIsNotWaitedFor(t *testing.T) {
	withSecond := func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "second"})
	}
	secondRuns := func(p *corev1.Pod) {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{Name: "second", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
	}
	for _, test := range []struct {
		message string
		policy  corev1.RestartPolicy
		want    []string
	}{
		{message: "context canceled", policy: corev1.RestartPolicyNever, want: []string{"start-interrupted"}},
		{message: "ttrpc: closed", policy: corev1.RestartPolicyNever, want: []string{"unexpected-exit"}},
		{message: "context canceled", policy: corev1.RestartPolicyAlways, want: []string{"start-interrupted", "stuck-starting"}},
	} {
		h := newHistory(model.JudgeConfig{}, neverExits).bound(withSecond, policy(test.policy))
		wantTripped(t, h.then(startError(test.message), secondRuns).wait(2*timeout).end(), test.want...)
	}
}

func TestAPodThatGoesBeforeItsCreateIsAnsweredKeepsThatTime(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{}).create().remove()
	h.tell(model.Observation{Kind: model.CreateAnswered, Since: epoch.Add(-time.Second), Request: &model.Request{Name: h.pod.Name, UID: h.pod.UID}}).end()
	if took, _ := h.gone[0].Took.Get(model.CreateLatency); took != time.Second {
		t.Errorf("its create took %s", took)
	}
}
