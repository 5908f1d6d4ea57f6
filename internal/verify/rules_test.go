package verify

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// ruleCases has, for each rule, a history that fires it and a near miss that does not.
var ruleCases = []struct {
	rule        string
	terms       model.JudgeConfig
	expect      model.Expect
	fires, miss func(*history)
}{
	{
		rule:  "terminal-phase-changed",
		fires: func(h *history) { h.bound().then(exits("main", 1), failed).then(phase(corev1.PodPending)) },
		miss:  func(h *history) { h.bound().then(exits("main", 1)).then(failed).then(failed) },
	},
	{
		rule:  "background-down",
		fires: func(h *history) { h.inBackground().probeFails(time.Minute).then(unready) },
		miss: func(h *history) {
			h.inBackground().delete().then(unready, noneReady).then(exits("main", 137), failed)
			h.started(withReadinessProbe).then(ready).then(unready)
		},
	},
	{
		rule:  "ambiguous-exit",
		fires: func(h *history) { h.started().then(exits("main", 255), failed) },
		miss: func(h *history) {
			h.started().then(exits("main", 1), failed).started().delete().then(exits("main", 255), failed)
			h.started(restartsAlways).then(exits("main", 255)).then(again("main"), running("main"))
		},
	},
	{
		rule:  "probe-errors",
		fires: func(h *history) { h.started(withLivenessProbe).probeErrs(3, 10*time.Second) },
		miss: func(h *history) {
			// A container that has died is probed until the kubelet notices, and so is one that is being stopped.
			h.started(withLivenessProbe).probeErrs(5, time.Second)
			h.started(withLivenessProbe).delete().probeErrs(3, 10*time.Second).then(exits("main", 137), failed).remove()
			h.started(withLivenessProbe, restartsAlways).probeErrs(2, 10*time.Second).
				then(exits("main", 1), again("main"), running("main")).probeErrs(2, 10*time.Second)
		},
	},
	{
		rule:  "phase-regressed",
		fires: func(h *history) { h.started().then(phase(corev1.PodPending)) },
		miss:  func(h *history) { h.started().then(exits("main", 1), failed) },
	},
	{
		rule:  "container-revived",
		fires: func(h *history) { h.bound().then(exits("main", 1)).then(waiting("ContainerCreating")) },
		miss: func(h *history) {
			h.bound(policy(corev1.RestartPolicyOnFailure)).then(exits("main", 1)).then(waiting("CrashLoopBackOff"))
			h.bound().then(exits("main", 1)).then(failed)
		},
	},
	{
		rule:  "ran-twice",
		fires: func(h *history) { h.started().then(restartCount(1), running("main")) },
		miss: func(h *history) {
			h.started().then(ready).started(restartsAlways).then(restartCount(1), running("main"))
		},
	},
	{
		rule:  "exit-code-changed",
		fires: func(h *history) { h.bound().then(exits("main", 1)).then(exits("main", 2)) },
		miss:  func(h *history) { h.bound(restartsAlways).then(exits("main", 1)).then(again("main"), exits("main", 2)) },
	},
	{
		rule:  "status-vanished",
		fires: func(h *history) { h.started().then(func(p *corev1.Pod) { p.Status.ContainerStatuses = nil }) },
		miss:  func(h *history) { h.bound().then().then(waiting("")).then(running("main")) },
	},
	{
		rule: "restart-count-decreased",
		fires: func(h *history) {
			h.started(restartsAlways).then(restartCount(2), address("10.0.0.1")).then(restartCount(1))
		},
		miss: func(h *history) {
			h.started(restartsAlways).then(restartCount(2), address("10.0.0.1")).then(restartCount(0), address("10.0.0.2"))
		},
	},
	{
		rule:  "success-without-run",
		fires: func(h *history) { h.bound().then(exits("main", 0, withoutTimes), succeeded) },
		miss:  func(h *history) { h.bound().then(exits("main", 0), succeeded) },
	},
	{
		rule: "ready-while-terminal",
		fires: func(h *history) {
			h.started().then(setCondition(corev1.ContainersReady, "True", 0), exits("main", 1), failed)
		},
		miss: func(h *history) {
			h.started().then(setCondition(corev1.PodReady, "True", 0)).delete().then(setCondition(corev1.PodReady, "False", 0), exits("main", 137), failed)
		},
	},
	{
		rule:  "running-while-terminal",
		fires: func(h *history) { h.started().then(failed) },
		miss:  func(h *history) { h.bound(withInit).then(exits("init", 1), waiting("PodInitializing"), failed) },
	},
	{
		rule:  "init-order",
		fires: func(h *history) { h.bound(withInit).then(exits("init", 1)).then(running("main")) },
		miss:  func(h *history) { h.bound(withInit).then(running("init")).then(exits("init", 0), running("main")) },
	},
	{
		rule: "implausible-time",
		fires: func(h *history) {
			h.bound().then(exits("main", 1, func(end *corev1.ContainerStateTerminated) { end.FinishedAt = metav1.NewTime(epoch.Add(time.Hour)) }))
		},
		miss: func(h *history) {
			// The node's clock is an hour behind, and its pod's startTime says so.
			h.wait(time.Hour).bound().then(exits("main", 1), func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(epoch)) })
		},
	},
	{
		rule:  "removed-before-terminal",
		fires: func(h *history) { h.started().delete().remove() },
		miss:  func(h *history) { h.started().delete().then(exits("main", 137), failed).remove() },
	},
	{
		rule:  "duplicate-ip",
		fires: func(h *history) { h.started(address("10.0.0.1")).started(address("10.0.0.1")).wait(40 * time.Second) },
		miss: func(h *history) {
			// The first pod's status was only stale.
			first := h.started(address("10.0.0.1")).pod
			h.started(address("10.0.0.1")).wait(5 * time.Second).pod = first
			h.then(exits("main", 0), succeeded).wait(40 * time.Second)
		},
	},
	{
		rule:  "rejected-by-kubelet",
		fires: func(h *history) { h.bound().then(failed, reason("OutOfcpu")) },
		miss: func(h *history) {
			h.create(func(p *corev1.Pod) { p.Spec.NodeName = "node" }).then(failed, reason("OutOfcpu")).started()
		},
	},
	{
		rule:  "container-lost",
		fires: func(h *history) { h.started().delete().then(unknown, failed) },
		miss:  func(h *history) { h.bound().delete().then(unknown, failed).started().then() },
	},
	{
		rule: "disrupted", expect: neverExits,
		fires: func(h *history) { h.started().then(terminating(1)).then(exits("main", 137), failed) },
		miss:  func(h *history) { h.started().delete() },
	},
	{
		rule: "false-success", expect: exits41,
		fires: func(h *history) { h.bound().delete().then(exits("main", 0)) },
		miss:  func(h *history) { h.bound().delete().then(exits("main", 41), failed) },
	},
	{
		rule: "raw-signal-exit", expect: neverExits,
		fires: func(h *history) { h.started().delete().then(exits("main", 15), failed) },
		miss:  func(h *history) { h.started().delete().then(exits("main", 143), failed) },
	},
	{
		rule: "unexpected-exit", expect: neverExits,
		fires: func(h *history) { h.started().then(exits("main", 137), failed) },
		miss:  func(h *history) { h.started(withLivenessProbe).probeKill().then(exits("main", 137), failed) },
	},
	{
		rule: "start-interrupted", expect: neverExits,
		fires: func(h *history) { h.bound().delete().then(exits("main", 2), failed) },
		miss:  func(h *history) { h.bound().delete().then(exits("main", 137), failed) },
	},
	{
		rule: "grace-ignored", expect: ofMain(model.ContainerExpect{Exit: &model.Exit{}, ExitOnTerm: new(int32(42))}),
		fires: func(h *history) {
			h.started(withReadinessProbe).then(ready).delete().then(exits("main", 137), failed)
		},
		miss: func(h *history) {
			h.started(withReadinessProbe).then(ready).delete().then(exits("main", 42), failed)
			h.started(withReadinessProbe).delete().then(ready).then(exits("main", 137), failed)
			h.started(withReadinessProbe).then(ready).deleteWith(model.Request{Early: true}).then(exits("main", 137), failed)
		},
	},
	{
		rule: "restart-mismatch", expect: ofMain(model.ContainerExpect{Restarts: &model.Restarts{Min: 1}}),
		fires: func(h *history) { h.started(restartsAlways).wait(timeout + time.Second) },
		miss: func(h *history) {
			h.started(restartsAlways).wait(timeout-time.Second).then(exits("main", 137), again("main"), running("main")).wait(timeout)
		},
	},
	{
		rule: "readiness-mismatch", expect: ofMain(model.ContainerExpect{Ready: &model.Readiness{NotBefore: model.Duration(10 * time.Second)}}),
		fires: func(h *history) {
			h.started().then(ready, setCondition(corev1.ContainersReady, "True", 5*time.Second))
		},
		miss: func(h *history) {
			h.started().then(ready, setCondition(corev1.ContainersReady, "True", 9*time.Second))
		},
	},
	{
		rule: "check-failed", expect: ofMain(model.ContainerExpect{Report: "$(podIP)"}),
		fires: func(h *history) {
			h.bound(address("10.0.0.1")).then(exits("main", model.ReportCode("10.0.0.2")), failed)
		},
		miss: func(h *history) {
			h.bound(address("10.0.0.1")).then(exits("main", model.ReportCode("10.0.0.1")), failed)
		},
	},
	{
		rule: "runtime-class-mismatch", terms: model.JudgeConfig{RuntimeClass: "kata"},
		fires: func(h *history) { h.create() },
		miss:  func(h *history) { h.create(func(p *corev1.Pod) { p.Spec.RuntimeClassName = new("kata") }) },
	},
	{
		rule:  "stuck-starting",
		fires: func(h *history) { h.bound().wait(timeout + time.Second) },
		miss:  func(h *history) { h.bound().wait(timeout - time.Second).then(running("main")).wait(timeout) },
	},
	{
		rule:  "stuck-terminating",
		fires: func(h *history) { h.started().delete().wait(timeout + 2*time.Second) },
		miss: func(h *history) {
			h.started().delete().wait(timeout+time.Second/2).then(exits("main", 137), failed).remove()
		},
	},
	{
		rule:  "death-unreported",
		fires: func(h *history) { h.started().killShim().wait(timeout + time.Second) },
		miss: func(h *history) {
			h.started().killShim().wait(timeout-time.Second).then(exits("main", 255), failed).wait(timeout)
		},
	},
	{
		rule:  "freeze-unnoticed",
		fires: func(h *history) { h.started().freeze().wait(timeout + time.Second) },
		miss: func(h *history) {
			h.started().freeze().wait(timeout-time.Second).then(exits("main", 255), failed).wait(timeout)
		},
	},
	{
		rule: "crash-loop",
		fires: func(h *history) {
			h.started(restartsAlways).then(restartCount(2), exits("main", 1), again("main"), running("main"))
		},
		miss: func(h *history) {
			h.started(restartsAlways).then(restartCount(1), exits("main", 1), again("main"), running("main"))
		},
	},
	{
		rule: "action-flaky",
		fires: func(h *history) {
			h.started().tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name, Flake: "exec worked only on try 3"}})
		},
		miss: func(h *history) {
			h.started().tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name}})
		},
	},
	{
		rule:  "wear-failed",
		fires: func(h *history) { h.inBackground().worn(rightExec).worn(wrongExec) },
		miss:  func(h *history) { h.inBackground().worn(rightExec) },
	},
	{
		rule:  "sandbox-trouble",
		fires: func(h *history) { h.bound().event("FailedCreatePodSandBox") },
		miss:  func(h *history) { h.bound().event("Killing") },
	},
}

