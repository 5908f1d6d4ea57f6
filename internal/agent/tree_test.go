package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// tree is a node's root file system in a temporary folder. agent.sh reads it under busybox, and its
// kill only writes the PID down.
type tree struct {
	t           *testing.T
	root, state string
}

func newTree(t *testing.T) *tree {
	t.Helper()
	if _, err := exec.LookPath("busybox"); err != nil && os.Getenv("CI") == "" {
		t.Skip("agent.sh needs busybox")
	}
	return &tree{t: t, root: t.TempDir(), state: t.TempDir()}
}

func (n *tree) write(path, text string) {
	n.t.Helper()
	path = filepath.Join(n.root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		n.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		n.t.Fatal(err)
	}
}

// addProcess starts processes in the order of their PIDs.
func (n *tree) addProcess(pid int, args ...string) {
	n.write(fmt.Sprintf("proc/%d/cmdline", pid), strings.Join(args, "\x00")+"\x00")
	n.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (name) S%s %[1]d 0\n", pid, strings.Repeat(" 0", 18)))
}

// addSandbox writes containerd's bundle. more is further text of its config.
func (n *tree) addSandbox(id, podUID, more string) {
	config := fmt.Sprintf(`{"annotations":{"io.kubernetes.cri.sandbox-id":%q,"io.kubernetes.cri.sandbox-uid":%q,"more":%q}}`, id, podUID, more)
	n.write("run/containerd/io.containerd.runtime.v2.task/k8s.io/"+id+"/config.json", config)
}

func (n *tree) agent() *Node {
	return NewNode("node", func(ctx context.Context, command []string) (string, error) {
		command[2] = `kill() { echo "$2" >>"$STATE/signalled"; }; ` + command[2]
		cmd := exec.CommandContext(ctx, "busybox", command...)
		for name, value := range variables(n.root, n.state, time.Minute) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		output, err := cmd.Output()
		return string(output), err
	})
}

func (n *tree) signalled() string {
	pids, _ := os.ReadFile(filepath.Join(n.state, "signalled")) // There is no file before the first signal.
	return strings.Join(strings.Fields(string(pids)), " ")
}
