package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// onEachKata runs a test on each class of the real Kata that CLUSTER_KATA names. Its flags allow no host kernel.
func onEachKata(t *testing.T, test func(t *testing.T, flags string)) {
	t.Helper()
	if os.Getenv("CLUSTER_KATA") == "" {
		t.Skip("make e2e-kata runs this")
	}
	needLocalCluster(t)
	classes, err := exec.Command(clusterScript(), "kata-classes").Output()
	if err != nil {
		t.Fatal(err)
	}
	for class := range strings.FieldsSeq(string(classes)) {
		t.Run(class, func(t *testing.T) { test(t, " --allow-host-kernel=false --max-in-flight 2 --runtime-class "+class) })
	}
}

// Kata before 3.32 reports exit code 9, and may leave residue. Nothing else may show.
func TestKataChurnHasNoFalseViolation(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		s := newRun(t).start("check --scenario churn --node-agent --allow raw-signal-exit" + flags).exits(0).leftNothing().summary()
		if agent := s.NodeAgents[0]; s.Sandbox != model.InVM || agent.NotChecked != "" || agent.Pods != s.Pods.Ran {
			t.Errorf("the sandbox is %s; of %d pods: %+v", s.Sandbox, s.Pods.Ran, agent)
		}
	})
}

func TestKataGateStaysGreenUntilSomethingIsNew(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		flags += " --allow raw-signal-exit --scenario port-forward,exec-no-stdin"
		red := newRun(t).start("check" + flags).exits(1)
		if got := red.summary().ScenariosThat(result.Unsupported); !slices.Equal(got, []string{"port-forward"}) {
			t.Errorf("unsupported: %v", got)
		}
		flags += " --known " + filepath.Join(red.out, result.KnownFile)
		newRun(t).start("check" + flags).exits(0)

		const wrong = `{name: wrong, pod: {containers: [{name: main, command: [sleep, "600"]}]},
 expect: {containers: {main: {exit: never}}, actions: [{container: main, exec: [echo, a], want: b}]}, version: 2}`
		more := newRun(t).start("check --scenario wrong"+flags+" --scenario-file", writeFile(t, wrong)).exits(1)
		if got := more.summary().ScenariosThat(result.Fail); !slices.Equal(got, []string{"wrong"}) {
			t.Errorf("failed: %v", got)
		}
	})
}

func TestKataDeathIsReported(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		// A killed VM may leak, which is Kata's to fix.
		flags += " --node-agent --chaos kill-vm=100% --allow node-leak --allow raw-signal-exit"
		s := newRun(t).start("--qps 0.05 --count 3 --min-rate 0 --scenario kill" + flags).exits(0).summary()
		if deaths := s.Coverage.Total("death-unreported"); s.Chaos.Injected == 0 || deaths.Clean == 0 {
			t.Errorf("%d kills, and %+v", s.Chaos.Injected, deaths)
		}
	})
}

// The Go shim does not notice, so that is allowed. Whatever happens, no VM may stay frozen.
func TestKataFrozenVMIsLetGo(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		flags += " --node-agent --chaos freeze-vm=100%@running --delete-timeout 1m --allow freeze-unnoticed --allow stuck-terminating"
		s := newRun(t).start("--qps 0.05 --count 1 --min-rate 0 --scenario kill --allow node-leak" + flags).exits(0).summary()
		if stopped := onNode(t, `ps -eo stat,args | awk '/^T/'`); stopped != "" || s.Coverage.Total("freeze-unnoticed").Checked() != 1 {
			t.Errorf("%+v; still stopped: %s", s.Chaos, stopped)
		}
	})
}

func TestKataSurvivesWearAndItsAgent(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		flags += " --background 1 --wear exec=1/3s,restart=1/10s,logs=1/3s --node-agent --allow raw-signal-exit"
		wantWorn(t, newRun(t).start("--qps 0.02 --duration 2m --min-rate 0 --scenario kill"+flags).exits(0).summary())
	})
}

// Stock runtime-rs gives its guest too little, so a pod may be killed. Both shares are measured all the same.
func TestKataOverheadIsMeasured(t *testing.T) {
	onEachKata(t, func(t *testing.T, flags string) {
		p := newRun(t).start("size --overhead --node-agent --shape 500mx512Mi"+flags).exits(0, 1)
		overhead := p.answer().NodeTypes[0].Overhead
		s := overhead.Shapes[0]
		if s.VMMemory <= s.Shape.Memory || s.GuestMemory <= 0 || s.HostMemory <= 0 || overhead.Hypervisor != "qemu" {
			t.Fatalf("%+v", overhead)
		}
		if hasRoom := s.VMMemory-s.GuestMemory >= s.Shape.Memory; hasRoom != (s.Outcome == result.Lived) {
			t.Errorf("%+v", s)
		}
		if advice := overhead.Advice; advice.Guest.Memory < s.GuestMemory || advice.PodFixed.Memory < advice.Guest.Memory+s.HostMemory {
			t.Errorf("%+v does not cover %+v", advice, s)
		}
		wantNoLeftovers(t, p.id)
	})
}
