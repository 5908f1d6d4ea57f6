package verify

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

// These histories are of users' own pods, whose programs no scenario describes.

var ofTemplates = model.JudgeConfig{Templates: []string{model.AnyScenario}}

type findings map[string]model.Severity

func violation(rule string) findings { return findings{rule: model.Violation} }

type ownPodCase struct {
	name   string
	expect model.Expect
	story  func(*history)
	want   findings
}

func judgeOwnPods(t *testing.T, cases []ownPodCase) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(ofTemplates, test.expect)
			test.story(h)
			if diff := cmp.Diff(test.want, findings(h.end().tripped), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("findings (-want +got):\n%s", diff)
			}
			if len(h.problems) > 0 {
				t.Errorf("problems: %v", h.problems)
			}
		})
	}
}

// answers is a pod whose program ends with this code when the pod is deleted.
func answers(code int32) func(*history) {
	return func(h *history) {
		h.started().delete().then(exits("main", code), pick(code == 0, succeeded, failed)).remove()
	}
}

func TestAnswerToSIGTERM(t *testing.T) {
	onTerm0 := ofMain(model.ContainerExpect{ExitOnTerm: new(int32(0))})
	judgeOwnPods(t, []ownPodCase{
		{name: "a server exits 0", expect: neverExits, story: answers(0)},
		{name: "a job exits 1", expect: exits0, story: answers(1)},
		{name: "a job exits 15", expect: exits0, story: answers(15)},
		{name: "a failing job exits 0", expect: exits41, story: answers(0)},
		{name: "nothing shows that 9 is its own", expect: neverExits, story: answers(9), want: violation("raw-signal-exit")},
		{name: "the stated answer", expect: onTerm0, story: answers(0)},
		{name: "a kill before the handler is there", expect: onTerm0, story: answers(137)},
		{name: "another answer", expect: onTerm0, story: answers(1), want: violation("unexpected-exit")},
		{
			name: "a success in place of the stated answer", expect: ofMain(model.ContainerExpect{ExitOnTerm: new(int32(3))}),
			story: answers(0), want: violation("false-success"),
		},
		{name: "the stated answer says nothing of its own end", expect: onTerm0, story: func(h *history) {
			h.started().then(exits("main", 5), failed).delete().remove()
			answers(5)(h)
		}},
		{name: "a server that is left alone still may not end", expect: neverExits, want: violation("false-success"), story: func(h *history) {
			h.started().then(exits("main", 0), succeeded)
		}},
		{name: "an evicted server exits 0", expect: neverExits, want: findings{"disrupted": model.Warning}, story: func(h *history) {
			h.started().then(exits("main", 0), failed, reason("Evicted"))
		}},
	})
}

func TestScenarioProgramHasNoHandlerUnlessItSaysSo(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	answers(0)(h)
	wantTripped(t, h.end(), "false-success")
}

func sandboxUp(after time.Duration) edit {
	return setCondition(corev1.PodReadyToStartContainers, corev1.ConditionTrue, after)
}

// sandboxDown comes a minute after the start.
var sandboxDown = setCondition(corev1.PodReadyToStartContainers, corev1.ConditionFalse, time.Minute)

// inSandbox begins a running pod whose status shows its sandbox.
func (h *history) inSandbox(edits ...edit) *history {
	return h.bound(edits...).then(running("main"), phase(corev1.PodRunning), sandboxUp(0), address("10.0.0.1"))
}

func TestDeathWithTheSandbox(t *testing.T) {
	watched := func(h *history) *history { return h.node(model.Node{Ready: true}) }
	replaced := []edit{again("main"), running("main"), sandboxUp(2 * time.Minute), address("10.0.0.2")}
	died := violation("unexpected-exit")
	judgeOwnPods(t, []ownPodCase{
		{name: "a server gets a new sandbox", want: died, story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(exits("main", 137), sandboxDown).then(replaced...)
		}},
		{name: "a reboot cannot be ruled out", want: findings{"unexpected-exit": model.Warning}, story: func(h *history) {
			h.inSandbox(restartsAlways).then(exits("main", 255), sandboxDown).then(replaced...)
		}},
		{name: "one status shows it all", want: died, story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(append([]edit{exits("main", 1)}, replaced...)...)
		}},
		{name: "the container's death shows first", want: died, story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(exits("main", 255, after(time.Minute))).then(sandboxDown).then(replaced...)
		}},
		{name: "it ends with its own code", expect: exits41, want: died, story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(exits("main", 41), sandboxDown).then(replaced...)
		}},
		{name: "a failed probe explains no new sandbox", want: died, story: func(h *history) {
			watched(h).inSandbox(restartsAlways, withLivenessProbe).probeKill().then(exits("main", 137), sandboxDown).then(replaced...)
		}},
		{name: "a job's VM dies", want: died, story: func(h *history) {
			watched(h).inSandbox().then(exits("main", 255), sandboxDown, failed)
		}},
		{name: "a job fails, and the kubelet stops its sandbox", story: func(h *history) {
			watched(h).inSandbox().then(exits("main", 1), sandboxDown, failed)
		}},
		{name: "a job's 255 shows before its sandbox stops", want: findings{"ambiguous-exit": model.Warning}, story: func(h *history) {
			watched(h).inSandbox().then(exits("main", 255)).then(sandboxDown, failed)
		}},
		{name: "a job is known to exit 255", expect: ofMain(model.ContainerExpect{Exit: &model.Exit{255}}), story: func(h *history) {
			watched(h).inSandbox().then(exits("main", 255), sandboxDown, failed)
		}},
		{name: "a job's sandbox goes first", want: died, story: func(h *history) {
			watched(h).inSandbox().then(sandboxDown).then(exits("main", 137), failed)
		}},
		{name: "a container crashes in a sandbox that lives", story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(exits("main", 255)).then(again("main"), running("main"))
		}},
		{name: "it had crashed long before", story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(exits("main", 1)).then(sandboxDown).then(replaced...)
		}},
		{name: "the condition flaps under a container that lives", story: func(h *history) {
			watched(h).inSandbox(restartsAlways).then(sandboxDown).then(sandboxUp(time.Minute))
			h.delete().then(exits("main", 137), failed).remove()
		}},
		{name: "the node rebooted", want: findings{"disrupted": model.Warning}, story: func(h *history) {
			h.node(model.Node{Ready: true, BootID: "a"}).inSandbox(restartsAlways).node(model.Node{Ready: true, BootID: "b"})
			h.then(exits("main", 255), sandboxDown).then(replaced...)
		}},
	})
}

