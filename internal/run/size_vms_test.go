package run

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

// defaultVM is stock Kata's. A simulated node has 220 GiB.
var defaultVM = room.VM{Memory: 2 << 30, CPUs: 1, Backing: room.SharedMemory}

func TestChurnKeepsItsVMsWithinTheNode(t *testing.T) {
	for _, test := range []struct {
		name        string
		vm          room.VM
		asked, want int
		note        string
	}{
		{name: "no VM", want: 88},
		{name: "by default", vm: defaultVM, want: 44, note: "at most 44 pods are in flight"},
		{name: "below what fits", vm: defaultVM, asked: 50, want: 50},
		{name: "above what fits", vm: defaultVM, asked: 100, want: 100, note: "can get VMs killed"},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			config := testConfig(t, 1, 30*time.Second)
			config.Load.MaxInFlight = test.asked
			s := runChurn(t, neverStops, sim.New(sim.Config{VM: test.vm}), config)
			notes := strings.Join(s.Notes, "\n")
			if s.Settings.MaxInFlight != test.want || !strings.Contains(notes, test.note) || strings.Contains(notes, "VM has") != (test.note != "") {
				t.Errorf("%d pods in flight, with the notes %q", s.Settings.MaxInFlight, s.Notes)
			}
		})
	}
}

func TestChurnThatItsVMsHoldBackSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 4, 2*time.Minute)
		config.Load.DeleteAfter = &scenario.Range{Min: 20 * time.Second, Max: 20 * time.Second}
		wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{VM: defaultVM}), config), result.Inconclusive, "memory for VMs was the limit")
	})
}

func TestBackgroundVMsThatDoNotFitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := shapedConfig(t, model.Shape{QPS: 1, Background: 70}, time.Minute)
		if _, err := Churn(neverStops, sim.New(sim.Config{VM: defaultVM}), config); err == nil || !strings.Contains(err.Error(), "holds only 55") {
			t.Errorf("got %v", err)
		}
	})
}

func TestSizeAnswersWithThePodsWhoseVMsFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizing := usualSizing
		sizing.MaxQPS = 2
		sizing.Density = true
		sizing.Target = result.Demand{TargetQPS: 2, JobSeconds: 300}
		a := runSize(t, neverStops, sim.New(sim.Config{VM: defaultVM}), sizeConfig(t), sizing)
		node := a.NodeTypes[0]
		if r := node.Room; *a.PodsPerNode != 55 || r.Scheduled != 110 || r.BoundBy != room.SharedMemory || r.MaxPods != 55 {
			t.Errorf("%+v", r)
		}
		if s := node.Sizing; s.PodsPerNode != 55 || s.BareNodes != 11 || s.BoundBy != room.SharedMemory {
			t.Errorf("%+v", s)
		}
		if d := node.Density; !d.Full || d.PodsPerNode != 55 {
			t.Errorf("%+v", d)
		}
		const want = "a node holds 55 pods whose guests use their 2,048 MiB, bound by /dev/shm if that has its default size " +
			"(--node-agent reads it). The scheduler would place 110: set the kubelet's maxPods to 55, or for 103 pods set the size " +
			"of /dev/shm to 210944Mi and set the RuntimeClass's podFixed memory to 2166Mi for such pods with no memory limit, or give the pods smaller VMs"
		if reasons := report.OfSize(a, nil).Reasons; !slices.Contains(reasons, want) {
			t.Errorf("%q", reasons)
		}
	})
}

func TestSizeSaysWhichClassHoldsMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, sizing := sizeConfig(t), usualSizing
		config.Plan.Versus = []string{"small"}
		sizing.MaxQPS = 1
		a := runSize(t, neverStops, sim.New(sim.Config{VM: defaultVM}), config, sizing)
		other := a.Versus[0]
		if *a.PodsPerNode != 55 || *other.PodsPerNode != 110 || *other.MaxSustainedQPS != 1 || a.Verdict != result.Pass {
			t.Errorf("%s: %d pods against %d", a.Verdict, *a.PodsPerNode, *other.PodsPerNode)
		}
		if reasons := strings.Join(report.OfSize(a, nil).Reasons, "\n"); !strings.Contains(reasons, "small holds more pods per node than") {
			t.Error(reasons)
		}
	})
}

func TestSizeNamesTheCallThatGrew(t *testing.T) {
	for want, events := range map[string]bool{"RunPodSandbox": true, "a call from RunPodSandbox to StartContainer": false} {
		inVirtualTime(t, want, func(t *testing.T) {
			a := runSize(t, neverStops, sim.New(sim.Config{Pace: 700 * time.Millisecond, Events: events}), sizeConfig(t), usualSizing)
			if a.GaveOut == nil || a.GaveOut.Name != want {
				t.Errorf("%+v", a.GaveOut)
			}
		})
	}
}

func TestChurnThatMissedItsRateNamesTheCallThatGrew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := sim.New(sim.Config{Pace: 500 * time.Millisecond, Events: true})
		config := testConfig(t, 20, time.Minute)
		config.Plan.StartTimeout = 5 * time.Minute
		config.DeleteTimeout = 5 * time.Minute
		wantVerdict(t, runChurn(t, neverStops, nodes, config), result.Inconclusive, "what gave out is RunPodSandbox")
	})
}
