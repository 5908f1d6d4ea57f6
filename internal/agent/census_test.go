package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

func census(t *testing.T, agent *Node, phase model.LoadPhase) *model.Census {
	t.Helper()
	c := agent.Census(t.Context(), phase)
	if c.Error != "" {
		t.Fatal(c.Error)
	}
	return c
}

func describe(resources []model.Resource, keep func(model.Resource) bool) string {
	resources = slices.DeleteFunc(slices.Clone(resources), func(r model.Resource) bool { return !keep(r) })
	return model.DescribeCounts(model.CountKinds(resources))
}

func TestCensusOfCapturedNodes(t *testing.T) {
	for _, test := range []struct {
		name, runtime, running, deleted string
		pod                             types.UID
	}{
		{
			name: "go-shim", pod: "0fffb738-a874-406d-ad0f-dc242612d73b",
			running: "1 hypervisor, 1 shim, 2 virtiofsd processes, 2 mounts, 1 network namespace, 3 cgroups, 4 folders",
			deleted: "1 cgroup",
		},
		{
			name: "runtime-rs", pod: "df28d599-2a04-4db3-a800-5bada4aa0330",
			running: "1 hypervisor, 1 shim, 2 virtiofsd processes, 2 mounts, 1 network namespace, 2 cgroups, 4 folders",
		},
		{
			// The sandbox's bundle waits for garbage collection.
			name: "cri-o", pod: "81217a5e-d42a-41fe-8d6c-3c9e1f79677a", runtime: "crio",
			running: "1 conmon process, 6 mounts, 1 network namespace, 2 addresses, 3 cgroups, 2 folders, 1 symlink",
			deleted: "1 folder, 1 symlink",
		},
		{
			// So do the shim and its socket.
			name: "cri-o-go-shim", pod: "4a3b9e6b-1aa7-4eac-8de9-1df0adc1d7ab", runtime: "crio",
			running: "1 hypervisor, 1 shim, 2 virtiofsd processes, 6 mounts, 1 network namespace, 2 addresses, 3 cgroups, 5 folders, 1 socket",
			deleted: "1 shim, 1 cgroup, 1 folder, 1 socket",
		},
		{
			name: "cri-o-runtime-rs", pod: "1b9867b8-cede-4103-94b8-807dbbb4313f", runtime: "crio",
			running: "1 hypervisor, 1 shim, 2 virtiofsd processes, 6 mounts, 1 network namespace, 2 addresses, 2 cgroups, 4 folders, 1 socket",
			deleted: "1 shim, 1 folder, 1 socket",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			isPods := func(r model.Resource) bool { return r.Pod == test.pod }
			n := newTree(t)
			agent := n.agent()
			n.load(test.name + "-running")
			n.watch()
			c := census(t, agent, model.DuringLoad)
			if got := describe(c.Added, isPods); got != test.running || c.Runtime != test.runtime || len(c.Links) != 1 {
				t.Errorf("while it runs: %s; runtime %q, links %v", got, c.Runtime, c.Links)
			}
			if len(c.Orphaned) > 0 {
				t.Errorf("orphans of a live sandbox: %v", c.Orphaned)
			}
			n.load(test.name + "-deleted")
			census(t, agent, model.DuringLoad)
			if got := describe(agent.podResources(), isPods); got != test.deleted {
				t.Errorf("after its deletion: %s", got)
			}
		})
	}
}

func TestFailedSectionIsAnErrorAndNoEmptyNode(t *testing.T) {
	fails := func(command, body string) func(*tree) {
		return func(n *tree) { n.prelude = fmt.Sprintf("%s() { %s; }; ", command, body) }
	}
	for _, test := range []struct {
		name, section string
		damage        func(*tree)
	}{
		{"no uptime", "uptime", func(n *tree) { n.remove("proc/uptime") }},
		{"processes are hidden", "processes", func(n *tree) { n.remove("proc/1/stat") }},
		{"grep is killed", "processes", fails("grep", "return 137")},
		{"grep runs out of memory", "processes", fails("grep", "echo out of memory >&2; return 2")},
		{"no mount table", "mounts", func(n *tree) { n.remove("proc/1/mountinfo") }},
		{"an empty mount table", "mounts", func(n *tree) { n.write("proc/1/mountinfo", "") }},
		{"awk is killed", "namespaces", fails("awk", "return 137")},
		{"no /run", "paths", func(n *tree) { n.remove("run") }},
		{"no cgroup tree", "cgroups", func(n *tree) { n.remove("sys/fs/cgroup/init.scope") }},
		{"find is killed", "cgroups", fails("find", "return 137")},
		{"find is refused", "cgroups", fails("find", "echo find: sys/fs/cgroup/a: Permission denied >&2; return 1")},
		{"no links", "links", func(n *tree) { n.state = t.TempDir() }},
		{"a cgroup vanishes", "", fails("find", "echo find: sys/fs/cgroup/a: No such file or directory >&2; return 1")},
		{"a process exits", "", func(n *tree) { n.link("nowhere", "proc/99/cmdline") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := threeVMs(t)
			n.watch()
			agent := n.agent()
			census(t, agent, model.BeforeLoad)
			test.damage(n)
			c := agent.Census(t.Context(), model.DuringLoad)
			isRight := c.Error == ""
			if test.section != "" {
				isRight = strings.Contains(c.Error, "could not read the "+test.section)
			}
			if !isRight || len(c.Removed) > 0 {
				t.Errorf("error %q, removed %v", c.Error, c.Removed)
			}
		})
	}
}

