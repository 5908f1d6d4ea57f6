package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
)

func describeAll(resources []model.Resource) (texts []string) {
	for _, r := range resources {
		if r.Kind != model.Folder {
			texts = append(texts, fmt.Sprintf("%s of %.4s", r, r.Pod))
		}
	}
	return texts
}

func (n *tree) makeZombie(pid int, comm string) {
	n.addProcess(pid, comm)
	n.write(fmt.Sprintf("proc/%d/cmdline", pid), "")
	n.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (%s) Z%s %[1]d 0\n", pid, comm, strings.Repeat(" 0", 18)))
}

func TestOpenVMMAndNydusdAreFollowed(t *testing.T) {
	n := newTree(t)
	n.addSandbox(ourSandbox, ourPod, "")
	n.addProcess(20, "/opt/kata/bin/openvmm", "--ttrpc", "/run/kata/"+ourSandbox+"/openvmm.sock")
	n.addProcess(21, "nydusd", "virtiofs", "--apisock", "/run/vc/vm/"+ourSandbox+"/nydusd-api.sock")
	// The nydus snapshotter's own daemon is no sandbox's, though its arguments have an id.
	n.addProcess(22, "nydusd", "fuse", "--bootstrap", "/var/lib/nydus/"+oldSandbox)
	n.watch()
	owner := " of " + string(ourPod)[:4]
	want := []string{"hypervisor /opt/kata/bin/openvmm (pid 20)" + owner, "virtiofsd nydusd (pid 21)" + owner}
	if got := describeAll(census(t, n.agent(), model.BeforeLoad).Added); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestZombieIsNotReleased(t *testing.T) {
	n := newTree(t)
	n.addSandbox(ourSandbox, ourPod, "")
	n.addProcess(20, "qemu-system-x86_64", "-name", "sandbox-"+ourSandbox)
	n.watch()
	agent := n.agent()
	census(t, agent, model.BeforeLoad)

	n.remove("proc/20")
	n.makeZombie(20, "qemu-system-x86")
	n.makeZombie(21, "containerd-shim")
	n.makeZombie(22, "sleep")
	n.makeZombie(23, "virtiofsd")
	n.remove("proc/23/ns/pid")
	n.write("proc/23/ns/pid", "a container's")
	c := census(t, agent, model.DuringLoad)
	want := []string{
		"hypervisor qemu-system-x86_64 <defunct> (pid 20) of " + string(ourPod)[:4],
		"shim containerd-shim <defunct> (pid 21) of ",
	}
	if added := describeAll(c.Added); !slices.Equal(added, want) {
		t.Errorf("added %q", added)
	}

	n.remove("proc/20")
	if c := census(t, agent, model.DuringLoad); len(c.Removed) != 1 || c.Removed[0].Pod != ourPod {
		t.Errorf("removed %v", c.Removed)
	}
}

func TestCgroupsAtTheTopOfVersion2AreAllSeen(t *testing.T) {
	n := newTree(t)
	n.write("sys/fs/cgroup/cgroup.controllers", "cpu")
	for _, sandbox := range []string{ourSandbox, theirSandbox} {
		slice := "kubepods-burstable-pod" + strings.ReplaceAll(string(ourPod), "-", "_") + ".slice"
		n.write("sys/fs/cgroup/"+slice+":cri-containerd:"+sandbox+"/cgroup.procs", "")
	}
	n.watch()
	if got := describeAll(census(t, n.agent(), model.BeforeLoad).Added); len(got) != 2 {
		t.Errorf("%q", got)
	}
}

func TestRootMountOfCRIOIsLinkedByItsLayer(t *testing.T) {
	n := newTree(t)
	root := "/var/lib/containers/storage/overlay/" + oldSandbox + "/merged"
	const config = `{"annotations":{"io.kubernetes.cri-o.SandboxID":%q,"io.kubernetes.pod.uid":%q,"io.kubernetes.cri-o.MountPoint":%q}}`
	n.write("run/containers/storage/overlay-containers/"+ourSandbox+"/userdata/config.json", fmt.Sprintf(config, ourSandbox, ourPod, root))
	n.addMount("/", root)
	n.watch()
	want := []string{"mount " + root + " of " + string(ourPod)[:4]}
	if got := describeAll(census(t, n.agent(), model.BeforeLoad).Added); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestFirstBaselineCarriesTheSettledCanary(t *testing.T) {
	n := newTree(t)
	n.addSandbox(ourSandbox, ourPod, "")
	n.addProcess(20, "qemu-system-x86_64", "-name", "sandbox-"+ourSandbox)
	n.write("proc/20/smaps_rollup", "Pss: 1024 kB\n")
	n.write("run/kata/"+ourSandbox+"/state.json", `{"hypervisor": {"hypervisor_type": "qemu"}}`)
	n.watch()
	synctest.Test(t, func(t *testing.T) {
		agent := n.agent()
		began := time.Now()
		n.must(Settle(t.Context()))
		kinds, err := agent.InspectCanary(t.Context(), ourPod)
		if err != nil || !slices.Equal(kinds, []model.ResourceKind{model.Hypervisor}) || time.Since(began) != settleTime {
			t.Fatalf("%v, %v, after %s", kinds, err, time.Since(began))
		}
		for _, want := range []model.Cost{{Sandboxes: 1, HypervisorBytes: 1 << 20}, {}} {
			got := Fleet{"node": agent}.NewPoller(t.Context(), true).nodes["node"].baseline.Census
			if got.Cost != want || (got.KataSettings != nil) != (want.Sandboxes > 0) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestDanglingSymlinkOfConmonIsResidue(t *testing.T) {
	n := newTree(t)
	container := oldSandbox
	bundle := "run/containers/storage/overlay-containers/" + container + "/userdata"
	const config = `{"annotations":{"io.kubernetes.cri-o.SandboxID":%q,"io.kubernetes.pod.uid":%q}}`
	n.write(bundle+"/config.json", fmt.Sprintf(config, ourSandbox, ourPod))
	n.link("../../"+bundle, "run/crio/"+container)
	n.write("run/crio/version", "")
	n.watch()
	n.remove(bundle)
	want := []string{"symlink /run/crio/" + container + " of " + string(ourPod)[:4]}
	if got := describeAll(census(t, n.agent(), model.DuringLoad).Added); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}
