package agent

import (
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

func TestLoad(t *testing.T) {
	n := newTree(t)
	if load, err := n.agent().Load(t.Context()); err == nil {
		t.Errorf("a node with no meminfo has %+v", load)
	}
	n.write("proc/stat", "cpu  1 2 3 400 50 4 5 6 99 0\ncpu0 9 9 9 9 9 9 9 9 9 9\n")
	n.write("proc/meminfo", "MemTotal: 4096 kB\nMemFree: 1 kB\nMemAvailable: 2048 kB\nHugePages_Free: 3\nHugepagesize: 2048 kB\n")
	n.write("proc/pressure/io", "some avg10=0.00 avg60=0.00 avg300=0.00 total=7000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=1000\n")
	n.prelude = `stat() { echo "shm:4096 256 64"; }; `
	want := model.NodeLoad{
		BusyTicks: 21, IdleTicks: 450, HasStalls: true, IOStallMs: 7, Memory: 4 << 20, SharedMemory: 1 << 20,
		Free: room.FreeMemory{Available: 2 << 20, SharedMemory: 256 << 10, HugePages: 6 << 20},
	}
	if got, err := n.agent().Load(t.Context()); err != nil || *got != want {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}
