package model

import (
	"time"

	"podchurn/internal/room"
)

// NodeLoad is a reading of a whole node. Its times count from the node's boot.
type NodeLoad struct {
	BusyTicks int64 `json:"busyTicks"`
	IdleTicks int64 `json:"idleTicks"`
	// These are the times in which some task waited. HasStalls is false on a kernel with no pressure stall information.
	HasStalls     bool  `json:"hasStalls,omitempty"`
	MemoryStallMs int64 `json:"memoryStallMs"`
	IOStallMs     int64 `json:"ioStallMs"`

	Memory       int64           `json:"memoryBytes"`
	SharedMemory int64           `json:"sharedMemoryBytes"`
	Free         room.FreeMemory `json:"free"`
}

// From these shares on, a resource is short. CPU goes by its use, since its stalls include any pod's own CPU limit.
const (
	BusyCPU         = 0.8
	StalledShare    = 0.3
	LowMemory       = 0.05
	LowSharedMemory = 0.1
)

// Saturation says for how many of the Seconds that an agent watched a node each resource was short.
type Saturation struct {
	Seconds      float64 `json:"seconds"`
	CPU          float64 `json:"cpuSeconds"`
	Memory       float64 `json:"memorySeconds"`
	IO           float64 `json:"ioSeconds"`
	SharedMemory float64 `json:"sharedMemorySeconds"`
	// LacksStalls is true if stalls on memory and I/O could not be read.
	LacksStalls bool `json:"lacksStalls,omitempty"`
	// OOMKills counts the sandboxes' processes that the node's kernel killed.
	OOMKills int `json:"oomKills"`
}

// Since judges the time from an earlier reading to this one.
func (l *NodeLoad) Since(earlier *NodeLoad, elapsed time.Duration) Saturation {
	seconds := elapsed.Round(time.Millisecond).Seconds()
	secondsIf := func(isShort bool) float64 {
		if isShort {
			return seconds
		}
		return 0
	}
	isStalled := func(ms int64) bool { return float64(ms)/1000 >= StalledShare*seconds }
	busy := float64(l.BusyTicks - earlier.BusyTicks)
	idle := float64(l.IdleTicks - earlier.IdleTicks)
	hasLowMemory := float64(l.Free.Available) < LowMemory*float64(l.Memory)
	return Saturation{
		Seconds:      seconds,
		LacksStalls:  !l.HasStalls,
		CPU:          secondsIf(busy > BusyCPU*(busy+idle)),
		Memory:       secondsIf(hasLowMemory || isStalled(l.MemoryStallMs-earlier.MemoryStallMs)),
		IO:           secondsIf(isStalled(l.IOStallMs - earlier.IOStallMs)),
		SharedMemory: secondsIf(float64(l.Free.SharedMemory) < LowSharedMemory*float64(l.SharedMemory)),
	}
}

// Plus returns the sum.
func (s Saturation) Plus(more Saturation) Saturation {
	s.Seconds += more.Seconds
	s.CPU += more.CPU
	s.Memory += more.Memory
	s.IO += more.IO
	s.SharedMemory += more.SharedMemory
	s.LacksStalls = s.LacksStalls || more.LacksStalls
	s.OOMKills += more.OOMKills
	return s
}