func TestLinkOutlivesASandboxThatNoCensusMet(t *testing.T) {
	n := newTree(t)
	n.addSandbox(ourSandbox, ourPod, "")
	n.watch()
	n.remove(bundleOf(ourSandbox))
	n.addProcess(21, "qemu-system-x86_64", "-name", "sandbox-"+ourSandbox)
	c := census(t, n.agent(), model.DuringLoad)
	if len(c.Links) != 1 || len(c.Added) != 1 || c.Added[0].Pod != ourPod {
		t.Errorf("%+v", c)
	}
}

func TestOnlyWhatCameAfterTheBaselineIsOrphaned(t *testing.T) {
	n := newTree(t)
	agent := n.agent()
	n.watch()
	n.addProcess(10, "qemu-system-x86_64", "-name", "sandbox-"+oldSandbox)
	census(t, agent, model.BeforeLoad)
	n.addSandbox(oldSandbox, theirPod, "")
	n.addSandbox(theirSandbox, theirPod, "")
	n.addProcess(30, "qemu-system-x86_64", "-name", "sandbox-"+theirSandbox)
	n.watch()
	if c := census(t, agent, model.DuringLoad); len(c.Orphaned) > 0 {
		t.Errorf("while their sandboxes live: %v", c.Orphaned)
	}
	n.remove(bundleOf(oldSandbox))
	n.remove(bundleOf(theirSandbox))
	if c := census(t, agent, model.DuringLoad); len(c.Orphaned) != 1 || c.Orphaned[0].PID != 30 {
		t.Errorf("after them: %v", c.Orphaned)
	}
	if c := census(t, agent, model.DuringLoad); len(c.Orphaned) > 0 {
		t.Errorf("reported again: %v", c.Orphaned)
	}
}

func TestWhatIsNoPodsIsLeftOut(t *testing.T) {
	n := newTree(t)
	n.watch()
	n.addMount("net:[1]", "/run/netns/idle")
	n.addMount("net:[2]", "/run/netns/in-use")
	n.addProcess(10, "containerd-shim-runc-v2", "-namespace", "moby", "-id", theirSandbox)
	n.link("net:[2]", "proc/10/ns/net")
	n.addProcess(11, "containerd-shim-runc-v2", "-namespace", "k8s.io", "-id", oldSandbox)
	n.addProcess(12, "containerd-shim-kata-v2", "-namespace", "default", "-address", "", "-id", ourSandbox)
	want := []model.Resource{
		{Kind: model.Shim, Path: "containerd-shim-kata-v2", PID: 12},
		{Kind: model.Shim, Path: "containerd-shim-runc-v2", PID: 11},
		{Kind: model.NetNS, Path: "/run/netns/idle"},
	}
	if c := census(t, n.agent(), model.DuringLoad); !slices.Equal(c.Added, want) {
		t.Errorf("%v", c.Added)
	}
}

func TestCensusSeesARestartOfTheRuntime(t *testing.T) {
	n := newTree(t)
	n.watch()
	agent := n.agent()
	n.addProcess(100, "/usr/bin/containerd")
	census(t, agent, model.BeforeLoad)
	n.remove("proc/100")
	n.addProcess(9000, "/usr/bin/containerd")
	want := []model.Restart{{Daemon: model.RuntimeDaemon, Program: "containerd", Age: model.Duration(model.Seconds(10))}}
	if c := census(t, agent, model.DuringLoad); !slices.Equal(c.Restarts, want) {
		t.Errorf("%+v", c.Restarts)
	}
}

func TestEvidenceIsRead(t *testing.T) {
	n := threeVMs(t)
	n.addProcess(5, "containerd")
	n.link("/usr/bin/containerd", "proc/5/exe")
	n.write("proc/5/fd/2", "level=error "+ourSandbox+"\nlevel=debug "+ourSandbox+"\nlevel=error "+theirSandbox+"\n")
	n.write("proc/21/smaps_rollup", "Pss:   2048 kB\n")
	n.watch()
	agent := n.agent()
	census(t, agent, model.BeforeLoad)
	if log := agent.log(t.Context(), ourPod); !slices.Equal(log.Lines, []string{"level=error " + ourSandbox}) {
		t.Errorf("log: %+v", log)
	}
	// The second process has exited.
	processes := []model.Resource{{Kind: model.Hypervisor, PID: 21}, {PID: 99, Link: model.Link{Sandbox: oldSandbox}}}
	if cost := agent.cost(t.Context(), processes, 2); cost != (model.Cost{Sandboxes: 1, HypervisorBytes: 2 << 20}) {
		t.Errorf("cost: %+v", cost)
	}
	// The program is not in the node's root, so it is not run.
	if versions := agent.versions(t.Context(), nil); len(versions) > 0 || !agent.askedVersion["containerd"] {
		t.Errorf("versions: %q, asked: %v", versions, agent.askedVersion)
	}
}
