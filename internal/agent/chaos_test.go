package agent

import (
	"context"
	"strings"
	"testing"

	"podchurn/internal/model"
)

const ourPod, theirPod = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"

var oldSandbox, ourSandbox, theirSandbox = strings.Repeat("a", 64), strings.Repeat("b", 64), strings.Repeat("c", 64)

// threeVMs has two sandboxes of our pod, and a newer one of another pod whose config mentions ours.
func threeVMs(t *testing.T) *tree {
	t.Helper()
	n := newTree(t)
	n.addSandbox(oldSandbox, ourPod, "")
	n.addSandbox(ourSandbox, ourPod, "")
	n.addSandbox(theirSandbox, theirPod, ourPod)
	n.addProcess(10, "qemu-system-x86_64", "-name", "sandbox-"+oldSandbox)
	n.addProcess(20, "containerd-shim-kata-v2", "-id", ourSandbox)
	n.addProcess(21, "qemu-system-x86_64", "-name", "sandbox-"+ourSandbox)
	n.addProcess(30, "qemu-system-x86_64", "-name", "sandbox-"+theirSandbox)
	return n
}

func TestKillTakesOneKindFromThePodsNewestSandbox(t *testing.T) {
	n := threeVMs(t)
	agent := n.agent()
	// The script checks each target again, which must not hide a wrong one.
	var asked []string
	exec := agent.exec
	agent.exec = func(ctx context.Context, command []string) (string, error) {
		asked = command[4:]
		return exec(ctx, command)
	}
	done := agent.inject(t.Context(), ourPod, model.KillVM)
	if want := "signal KILL " + ourPod + " " + ourSandbox + " 21:21"; strings.Join(asked, " ") != want {
		t.Errorf("it asked for %q, want %q", asked, want)
	}
	if n.signalled() != "-KILL 21" || len(done.Killed) != 1 || done.Killed[0].Sandbox != ourSandbox {
		t.Errorf("it signalled %q, and reported %+v", n.signalled(), done)
	}
}

func TestScriptSignalsOnlyAProcessOfThatPodsSandbox(t *testing.T) {
	for name, args := range map[string][]string{
		"another pod's sandbox":     {ourPod, theirSandbox, "30:30"},
		"another sandbox's process": {ourPod, ourSandbox, "30:30"},
		"a PID that was reused":     {ourPod, ourSandbox, "21:5"},
	} {
		n := threeVMs(t)
		if _, err := n.agent().call(t.Context(), "signal", append([]string{"KILL"}, args...)...); err != nil || n.signalled() != "" {
			t.Errorf("%s: it signalled %q; the error: %v", name, n.signalled(), err)
		}
	}
}

func TestFrozenVMIsContinued(t *testing.T) {
	const frozen, continued = "-STOP 21", "-STOP 21 -CONT 21"
	thaw := func(n *tree, pod string) {
		_, err := n.agent().call(n.t.Context(), "thaw", pod)
		n.must(err)
	}
	for _, test := range []struct {
		name, want string
		then       func(*tree)
	}{
		{name: "when podchurn asks", want: continued, then: func(n *tree) { thaw(n, ourPod) }},
		{name: "only once", want: continued, then: func(n *tree) {
			thaw(n, string(allPods))
			thaw(n, ourPod)
		}},
		{name: "when podchurn has stopped calling", want: continued, then: (*tree).watch},
		{name: "when the agent's pod is deleted", want: continued, then: func(n *tree) {
			n.prelude = `mkfifo() { command kill -TERM $$; exit; }; `
			// The script exits before its last line.
			_, _ = n.agent().call(n.t.Context(), "watch")
		}},
		{name: "not for another pod", want: frozen, then: func(n *tree) { thaw(n, theirPod) }},
		{name: "not if its PID was reused", want: frozen, then: func(n *tree) {
			n.write("proc/21/stat", "21 (name) S"+strings.Repeat(" 0", 18)+" 99 0\n")
			thaw(n, ourPod)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := threeVMs(t)
			n.agent().inject(t.Context(), ourPod, model.FreezeVM)
			test.then(n)
			if got := n.signalled(); got != test.want {
				t.Errorf("it sent %q, want %q", got, test.want)
			}
		})
	}
}
