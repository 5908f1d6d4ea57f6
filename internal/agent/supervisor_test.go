package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestRestartIsRefusedUnlessTheDaemonWouldComeBack(t *testing.T) {
	const unit = "0::/system.slice/containerd.service\n"
	const stock = "MainPID=5 Restart=always KillMode=process StartLimitIntervalUSec=10s StartLimitBurst=5"
	underSystemd := func(changes ...string) func(*tree) {
		return func(n *tree) {
			n.write("proc/5/cgroup", unit)
			n.write("proc/20/cgroup", unit)
			n.prelude = "timeout() { printf '%s\\n' " + strings.NewReplacer(changes...).Replace(stock) + "; }; "
		}
	}
	for _, test := range []struct {
		name, want string
		node       func(*tree)
	}{
		{name: "containerd's own unit", node: underSystemd()},
		{name: "runit", node: func(n *tree) { n.write("proc/4/comm", "runsv\n") }},
		{name: "started by hand", node: func(*tree) {}, want: `its parent "bash" is no known supervisor`},
		{name: "a child of k3s", node: underSystemd("MainPID=5", "MainPID=4"), want: "not the main process"},
		{name: "no restart", node: underSystemd("always", "no"), want: "has Restart=no"},
		{name: "shims that die with it", node: underSystemd("=process", "=control-group"), want: "kill the pods' shims too"},
		{name: "a start limit", node: underSystemd("10s", "'1h 30min'"), want: "would give up"},
		{name: "a start limit of days", node: underSystemd("10s", "1d"), want: "would give up"},
		{name: "Docker's containerd too", node: func(n *tree) { n.addProcess(6, "containerd", "--config", "docker.toml") }, want: "could be its runtime"},
		{name: "no runtime", node: func(n *tree) { n.remove("proc/5") }, want: "no process of its own"},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newTree(t)
			n.addProcess(4, "bash")
			n.addProcess(5, "containerd")
			n.write("proc/5/stat", "5 (containerd) S 4"+strings.Repeat(" 0", 17)+" 5 0\n")
			n.addProcess(20, "containerd-shim-kata-v2", "-id", ourSandbox)
			test.node(n)
			err := n.agent().CheckRestart(t.Context(), model.RuntimeDaemon, 5*time.Minute)
			if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("%v, want %q", err, test.want)
			}
		})
	}
}