func wantTripped(t *testing.T, h *history, rules ...string) {
	t.Helper()
	if diff := cmp.Diff(rules, slices.Collect(maps.Keys(h.tripped)), cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("tripped rules (-want +got):\n%s", diff)
	}
}

func TestEachRuleFiresAndNearlyMisses(t *testing.T) {
	var covered []string
	for _, test := range ruleCases {
		covered = append(covered, test.rule)
		t.Run(test.rule, func(t *testing.T) {
			h := newHistory(test.terms, test.expect)
			test.fires(h)
			h.end()
			wantTripped(t, h, test.rule)
			if rule, _ := RuleNamed(test.rule); h.tripped[test.rule] != rule.Severity || len(h.findings) != 1 ||
				!slices.ContainsFunc(h.findings[0].Timeline, func(s model.Step) bool { return s.Offending }) {
				t.Errorf("a %s, with the findings %+v", h.tripped[test.rule], h.findings)
			}

			h = newHistory(test.terms, test.expect)
			test.miss(h)
			if wantTripped(t, h.end()); h.coverage[test.rule].Exposed == 0 {
				t.Error("the near miss could not have tripped the rule")
			}
		})
	}
	for _, rule := range Rules {
		if rule.Unit == Pods && !slices.Contains(covered, rule.Name) {
			t.Errorf("%s has no history", rule.Name)
		}
	}
}

