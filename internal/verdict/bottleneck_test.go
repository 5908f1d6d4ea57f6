package verdict

import (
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

		got := ShortResource(&result.Summary{NodeAgents: []model.AgentReport{{Node: "idle"}, {Node: "a", Saturation: saturation}}})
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
