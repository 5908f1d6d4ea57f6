package verdict

import (
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

func TestShortResource(t *testing.T) {
	const gib = 1 << 30
	for _, test := range []struct {
		name, want string
		// change is what happens in the last of the 10 s intervals.
		change    func(*model.NodeLoad)
		intervals int
	}{
		{name: "an idle node", intervals: 1, change: func(*model.NodeLoad) {}},
		{name: "busy CPUs", want: "cpu", intervals: 3, change: func(l *model.NodeLoad) { l.BusyTicks = 9000 }},
		{name: "briefly busy CPUs", intervals: 4, change: func(l *model.NodeLoad) { l.BusyTicks = 9000 }},
		{name: "a slow disk", want: "io", intervals: 1, change: func(l *model.NodeLoad) { l.IOStallMs = 4000 }},
		{name: "little memory", want: "memory", intervals: 1, change: func(l *model.NodeLoad) { l.Free.Available = gib }},
		{name: "reclaim", want: "memory", intervals: 1, change: func(l *model.NodeLoad) {
			l.MemoryStallMs = 4000
			l.IOStallMs = 4000
			l.BusyTicks = 9000
		}},
		{name: "a briefly full /dev/shm", want: "/dev/shm", intervals: 50, change: func(l *model.NodeLoad) { l.Free.SharedMemory = gib }},
	} {
		before := model.NodeLoad{Memory: 64 * gib, SharedMemory: 32 * gib, Free: room.FreeMemory{Available: 30 * gib, SharedMemory: 20 * gib}}
		after := before
		after.BusyTicks = 1000
		after.IdleTicks = 1000
		var saturation model.Saturation
		for range test.intervals - 1 {
			saturation = saturation.Plus(after.Since(&before, 10*time.Second))
		}
		test.change(&after)
		saturation = saturation.Plus(after.Since(&before, 10*time.Second))

		s := &result.Summary{NodeAgents: []model.AgentReport{{Node: "idle"}, {Node: "a", Saturation: saturation}}}
		s.Environment.VM.Backing = room.SharedMemory
		s.Pods.Anomalous = 1
		got := ShortResource(s)
		if (got == nil) != (test.want == "") || got != nil && got.Name != test.want {
			t.Errorf("%s: got %+v, want %q", test.name, got, test.want)
		}
	}
}

func TestHostOOMComesFirst(t *testing.T) {
	saturation := model.Saturation{Seconds: 10, CPU: 10, Memory: 10, OOMKills: 2}
	got := Bottleneck(&result.Summary{NodeAgents: []model.AgentReport{{Node: "a", Saturation: saturation}}})
	if want := "; what gave out is host-oom: on a, the kernel killed 2 of the sandboxes' processes for memory"; got.Clause() != want {
		t.Errorf("got %q", got.Clause())
	}
}

func TestFullSharedMemoryIsNamedOnlyIfItsVMsFailed(t *testing.T) {
	for _, test := range []struct {
		backing room.Bound
		failed  int
		want    string
	}{{backing: room.SharedMemory, failed: 1, want: "/dev/shm"}, {backing: room.SharedMemory, want: "cpu"}, {failed: 1, want: "cpu"}} {
		s := &result.Summary{NodeAgents: []model.AgentReport{{Saturation: model.Saturation{Seconds: 10, CPU: 10, SharedMemory: 10}}}}
		s.Environment.VM.Backing = test.backing
		s.Pods.Anomalous = test.failed
		if got := Bottleneck(s); got.Name != test.want {
			t.Errorf("%+v: got %s", test, got.Name)
		}
	}
}

func TestSlowStopsAreNamed(t *testing.T) {
	s := &result.Summary{NodeAgents: []model.AgentReport{{Saturation: model.Saturation{Seconds: 10, LacksStalls: true}}}}
	s.Waits = model.Waits{Node: 100, NodeStops: 40}
	if got := Bottleneck(s); got != nil {
		t.Errorf("got %+v", got)
	}
	s.Waits.NodeStops = 60
	if got := Bottleneck(s).Clause(); !strings.Contains(got, "StopPodSandbox") || !strings.Contains(got, "no pressure stall information") {
		t.Errorf("got %q", got)
	}
}