func TestOddHistories(t *testing.T) {
	ownRules := func(p *corev1.Pod) {
		p.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyNever)
		p.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	}
	initFails := model.Expect{Containers: map[string]model.ContainerExpect{"init": {Exit: &model.Exit{43}}}}
	for _, test := range []struct {
		name   string
		expect model.Expect
		story  func(*history)
		want   []string
	}{
		{name: "a delete races the binding", story: func(h *history) {
			h.bound().tell(model.Observation{Kind: model.DeleteSent, Request: &model.Request{Name: h.pod.Name}}).then(terminating(0)).remove()
		}},
		{name: "a container starts after its delete", expect: neverExits, story: func(h *history) {
			h.bound().delete().then(running("main"), ready, phase(corev1.PodRunning)).then(exits("main", 137), failed).remove()
		}},
		{name: "a deleted pod succeeds under Always, whatever its sidecar says", story: func(h *history) {
			h.started(restartsAlways, withSidecar).delete().then(exits("init", 137), exits("main", 0), succeeded).remove()
		}},
		{name: "a sidecar restarts under Never", story: func(h *history) {
			h.started(withSidecar).then(exits("init", 1)).then(again("init"), running("init"))
		}},
		{name: "a rule restarts all containers", story: func(h *history) {
			h.bound(withInit, ownRules).then(exits("init", 0), exits("main", 88)).then(again("init"), running("init"), again("main"), waiting(""))
		}},
		{name: "a lost container restarts under Never", want: []string{"container-lost"}, expect: neverExits, story: func(h *history) {
			h.started().then(unknown, again("main"), running("main"))
		}},
		{name: "containerd restarts during a kill", want: []string{"container-lost"}, expect: neverExits, story: func(h *history) {
			h.started().delete().eventSaying("Failed", lostRuntime).then(forgotten).then(failed).remove()
		}},
		{name: "containerd restarts during an exit", want: []string{"container-lost"}, expect: exits41, story: func(h *history) {
			h.bound().eventSaying("Failed", lostRuntime).then(forgotten, failed).delete().remove()
		}},
		{name: "containerd restarts during a create", want: []string{"start-interrupted"}, expect: neverExits, story: func(h *history) {
			h.bound().eventSaying("Failed", lostRuntime).then(exits("main", 255, saying("Unknown", ""), from1970), again("main"), running("main")).delete().then(exits("main", 137), failed).remove()
		}},
		{name: "containerd restarts during a start", want: []string{"start-interrupted"}, expect: exits0, story: func(h *history) {
			h.bound().delete().eventSaying("Failed", "Error: error reading from server: EOF").then(exits("main", 0, from1970), succeeded).remove()
		}},
		{name: "that excuses no wrong code", want: []string{"false-success", "start-interrupted"}, expect: exits41, story: func(h *history) {
			h.bound().delete().eventSaying("Failed", "Error: error reading from server: EOF").then(exits("main", 0, from1970), succeeded).remove()
		}},
		{name: "a cancelled start ends in success", want: []string{"success-without-run"}, expect: exits0, story: func(h *history) {
			h.bound().delete().eventSaying("Failed", "Error: context canceled").then(exits("main", 0, from1970), succeeded).remove()
		}},
		{name: "a container dies while containerd is down", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started().eventSaying("Failed", lostRuntime).then(forgotten, failed).delete().remove()
		}},
		{name: "a VM dies during a kill", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started().delete().then(exits("main", 255), failed).remove()
		}},
		{name: "a lost container waits again", want: []string{"container-lost"}, expect: exits41, story: func(h *history) {
			h.started().then(exits("main", 41)).then(unknown, again("main"), waiting(""), phase(corev1.PodPending))
		}},
		{name: "the garbage collector fails a lost node's pod", want: []string{"disrupted"}, story: func(h *history) {
			h.started().then(setCondition(corev1.PodReady, "True", 0)).then(failed, setCondition(corev1.DisruptionTarget, "True", 0)).remove()
		}},
		{name: "an eviction that the scenario expects", expect: model.Expect{Phase: corev1.PodFailed, Reason: "Evicted", Containers: neverExits.Containers}, story: func(h *history) {
			h.started().then(unknown, failed, reason("Evicted")).delete().remove()
		}},
		{name: "a new sandbox runs init again", want: []string{"sandbox-trouble"}, story: func(h *history) {
			h.bound(withInit, restartsAlways).then(exits("init", 0), running("main"), restartCount(3)).event("SandboxChanged")
			h.then(again("init"), running("init"), exits("main", 255)).then(exits("init", 0), restartCount(0), running("main"))
		}},
		{name: "a first start counts as a restart after a kubelet restart", expect: ofMain(model.ContainerExpect{Exit: &model.Exit{}, Restarts: &model.Restarts{Max: new(int32)}}), story: func(h *history) {
			h.bound().then(waiting(""), status("main", func(s *corev1.ContainerStatus) { s.ContainerID = "created" })).then(restartCount(1), running("main")).then(ready)
		}},
		{name: "a kubelet restart cancels a start", want: []string{"start-interrupted"}, expect: neverExits, story: func(h *history) {
			h.bound().then(startError("failed to create shim task: context canceled"), failed)
		}},
		{name: "any other StartError is the runtime's", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.bound().then(startError("failed to launch qemu"), failed)
		}},
		{name: "1.36 makes up a missing init container's success", expect: initFails, story: func(h *history) {
			h.node(model.Node{Ready: true, KubeletVersion: "v1.36.0"}).bound(withInit).then(exits("init", 0, withoutTimes))
		}},
		{name: "1.35 does not", want: []string{"false-success"}, expect: initFails, story: func(h *history) {
			h.node(model.Node{Ready: true, KubeletVersion: "v1.35.2-gke.1"}).bound(withInit).then(exits("init", 0, withoutTimes))
		}},
		{name: "a reboot ends containers with 255", want: []string{"disrupted"}, expect: neverExits, story: func(h *history) {
			h.node(model.Node{Ready: true, BootID: "a"}).started().node(model.Node{Ready: true, BootID: "b"}).then(exits("main", 255), failed)
		}},
		{name: "a shim dies while our delete is under way", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.bound().delete().then(startError("failed to create shim task: ttrpc: closed"), failed)
		}},
		{name: "the runtime, and not the kubelet, lost a connection", want: []string{"unexpected-exit", "sandbox-trouble"}, expect: exits41, story: func(h *history) {
			h.bound().eventSaying("FailedKillPod", "rpc error: code = Unknown desc = agent: code = Unavailable desc = connection error").then(forgotten, failed)
		}},
		{name: "containerd's restart is long past", want: []string{"unexpected-exit"}, expect: exits41, story: func(h *history) {
			h.started().eventSaying("Failed", lostRuntime).delete().then(exits("main", 41), failed).remove().wait(2*recoveryTime).bound().then(forgotten, failed)
		}},
		{name: "an eviction is no reason for a bare signal number", want: []string{"disrupted", "raw-signal-exit"}, expect: neverExits, story: func(h *history) {
			h.started().then(exits("main", 9), failed, reason("Evicted"))
		}},
		{name: "a user's container is killed with 9 long before its grace period ends", want: []string{"raw-signal-exit"}, story: func(h *history) {
			h.started().tell(model.Observation{Kind: model.DeleteSent, Request: &model.Request{Name: h.pod.Name}}).then(terminating(30)).then(exits("main", 9), failed)
		}},
		{name: "a kill for memory does not make 9 the container's own code", want: []string{"raw-signal-exit"}, story: func(h *history) {
			h.started().then(exits("main", 9, saying("OOMKilled", "")), failed).started().delete().then(exits("main", 9), failed)
		}},
		{name: "nor does a kill for a probe", want: []string{"raw-signal-exit"}, story: func(h *history) {
			h.started(withLivenessProbe).then(exits("main", 9), failed).started(withLivenessProbe).delete().then(exits("main", 9), failed)
		}},
		{name: "CRI-O's shim dies, and the second try works", want: []string{"unexpected-exit"}, story: func(h *history) {
			h.bound().then(waiting("CreateContainerError"), waitingFor("CreateContainer failed: ttrpc: closed")).then(running("main"))
		}},
		{name: "CRI-O finds a name in use, and the second try works", story: func(h *history) {
			h.bound().then(waiting("CreateContainerError"), waitingFor("name is reserved")).then(running("main"))
		}},
		{name: "a user's container is forgotten with no restart", want: []string{"unexpected-exit"}, story: func(h *history) { h.bound().then(forgotten, failed) }},
		{name: "a sidecar that has started does not explain a hung start", want: []string{"stuck-starting"}, story: func(h *history) {
			h.bound(withSidecar).then(running("init"), status("init", func(s *corev1.ContainerStatus) { s.Started = new(true) })).wait(timeout + time.Second)
		}},
		{name: "a node's blip is over", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started().node(model.Node{}).node(model.Node{Ready: true}).wait(20*time.Second).then(exits("main", 137), failed)
		}},
		{name: "a node's blip comes after the fault", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started().then(exits("main", 137), failed).wait(facts.WatchSkew).node(model.Node{})
		}},
		{name: "a node that blames its runtime excuses nothing", want: []string{"runtime-down", "unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started().node(model.Node{Reason: "KubeletNotReady: container runtime is down"}).then(exits("main", 137), failed)
		}},
		{name: "PLEG has stopped", want: []string{"runtime-down"}, story: func(h *history) {
			h.started().node(model.Node{Reason: "PLEG is not healthy: pleg was last seen active 3m5s ago; threshold is 3m0s"})
		}},
		{name: "a kubelet is only starting", story: func(h *history) {
			h.started().node(model.Node{Reason: "[container runtime status check may not have completed yet, PLEG is not healthy: pleg has yet to be successful]"})
		}},
		{name: "the runtime is down on a node that is not under test", story: func(h *history) {
			h.node(model.Node{Reason: "container runtime is down"}).create()
		}},
		{name: "a stop that lost the shim excuses no kill", want: []string{"grace-ignored", "sandbox-trouble"}, expect: handlesTerm, story: func(h *history) {
			h.started(withReadinessProbe).then(ready).delete().eventSaying("FailedKillPod", `failed to "KillContainer": code = Unknown desc = ttrpc: closed`).then(exits("main", 137), failed)
		}},
		{name: "a background pod dies", want: []string{"background-down", "unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.inBackground().then(exits("main", 137, saying("OOMKilled", "")), noneReady, failed)
		}},
		{name: "a background pod's container is lost", want: []string{"background-down", "container-lost"}, story: func(h *history) { h.inBackground().then(unknown, noneReady, failed) }},
		{name: "a background pod stays unready, with no Event", want: []string{"background-down"}, story: func(h *history) {
			h.inBackground().then(unready).wait(readinessResetTime).then(ready)
		}},
		{name: "a background pod is preempted", want: []string{"disrupted"}, expect: neverExits, story: func(h *history) {
			h.inBackground().then(setCondition(corev1.DisruptionTarget, "True", 0)).then(exits("main", 137), failed)
		}},
		{name: "a delete's Killing is no failed probe", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started(withLivenessProbe).then(exits("main", 137), failed).eventSaying("Killing", "Stopping container main")
		}},
		{name: "a failed probe explains no 255", want: []string{"unexpected-exit"}, expect: neverExits, story: func(h *history) {
			h.started(withLivenessProbe).probeKill().then(exits("main", 255), failed)
		}},
		{name: "a probe's Event waits in a busy kubelet's queue", expect: neverExits, story: func(h *history) {
			h.started(withLivenessProbe).then(exits("main", 137), failed).wait(20 * time.Second).probeKill()
		}},
		{name: "an own pod answers SIGTERM with 9, and --expect-exit says so", expect: ofMain(model.ContainerExpect{Exit: &model.Exit{9}}), story: func(h *history) {
			h.started().delete().then(exits("main", 9), failed)
		}},
		{name: "a pod that was to exit never does", want: []string{"check-failed"}, expect: exits0, story: func(h *history) {
			h.started().then(exits("main", 0), succeeded).started().wait(2 * timeout)
		}},
		{name: "a crash loop waits out the longest back-off", want: []string{"crash-loop"}, story: func(h *history) {
			h.started(restartsAlways).then(restartCount(6), exits("main", 1), again("main"), waiting("CrashLoopBackOff")).wait(5 * time.Minute)
		}},
		{name: "one violation silences no other", want: []string{"raw-signal-exit", "check-failed"}, expect: model.Expect{NoEvents: []string{"Bad"}, Containers: neverExits.Containers}, story: func(h *history) {
			h.started().delete().then(exits("main", 9), failed).event("Bad")
		}},
		{name: "SIGTERM comes with no hook before it", want: []string{"check-failed"}, expect: checksShutdown, story: func(h *history) {
			h.started(withReadinessProbe).then(ready).delete().then(exits("main", 71), failed).remove()
		}},
		{name: "another pod's slow stop excuses no hook that had its time", want: []string{"check-failed"}, expect: checksShutdown, story: func(h *history) {
			h.started().delete().wait(30 * time.Second)
			h.started(withReadinessProbe).then(ready).delete().then(exits("main", 71), failed).remove()
		}},
		{name: "a node that is behind spends the grace period before the hook", expect: checksShutdown, story: func(h *history) {
			h.started().delete().wait(30 * time.Second)
			h.started(withReadinessProbe).then(ready).delete().wait(5*time.Second).then(exits("main", 71), failed).remove()
		}},
		{name: "an early delete leaves a hook no time", expect: checksShutdown, story: func(h *history) {
			h.started(withReadinessProbe).then(ready).deleteWith(model.Request{Early: true}).then(exits("main", 71), failed).remove()
		}},
		{name: "the code of a failed shutdown needs a shutdown", want: []string{"unexpected-exit"}, expect: checksShutdown, story: func(h *history) {
			h.started(withReadinessProbe).then(ready).then(exits("main", 71), failed)
		}},
		{name: "an expected Event is dropped with all the others", expect: model.Expect{Events: []string{"ProbeWarning"}}, story: func(h *history) {
			h.started().wait(2*timeout).delete().then(exits("main", 137), failed).remove()
		}},
		{name: "an expected Event alone is missing", want: []string{"check-failed"}, expect: model.Expect{Events: []string{"ProbeWarning"}}, story: func(h *history) {
			h.started().wait(2*timeout).delete().event("Killing").then(exits("main", 137), failed).remove()
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, test.expect)
			test.story(h)
			wantTripped(t, h.end(), test.want...)
		})
	}
}

