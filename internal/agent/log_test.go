package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/model"
)

// nodeWithLog has one sandbox, and a containerd whose standard error is this text.
func nodeWithLog(t *testing.T, text string) *tree {
	t.Helper()
	n := newTree(t)
	n.addProcess(5, "containerd")
	n.write("proc/5/fd/2", text)
	n.addSandbox(ourSandbox, ourPod, "")
	n.watch()
	return n
}

func (n *tree) logOfOurPod() []string {
	n.t.Helper()
	agent := n.agent()
	census(n.t, agent, model.BeforeLoad)
	return agent.log(n.t.Context(), ourPod).Lines
}

func TestLogKeepsTheCauseAmongMuchElse(t *testing.T) {
	cause := "level=warning sandbox=" + ourSandbox + strings.Repeat(" field=value", 400) + ` error="no persist.json"`
	text := cause + "\n"
	for i := range 100 {
		text += fmt.Sprintf("time=\"2026-01-01T00:00:%02d.%dZ\" level=warning msg=again sandbox=%s\n", i%60, i, ourSandbox)
		text += fmt.Sprintf("level=info msg=%s sandbox=%s\n", strings.Repeat("x", i+1), ourSandbox)
	}
	lines := nodeWithLog(t, text).logOfOurPod()
	if len(lines) != maxLogLines || !strings.HasSuffix(lines[0], `error="no persist.json"`) {
		t.Fatalf("%d lines, the first being %s", len(lines), lines[0])
	}
	repeated := slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, "msg=again") })
	if len(repeated) != 1 || !strings.HasSuffix(repeated[0], "(and more like it)") {
		t.Errorf("%q", repeated)
	}
}

func TestJournalOfRuntimeRS(t *testing.T) {
	n := nodeWithLog(t, `time="2026-01-01T00:00:02Z" level=info msg=removed id=`+ourSandbox+"\n")
	entry := func(second, priority int, source, message string) string {
		const format = `{"__REALTIME_TIMESTAMP":"176722560%d000000","PRIORITY":"%d","SOURCE":%q,"MESSAGE":%q}` + "\n"
		return fmt.Sprintf(format, second, priority, source, message)
	}
	n.write("journal", entry(0, 6, ourSandbox, "a whole request, with hunter2")+
		entry(1, 3, ourSandbox, "start vm\n\nCaused by:\n    no such device\n\nStack backtrace:\n 0: ttrpc")+
		entry(1, 3, theirSandbox, "another pod's")+
		entry(3, 5, ourSandbox, "shutdown"))
	// Before systemd 254, -n with --since gives the oldest entries.
	n.prelude = `timeout() { case "$*" in *--since*) ;; *journalctl*SYSLOG_IDENTIFIER=kata*) cat journal ;; esac; }; `
	want := []string{
		`time="2026-01-01T00:00:01Z" level=error msg="start vm\n\nCaused by:\n    no such device"`,
		`time="2026-01-01T00:00:02Z" level=info msg=removed id=` + ourSandbox,
		`time="2026-01-01T00:00:03Z" level=info msg="shutdown"`,
	}
	if got := n.logOfOurPod(); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestK3sHasItsOwnNameAndLog(t *testing.T) {
	n := newTree(t)
	n.addProcess(5, "containerd ")
	n.addSandbox(ourSandbox, ourPod, "")
	n.write("var/lib/rancher/k3s/agent/containerd/containerd.log", "level=error "+ourSandbox+"\n")
	n.watch()
	if c := census(t, n.agent(), model.BeforeLoad); c.Runtime != "containerd" {
		t.Errorf("the runtime is %q", c.Runtime)
	}
	if got := n.logOfOurPod(); !slices.Equal(got, []string{"level=error " + ourSandbox}) {
		t.Errorf("%q", got)
	}
}