func withDebugger(p *corev1.Pod) {
	p.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug"}}}
}

func TestSidecars(t *testing.T) {
	stays := model.Expect{Containers: map[string]model.ContainerExpect{"init": {Exit: &model.Exit{}}}}
	judgeOwnPods(t, []ownPodCase{
		{name: "it is not restarted", want: violation("restart-mismatch"), story: func(h *history) {
			h.bound(withSidecar).then(running("init"), running("main")).then(exits("init", 0)).wait(2 * timeout)
		}},
		{name: "it is stopped when the work is done", expect: stays, story: func(h *history) {
			h.bound(withSidecar).then(running("init"), running("main")).then(exits("main", 0)).then(exits("init", 137)).wait(2 * timeout)
		}},
		{name: "it is killed before the work has begun", expect: stays, want: violation("unexpected-exit"), story: func(h *history) {
			h.bound(withSidecar).then(running("init"), waiting("PodInitializing")).then(exits("init", 137))
		}},
		{name: "it is killed between two tries of the work", expect: stays, want: violation("unexpected-exit"), story: func(h *history) {
			h.bound(withSidecar, restartsAlways).then(running("init"), running("main")).then(exits("main", 1)).then(exits("init", 137))
		}},
	})
}

func TestEphemeralContainers(t *testing.T) {
	debugged := func(h *history) *history { return h.started(restartsAlways).then(withDebugger).then(running("debug")) }
	judgeOwnPods(t, []ownPodCase{
		{name: "it ends, and is owed no restart", story: func(h *history) { debugged(h).then(exits("debug", 1)).wait(2 * timeout) }},
		{name: "it runs beside an init container", story: func(h *history) {
			h.bound(withInit).then(running("init")).then(withDebugger, running("debug"))
		}},
		{name: "its command is wrong", story: func(h *history) {
			h.started().then(withDebugger, exits("debug", 128, saying("StartError", `exec: "gdb": executable file not found in $PATH`), from1970))
		}},
		{name: "its start kills the shim", want: violation("unexpected-exit"), story: func(h *history) {
			h.started().then(withDebugger, exits("debug", 128, saying("StartError", "ttrpc: closed"), from1970))
		}},
		{name: "it runs again", want: findings{"container-revived": model.Violation, "ran-twice": model.Violation}, story: func(h *history) {
			debugged(h).then(exits("debug", 1)).then(again("debug"), running("debug"))
		}},
		{name: "its kill is reported as 9", want: violation("raw-signal-exit"), story: func(h *history) {
			debugged(h).delete().then(exits("main", 137), exits("debug", 9), failed)
		}},
		{name: "it outlives its pod", want: violation("running-while-terminal"), story: func(h *history) {
			debugged(h).delete().then(exits("main", 137), failed)
		}},
	})
}

