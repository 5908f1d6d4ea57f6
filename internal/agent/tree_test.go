package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tree is a node's root file system in a temporary folder. The agent's script reads it under busybox, and its
// kill only writes its arguments down.
type tree struct {
	t           *testing.T
	root, state string
	// prelude runs before the script, to replace a command with a function.
	prelude string
}

func newTree(t *testing.T) *tree {
	t.Helper()
	if _, err := exec.LookPath("busybox"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the agent's script needs busybox")
	}
	n := &tree{t: t, root: t.TempDir(), state: t.TempDir()}
	n.reset()
	return n
}

// reset makes it a node with no pod.
func (n *tree) reset() {
	n.t.Helper()
	n.remove("")
	n.write("proc/uptime", "100.00 0\n")
	n.write("proc/1/mountinfo", "1 0 0:1 / / rw\n")
	n.write("sys/fs/cgroup/init.scope/cgroup.procs", "")
	n.write("run/utmp", "")
	n.write("proc/1/ns/pid", "")
	n.addProcess(1, "init")
}

func (n *tree) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *tree) remove(path string) { n.must(os.RemoveAll(filepath.Join(n.root, path))) }

func (n *tree) link(target, path string) {
	n.t.Helper()
	path = filepath.Join(n.root, path)
	n.must(os.MkdirAll(filepath.Dir(path), 0o755))
	n.must(os.Symlink(target, path))
}

// load replaces the node with a capture in testdata.
func (n *tree) load(name string) {
	n.t.Helper()
	n.reset()
	capture, err := os.ReadFile("testdata/" + name + ".txt")
	n.must(err)
	for line := range strings.Lines(string(capture)) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		first, rest, _ := strings.Cut(rest, " ")
		switch kind {
		case "process":
			pid, err := strconv.Atoi(first)
			n.must(err)
			n.addProcess(pid, strings.Split(rest, " ")...)
		case "mount":
			n.addMount(first, rest)
		case "dir":
			n.must(os.MkdirAll(filepath.Join(n.root, first), 0o755))
		case "symlink":
			n.link(rest, first)
		default:
			n.write(first, rest)
		}
	}
}

func (n *tree) addMount(root, mountPoint string) {
	n.t.Helper()
	mounts, err := os.ReadFile(filepath.Join(n.root, "proc/1/mountinfo"))
	n.must(err)
	n.write("proc/1/mountinfo", fmt.Sprintf("%s2 1 0:2 %s %s rw\n", mounts, root, mountPoint))
}

func (n *tree) write(path, text string) {
	n.t.Helper()
	path = filepath.Join(n.root, path)
	n.must(os.MkdirAll(filepath.Dir(path), 0o755))
	n.must(os.WriteFile(path, []byte(text), 0o644))
}

// addProcess starts processes in the order of their PIDs.
func (n *tree) addProcess(pid int, args ...string) {
	n.write(fmt.Sprintf("proc/%d/cmdline", pid), strings.Join(args, "\x00")+"\x00")
	n.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (name) S%s %[1]d 0\n", pid, strings.Repeat(" 0", 18)))
	n.write(fmt.Sprintf("proc/%d/comm", pid), filepath.Base(args[0])+"\n")
	if pid != 1 {
		n.link("../../1/ns/pid", fmt.Sprintf("proc/%d/ns/pid", pid))
	}
}

// addSandbox writes containerd's bundle. more is further text of its config.
func (n *tree) addSandbox(id, podUID, more string) {
	const format = `{"annotations":{"io.kubernetes.cri.sandbox-id":%q,"io.kubernetes.cri.sandbox-uid":%q,"more":%q}}`
	config := fmt.Sprintf(format, id, podUID, more)
	n.write(bundleOf(id)+"/config.json", config)
}

func bundleOf(id string) string { return "run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id }

// watch runs one round of the agent's main process, which notes the links.
func (n *tree) watch() {
	n.t.Helper()
	n.prelude = `IDLE=0; `
	_, err := n.agent().call(n.t.Context(), "watch")
	n.prelude = ""
	n.must(err)
}

func (n *tree) agent() *Node {
	return NewNode("node", func(ctx context.Context, command []string) (string, error) {
		command[2] = `kill() { echo "$@" >>"$STATE/signalled"; }; ` + n.prelude + command[2]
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
