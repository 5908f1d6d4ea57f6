package agent

import (
	"fmt"
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

const shimPID, qemuPID = 20, 21

// setFootprint gives a process 1 MiB of page tables, and 3 s of CPU time.
func (n *tree) setFootprint(pid, anonymousMiB int, cgroups, smaps string) {
	n.write(fmt.Sprintf("proc/%d/status", pid), fmt.Sprintf("RssAnon:\t%d kB\nRssFile:\t9999 kB\nVmPTE:\t1024 kB\n", anonymousMiB<<10))
	n.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (a b) S%s 200 100%s %[1]d 0\n", pid, strings.Repeat(" 0", 10), strings.Repeat(" 0", 6)))
	n.write(fmt.Sprintf("proc/%d/cgroup", pid), cgroups+"\n")
	n.write(fmt.Sprintf("proc/%d/smaps", pid), smaps)
}

func mapping(permissions, file string, sizeMiB, anonymousMiB, pageKiB int) string {
	const format = "7f00-7f01 %s 00000000 00:00 0 %s\nSize: %d kB\nKernelPageSize: %d kB\nAnonymous: %d kB\nVmFlags: rd wr\n"
	return fmt.Sprintf(format, permissions, file, sizeMiB<<10, pageKiB, anonymousMiB<<10)
}

// Each cgroup has 100 MiB of page cache.
func (n *tree) setCgroupV1(name string, usageMiB, shmemMiB int) {
	n.write("sys/fs/cgroup/memory/"+name+"/memory.usage_in_bytes", fmt.Sprintln(usageMiB<<20))
	const format = "shmem 1\nactive_file 1\ntotal_shmem %d\ntotal_active_file %d\ntotal_inactive_file %d\n"
	n.write("sys/fs/cgroup/memory/"+name+"/memory.stat", fmt.Sprintf(format, shmemMiB<<20, 60<<20, 40<<20))
}

func (n *tree) setCgroupV2(name string, usageMiB, shmemMiB int) {
	n.write("sys/fs/cgroup/"+name+"/memory.current", fmt.Sprintln(usageMiB<<20))
	const format = "file 7\nshmem %d\nshmem_thp 7\nactive_file %d\ninactive_file %d\n"
	n.write("sys/fs/cgroup/"+name+"/memory.stat", fmt.Sprintf(format, shmemMiB<<20, 60<<20, 40<<20))
}

func TestFootprintLeavesOutTheGuestAndThePageCache(t *testing.T) {
	inPod := "kubepods/pod" + ourPod + "/kata_" + ourSandbox
	inSharedMemory := mapping("rw-s", "/dev/shm/qemu_back_mem.dimm1.x (deleted)", 512, 0, 4)
	codeCache := mapping("rwxp", "", 1024, 30, 4)
	for _, test := range []struct {
		name    string
		prepare func(*tree)
		wantMiB int64
		backing room.Bound
	}{
		{name: "v1, in the pod's cgroup", wantMiB: 150, backing: room.SharedMemory, prepare: func(n *tree) {
			n.setFootprint(shimPID, 20, "4:memory:/"+inPod+"\n0::/", "")
			n.setFootprint(qemuPID, 90, "4:memory:/"+inPod+"\n0::/", inSharedMemory+codeCache)
			n.setCgroupV1(inPod, 650, 400)
		}},
		{name: "v1, in kata_overhead too", wantMiB: 170, backing: room.SharedMemory, prepare: func(n *tree) {
			n.setFootprint(shimPID, 20, "4:memory:/kata_overhead/"+ourSandbox, "")
			n.setFootprint(qemuPID, 90, "4:memory:/"+inPod, inSharedMemory)
			n.setCgroupV1("kata_overhead/"+ourSandbox, 120, 0)
			n.setCgroupV1(inPod, 650, 400)
		}},
		{name: "v2, in threaded cgroups, with anonymous guest memory", wantMiB: 150, prepare: func(n *tree) {
			n.setFootprint(shimPID, 20, "0::/"+inPod+"/overhead", "")
			n.setFootprint(qemuPID, 490, "0::/"+inPod+"/sandbox", mapping("rw-p", "", 512, 400, 4)+codeCache)
			n.setCgroupV2(inPod, 650, 0)
		}},
		{name: "v2, with the shim in containerd's cgroup", wantMiB: 171, backing: room.SharedMemory, prepare: func(n *tree) {
			n.setFootprint(shimPID, 20, "0::/system.slice/containerd.service", "")
			n.setFootprint(qemuPID, 90, "0::/"+inPod, inSharedMemory)
			n.setCgroupV2("system.slice/containerd.service", 9000, 0)
			n.setCgroupV2(inPod, 650, 400)
		}},
		{name: "no memory controller, and huge pages", wantMiB: 112, backing: room.HugePages, prepare: func(n *tree) {
			n.setFootprint(shimPID, 20, "0::/"+inPod, "")
			n.setFootprint(qemuPID, 90, "0::/"+inPod, mapping("rw-s", "/dev/hugepages/qemu", 512, 0, 2048))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := threeVMs(t)
			test.prepare(n)
			got, err := n.agent().Footprint(t.Context(), ourPod)
			want := model.Footprint{HostMemory: test.wantMiB << 20, Backing: test.backing, CPUSeconds: 6, Uptime: 100}
			if err != nil || got != want {
				t.Errorf("got %+v (%v), want %+v", got, err, want)
			}
		})
	}
}

func TestFootprintOfASandboxThatCannotBeReadIsAnError(t *testing.T) {
	n := threeVMs(t)
	if got, err := n.agent().Footprint(t.Context(), ourPod); err == nil {
		t.Errorf("with no status file: %+v", got)
	}
	if got, err := newTree(t).agent().Footprint(t.Context(), ourPod); err == nil {
		t.Errorf("with no process: %+v", got)
	}
}