func TestKillsThatTheSpecAsksFor(t *testing.T) {
	withDeadline := func(p *corev1.Pod) {
		p.Spec.ActiveDeadlineSeconds = new(int64(20))
		p.Status.StartTime = new(metav1.NewTime(epoch))
	}
	resizePolicy := func(policy corev1.ResourceResizeRestartPolicy) edit {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: policy}}
		}
	}
	larger := corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}
	resize := func(p *corev1.Pod) { p.Spec.Containers[0].Resources = larger }
	resizePod := func(p *corev1.Pod) { p.Spec.Resources = &larger }
	restart := []edit{exits("main", 0), again("main"), running("main")}
	judgeOwnPods(t, []ownPodCase{
		{name: "at the deadline", expect: neverExits, story: func(h *history) {
			h.started(withDeadline).then(exits("main", 137, after(20*time.Second))).then(failed, reason("DeadlineExceeded"))
		}},
		{name: "before the deadline", expect: neverExits, want: violation("unexpected-exit"), story: func(h *history) {
			h.started(withDeadline).then(exits("main", 137, after(19*time.Second))).then(failed, reason("DeadlineExceeded"))
		}},
		{name: "for each resize", expect: neverExits, story: func(h *history) {
			h.started(restartsAlways, resizePolicy(corev1.RestartContainer)).then(resize).then(restart...).then(restart...).then(restart...)
		}},
		{name: "for a resize of the pod", expect: neverExits, story: func(h *history) {
			h.started(restartsAlways, resizePolicy(corev1.RestartContainer)).then(resizePod).then(restart...)
		}},
		{name: "for a resize that needs none", expect: neverExits, want: violation("false-success"), story: func(h *history) {
			h.started(restartsAlways, resizePolicy(corev1.NotRequired)).then(resize).then(restart...)
		}},
	})
}

func TestBackgroundPodThatStaysUnready(t *testing.T) {
	notReady := setCondition(corev1.PodReady, corev1.ConditionFalse, 0)
	judgeOwnPods(t, []ownPodCase{
		{name: "for good", want: violation("background-down"), story: func(h *history) {
			h.inBackground().then(notReady).wait(readyLag + time.Second)
		}},
		{name: "until the kubelet's next sync", story: func(h *history) {
			h.inBackground().then(notReady).wait(90 * time.Second).then(setCondition(corev1.PodReady, corev1.ConditionTrue, 0)).wait(time.Hour)
		}},
		{name: "while its node is down", story: func(h *history) {
			h.inBackground().node(model.Node{}).then(notReady).wait(time.Hour).node(model.Node{Ready: true}).wait(time.Minute)
		}},
	})
}

// probeErrs sends the kubelet's Event of a probe that it could not run, several times.
func (h *history) probeErrs(times int, apart time.Duration) *history {
	for range times {
		event := &model.Event{Pod: h.pod.UID, Container: "main", Reason: "Unhealthy", Message: "Liveness probe errored: rpc error: code = NotFound"}
		h.wait(apart).tell(model.Observation{Kind: model.EventSeen, Event: event})
	}
	return h
}

func TestProbeErrorsDoNotCountWhileTheKubeletStopsTheContainer(t *testing.T) {
	for name, test := range map[string]struct {
		stopped string
		sentAt  time.Time
		after   time.Duration
		warns   bool
	}{
		"an earlier instance":        {stopped: "main", sentAt: epoch.Add(-time.Second), warns: true},
		"within the grace period":    {stopped: "main"},
		"while it starts the others": {stopped: "main", after: timeout},
		"past both":                  {stopped: "main", after: timeout + 30*time.Second, warns: true},
		"it stops another container": {stopped: "sidecar", warns: true},
	} {
		h := newHistory(model.JudgeConfig{}, neverExits).started(withLivenessProbe, func(p *corev1.Pod) {
			p.Spec.TerminationGracePeriodSeconds = new(int64(30))
		})
		killing := &model.Event{Pod: h.pod.UID, Time: test.sentAt, Container: test.stopped, Reason: "Killing", Message: "Stopping container " + test.stopped}
		h.tell(model.Observation{Kind: model.EventSeen, Event: killing}).wait(test.after).probeErrs(3, 9*time.Second)
		h.delete().then(exits("main", 137), failed).remove().end()
		if warns := slices.ContainsFunc(h.findings, func(f model.Finding) bool { return f.Rule == "probe-errors" }); warns != test.warns {
			t.Errorf("%s: %+v", name, h.findings)
		}
	}
}

func TestProbeErrorsLeaveAScenarioUndecided(t *testing.T) {
	for errors, decided := range map[int]bool{0: true, 3: false} {
		h := newHistory(model.JudgeConfig{}, neverExits).started(withLivenessProbe).probeErrs(errors, 10*time.Second)
		h.delete().then(exits("main", 137), failed).remove().end()
		if h.gone[0].Decided != decided {
			t.Errorf("after %d errors, decided is %t", errors, h.gone[0].Decided)
		}
	}
}

func TestWrongReasonFailsAPodThatRunsOn(t *testing.T) {
	for name, test := range map[string]struct {
		reasons []string
		want    string
	}{
		"right":          {reasons: []string{"OOMKilled"}},
		"corrected late": {reasons: []string{"Error", "OOMKilled"}},
		"wrong":          {reasons: []string{"Error"}, want: "expected the reason OOMKilled, saw exit 137 (Error)"},
	} {
		expect := ofMain(model.ContainerExpect{Exit: &model.Exit{137}, Reason: "OOMKilled"})
		expect.Within = model.Duration(timeout)
		h := newHistory(model.JudgeConfig{}, expect).started(policy(corev1.RestartPolicyAlways))
		for _, reason := range test.reasons {
			h.then(exits("main", 137, saying(reason, "")))
		}
		h.then(again("main"), running("main")).wait(2 * timeout).end()
		got := ""
		for _, finding := range h.findings {
			got += finding.Detail
		}
		if got != test.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}
