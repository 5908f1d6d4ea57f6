package agent

import (
	"fmt"
	"strings"
	"testing"

	"podchurn/internal/model"
)

func oomLine(pid int, comm, cgroup string) string {
	const format = "[ 99.%d] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/kubepods," +
		"task_memcg=%s,task=%s,pid=%[1]d,uid=0\n"
	return fmt.Sprintf(format, pid, cgroup, comm)
}

func TestOOMKillsOfSandboxProcessesAreNamedOnce(t *testing.T) {
	n := threeVMs(t)
	n.watch()
	n.prelude = `dmesg() { cat dmesg; }; `
	agent := n.agent()
	log := ""
	afterKills := func(lines ...string) []model.Resource {
		log += strings.Join(lines, "")
		n.write("dmesg", log)
		n.write("proc/vmstat", fmt.Sprintln("oom_kill", strings.Count(log, "\n")))
		return agent.Census(t.Context(), model.DuringLoad).OOMKills
	}
	ofPod := "/kubepods/burstable/pod" + ourPod
	if killed := afterKills(oomLine(9, "qemu-system-x86", ofPod)); len(killed) > 0 {
		t.Errorf("from before the run: %v", killed)
	}
	killed := afterKills(
		oomLine(21, "qemu-system-x86", ofPod+"/kata_"+ourSandbox),
		oomLine(20, "containerd-shim", "/system.slice/containerd.service"),
		oomLine(40, "dd", ofPod),
		// A container runs a hypervisor of its own.
		oomLine(41, "qemu-system-x86", ofPod+"/"+strings.Repeat("d", 64)),
	)
	got := ""
	for _, victim := range killed {
		got += fmt.Sprintln(victim.Kind, victim.PID, victim.Pod)
	}
	if want := "hypervisor 21 " + ourPod + "\nshim 20 " + ourPod + "\n"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
	if killed := afterKills(oomLine(42, "dd", ofPod)); len(killed) > 0 {
		t.Errorf("again: %v", killed)
	}
}
