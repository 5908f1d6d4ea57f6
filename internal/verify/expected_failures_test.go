package verify

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

func TestStartsThatAreMeantToFail(t *testing.T) {
	const notFound = "failed to create shim task: the file /no-such-command was not found"
	refused := ofMain(model.ContainerExpect{FailsToStart: true})
	refused.Phase = corev1.PodFailed
	mayNotBoot := mustSucceed
	mayNotBoot.SandboxMayFail = true
	for _, test := range []struct {
		name    string
		expect  model.Expect
		story   func(*history)
		tripped []string
		decided bool
	}{
		{name: "containerd refuses", expect: refused, decided: true, story: func(h *history) {
			h.bound().then(startError(notFound)).then(failed).delete().remove()
		}},
		{name: "a mount is refused", expect: refused, decided: true, story: func(h *history) {
			h.bound().then(startError("failed to create shim task: Not a directory (os error 20)"), failed).delete().remove()
		}},
		{name: "CRI-O refuses", expect: refused, decided: true, story: func(h *history) {
			h.bound().then(waiting("CreateContainerError"), waitingFor(notFound)).wait(3*timeout).delete().then(unknown, failed).remove()
		}},
		{name: "a delete comes first", expect: refused, story: func(h *history) {
			h.bound().delete().then(unknown, failed).remove()
		}},
		{name: "it runs", expect: refused, tripped: []string{"check-failed"}, story: func(h *history) { h.started() }},
		{name: "the pod does not end", expect: refused, tripped: []string{"check-failed"}, story: func(h *history) {
			h.bound().then(startError(notFound)).wait(timeout + time.Second)
		}},
		{name: "the pod does not go", expect: refused, tripped: []string{"stuck-terminating"}, story: func(h *history) {
			h.bound().then(waiting("CreateContainerError"), waitingFor(notFound)).delete().wait(2 * timeout)
		}},
		{name: "no answer", expect: refused, tripped: []string{"stuck-starting"}, story: func(h *history) {
			h.bound().then(waiting("ContainerCreating")).wait(timeout + time.Second)
		}},
		{name: "the shim dies", expect: refused, tripped: []string{"unexpected-exit"}, story: func(h *history) {
			h.bound().then(startError("failed to create shim task: ttrpc: closed"), failed)
		}},
		{name: "the sandbox must not fail", expect: refused, tripped: []string{"sandbox-trouble", "stuck-starting"}, story: func(h *history) {
			h.bound().event("FailedCreatePodSandBox").wait(timeout + time.Second)
		}},

		{name: "the VM does not boot", expect: mayNotBoot, decided: true, story: func(h *history) {
			h.bound().event("FailedCreatePodSandBox").wait(3*timeout).delete().then(unknown, failed).remove()
		}},
		{name: "the network fails", expect: mayNotBoot, tripped: []string{"stuck-starting"}, story: func(h *history) {
			h.bound().eventSaying("FailedCreatePodSandBox", `failed to setup network for sandbox "a": no IP`).wait(timeout + time.Second)
		}},
		{name: "the VM boots", expect: mayNotBoot, decided: true, story: func(h *history) {
			h.bound().then(exits("main", 0), succeeded).delete().remove()
		}},
		{name: "the boot hangs", expect: mayNotBoot, tripped: []string{"stuck-starting"}, story: func(h *history) {
			h.bound().wait(timeout + time.Second)
		}},
		{name: "the failed sandbox stays", expect: mayNotBoot, tripped: []string{"sandbox-trouble", "stuck-terminating"}, story: func(h *history) {
			h.bound().event("FailedCreatePodSandBox").delete().event("FailedKillPod").wait(2 * timeout)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, test.expect)
			test.story(h)
			wantTripped(t, h.wait(time.Second).end(), test.tripped...)
			if decided := len(h.gone) == 1 && h.gone[0].Decided; decided != test.decided || len(h.problems) > 0 {
				t.Errorf("decided: %v, with the problems %v", decided, h.problems)
			}
		})
	}
}

func TestStartErrorOfAnotherCauseIsNoRefusal(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, ofMain(model.ContainerExpect{FailsToStart: true}))
	h.bound().then(startError("no space left on device"), failed).wait(2 * timeout).delete().remove().end()
	if h.gone[0].Decided || len(h.problems) != 1 || h.problems[0] != model.NeverStarted {
		t.Errorf("decided: %v, with the problems %v", h.gone[0].Decided, h.problems)
	}
}
