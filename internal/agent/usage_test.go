package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

func (n *tree) setUsage(pid, descriptors, threads int) {
	for fd := range descriptors {
		n.write(fmt.Sprintf("proc/%d/fd/%d", pid, fd), "")
	}
	n.write(fmt.Sprintf("proc/%d/status", pid), fmt.Sprintf("VmData:\t 900 kB\nRssAnon:\t 10 kB\nVmSwap:\t 2 kB\nThreads:\t%d\n", threads))
	n.write(fmt.Sprintf("proc/%d/limits", pid), "Max open files            1024                 4096                 files\n")
}

func TestUsageOfTheDaemonsAndOfLongLivedSandboxes(t *testing.T) {
	n := newTree(t)
	n.addSandbox(ourSandbox, ourPod, "")
	n.addSandbox(theirSandbox, theirPod, "")
	n.addProcess(5, "kubelet")
	n.addProcess(20, "containerd-shim-kata-v2", "-id", ourSandbox)
	n.addProcess(21, "qemu-system-x86_64", "-name", "sandbox-"+ourSandbox)
	n.addProcess(22, "virtiofsd", "--shared-dir="+ourSandbox)
	n.addProcess(23, "virtiofsd", "--shared-dir="+ourSandbox)
	n.addProcess(30, "qemu-system-x86_64", "-name", "sandbox-"+theirSandbox)
	n.addMount("/", "/run/kata-containers/shared/sandboxes/"+ourSandbox+"/shared")
	for _, pid := range []int{5, 20, 21, 22, 23, 30} {
		n.setUsage(pid, pid, 100+pid)
	}
	n.watch()
	agent := n.agent()
	agent.Census(t.Context(), model.DuringLoad)
	sampled := func() (lines []string) {
		sample, _, err := agent.usage(t.Context(), func(pod types.UID) bool { return pod == ourPod })
		n.must(err)
		for _, usage := range sample.Usages {
			lines = append(lines, fmt.Sprint(usage.Component, " ", usage.Values, " ", usage.Limits[model.Descriptors]))
		}
		return lines
	}
	want := []string{
		"kubelet map[descriptors:5 memory:12288 threads:105] 1024",
		"shim map[descriptors:20 memory:12288 mounts:1 threads:120] 1024",
		"hypervisor map[descriptors:21 memory:921600 threads:121] 1024",
		"virtiofsd map[descriptors:45 memory:24576 threads:245] 1024",
	}
	if diff := cmp.Diff(want, sampled()); diff != "" {
		t.Error(diff)
	}
	n.write("proc/23/stat", "23 (name) S"+strings.Repeat(" 0", 18)+" 99 0\n")
	if diff := cmp.Diff(want[:3], sampled()); diff != "" {
		t.Errorf("after a PID was reused:\n%s", diff)
	}
}

func TestGuestFiguresOrWhyThereAreNone(t *testing.T) {
	for lines, want := range map[string]string{
		"kata_agent_proc_status{item=\"rssanon\"} 2\nkata_agent_threads 7": "map[memory:2048 threads:7]",
		"kata_agent_threads 7": "no figures of kata-agent",
		"failed 127":           "no curl",
		"failed 7":             "curl exited with 7",
	} {
		var sample model.UsageSample
		addGuests(&sample, strings.Split("socket s\n"+lines, "\n"), map[string]types.UID{"s": ourPod})
		if got := fmt.Sprint(sample); !strings.Contains(got, want) || (len(sample.Usages) == 1) != (sample.GuestError == "") {
			t.Errorf("%q: %s", lines, got)
		}
	}
}

// A request for its metrics makes runtime-rs 4.1.0 panic.
func TestOnlyTheGoShimIsAskedForItsMetrics(t *testing.T) {
	if sockets := runtimes.MetricsSockets("ID"); !slices.Equal(sockets, []string{"run/vc/sbs/ID/shim-monitor.sock"}) {
		t.Error(sockets)
	}
}
