package e2e

import (
	"context"
	"math"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

const (
	allWear = " --wear exec=2/s,restart=1/10s,logs=1/s"
	qemu    = "/opt/kata/bin/qemu-system-x86_64"
)

// wantWorn lets each planned restart cut off one exec, whose answer then looks wrong.
func wantWorn(t *testing.T, s *result.Summary) {
	t.Helper()
	var restarts int64
	for _, daemon := range s.Restarts {
		restarts += daemon.Recovery.Count
	}
	for _, action := range model.WearActions {
		var cutOff int64
		if action == model.WearExec {
			cutOff = restarts
		}
		if w := s.Wear[action]; w.Right == 0 || int64(w.Wrong) > cutOff {
			t.Errorf("%s: %+v", action, w)
		}
	}
}

func TestWearOfAHealthyRuntimePasses(t *testing.T) {
	t.Parallel()
	p := newRun(t).start("--qps 0.3 --duration 30s --scenario kill --min-rate 0 --background 1 --background-load io --limits cpu=100m" + allWear)
	wantWorn(t, p.exits(0).tripped().leftNothing().summary())
}

func TestExecThatLosesItsOutputFailsTheWear(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{WrapExec: `"$@" >/dev/null`})
	p.start("--qps 0.3 --duration 15s --scenario kill --background 1 --wear exec=1/s").exits(1).tripped("wear-failed").leftNothing()
}

// restartEach runs beside a bystander. It cannot be parallel, since a restart affects every pod.
func restartEach(t *testing.T, duration string, atLeast int64) {
	t.Helper()
	needLocalCluster(t)
	namespace := newNamespace(t)
	defer withBystander(t, namespace)()
	const flags = "--qps 0.7 --min-rate 0 --node local-node --node-agent --restart-every runtime=15s,kubelet=15s --background 1"
	p := newRun(t).start(flags + allWear + " --allow node-leak --duration " + duration)
	r := p.exits(0).leftNothing().says(namespace + "/bystander").result()
	s := &r.Summary
	// containerd 1.6 leaks the shim of a sandbox whose start its death cut off. The kill fails unless that is really there.
	for _, f := range r.Findings {
		for _, left := range f.Left {
			if left.Kind == model.Shim {
				onNode(t, `grep -q "$2" "/proc/$1/cmdline"; kill -KILL "$1"`, strconv.Itoa(left.PID), left.Sandbox)
			}
		}
	}
	for _, daemon := range model.Daemons {
		if restarts := s.Restarts[daemon]; restarts.Recovery.Count < atLeast || restarts.NotRecovered > 0 {
			t.Errorf("%s: %+v", daemon, restarts)
		}
	}
	wantWorn(t, s)
}

func TestPlannedRestartsPass(t *testing.T) {
	skipIfShort(t)
	restartEach(t, "1m", 2)
}

func TestLongPlannedRestartsPass(t *testing.T) {
	needLong(t)
	restartEach(t, "9m", 20)
}

func TestRestartThatNobodyAskedForFailsTheRun(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	p := newRun(t).start("--qps 0.3 --duration 30s --window 1s --scenario kill --node-agent")
	p.awaitPods(2)
	mustRun(t, "", clusterScript(), "bounce", "kubelet", "1")
	p.exits(1).tripped("daemon-crashed").leftNothing()
}

func TestNothingStaysFrozenAfterPodchurnIsKilled(t *testing.T) {
	skipIfShort(t)
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{StandIns: map[string]fault.Growth{qemu: {}}})
	p.start("--qps 0.2 --count 1 --scenario kill --node-agent --chaos freeze-vm=100%@running --outage-limit 1s")
	hypervisorIs := func(state string) func(context.Context) bool {
		return func(context.Context) bool {
			return strings.HasPrefix(onNode(t, `ps -eo stat,args | awk -v qemu="$1" '$2 == qemu'`, qemu), state)
		}
	}
	await(t, "the VM is frozen", hypervisorIs("T"))
	p.signal(syscall.SIGKILL)
	await(t, "the VM runs again", hypervisorIs("S"))
	tool(t, "cleanup --run-id "+p.exits(-1).id).exits(0)
	wantNoLeftovers(t, p.id)
}

func TestLongPlantedGrowthIsFoundOnItsProcess(t *testing.T) {
	needLong(t)
	const hour = 3600
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{StandIns: map[string]fault.Growth{
		qemu:                          {Threads: 1},
		"/opt/kata/libexec/virtiofsd": {Descriptors: 1, MemoryKiB: 512},
	}})
	want := map[string]float64{"hypervisor threads": hour, "virtiofsd descriptors": hour, "virtiofsd memory": 512 << 10 * hour}
	p.start("--qps 0.1 --duration 9m --scenario succeed --node-agent --background 1 --wear exec=1/s")
	for _, g := range p.exits(1).tripped("resource-growth").leftNothing().summary().Growth {
		name := string(g.Component) + " " + string(g.Gauge)
		if g.Grew > 0 {
			t.Logf("%s: %.0f an hour, of %.0f planted", name, g.PerHour, want[name])
		}
		if (g.Grew > 0) != (want[name] > 0) || math.Abs(g.PerHour-want[name]) > want[name]/10 && g.Grew > 0 {
			t.Errorf("%s: %+v", name, g)
		}
		delete(want, name)
	}
	if len(want) > 0 {
		t.Errorf("these were not tested: %v", want)
	}
}

func TestLongCostOfTheAgentOnAFullNode(t *testing.T) {
	needLong(t)
	const measured = 4 * time.Minute
	p := newRun(t).start("--qps 0.2 --duration 6m --window 1s --min-rate 0 --node-agent --chaos kill-shim=2% --background 96" + allWear)
	// The fill outlasts one wait.
	for _, pods := range []int{30, 60, 100} {
		p.awaitPods(pods)
	}
	agent := kubectl(t, "get pods -o jsonpath={.items[0].metadata.name} -l "+model.AgentLabel+" -n "+p.namespace())
	before := cpuTimeOf(t, p.namespace(), agent)
	time.Sleep(measured)
	share := (cpuTimeOf(t, p.namespace(), agent) - before).Seconds() / measured.Seconds()
	s := p.exits(0).leftNothing().summary()
	t.Logf("the agent took %.2f%% of a core, and %d censuses in all", 100*share, s.NodeAgents[0].Censuses)
	if share > 0.02 {
		t.Fail()
	}
}

// cpuTimeOf is what the cgroup of the pod's container has used.
func cpuTimeOf(t *testing.T, namespace, pod string) time.Duration {
	t.Helper()
	id := kubectl(t, "get pod -o jsonpath={.status.containerStatuses[0].containerID} -n "+namespace, pod)
	id = strings.TrimPrefix(id, "containerd://")
	const script = `if v1=$(find /sys/fs/cgroup -path "*/$1/cpuacct.usage" | grep .); then echo "$(cat "$v1")ns"
		else awk '/^usage_usec/ { print $2 "us" }' "$(find /sys/fs/cgroup -path "*/$1/cpu.stat")"; fi`
	used, err := time.ParseDuration(onNode(t, script, id))
	if err != nil {
		t.Fatal(err)
	}
	return used
}