var checksShutdown = ofMain(model.ContainerExpect{Exit: &model.Exit{}, ExitOnFailedShutdown: new(int32(71))})

func TestPodThatEndedAsItShouldWaitsForItsActions(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{Phase: corev1.PodSucceeded, Actions: []model.Action{{Logs: true}}})
	if h.started().then(exits("main", 0), succeeded).wait(time.Second); h.reached[model.ReadyForActions] != 1 || h.reached[model.Settled] != 0 {
		t.Fatalf("before its log was read: %v", h.reached)
	}
	if h.tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name}}); h.reached[model.Settled] != 1 {
		t.Errorf("after it: %v", h.reached)
	}
}

func TestActionsThatADeleteCutShortDecideNothing(t *testing.T) {
	for _, cutShort := range []bool{false, true} {
		h := newHistory(model.JudgeConfig{}, model.Expect{Actions: []model.Action{{Logs: true}}}).started().deleteWith(model.Request{Early: true})
		h.tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name, Early: cutShort}})
		if wantTripped(t, h.then(exits("main", 137), failed).remove().end()); h.gone[0].Decided == cutShort {
			t.Errorf("cut short: %t; decided: %t", cutShort, h.gone[0].Decided)
		}
	}
}

func TestEachRuleSaysWhatIsExpected(t *testing.T) {
	for _, rule := range Rules {
		if rule.Expected == "" {
			t.Errorf("a bug report on %s would have no expected result", rule.Name)
		}
	}
}
