package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"podchurn/internal/model"
)

// Load reads the node's counters of CPU time and of stalls, and its free memory.
func (n *Node) Load(ctx context.Context) (*model.NodeLoad, error) {
	out, err := n.call(ctx, "load")
	if err != nil {
		return nil, err
	}
	if load := parseLoad(out["load"]); load != nil {
		return load, nil
	}
	return nil, errors.New("the agent could not read the node's memory")
}

// parseLoad returns nil if the lines lack the node's memory.
func parseLoad(lines []string) *model.NodeLoad {
	var load model.NodeLoad
	var freeHugePages, hugePageSize int64
	for _, line := range lines {
		file, text, _ := strings.Cut(line, ":")
		key, value, _ := strings.Cut(text, ":")
		_, stalledMicroseconds, _ := strings.Cut(text, "total=")
		switch {
		case file == "proc/stat":
			load.BusyTicks, load.IdleTicks = parseCPUTimes(text)
		case file == "proc/pressure/memory":
			load.MemoryStallMs = firstNumber(stalledMicroseconds) / 1000
		case file == "proc/pressure/io":
			load.HasStalls = true
			load.IOStallMs = firstNumber(stalledMicroseconds) / 1000
		case file == "shm":
			var blockSize, blocks, free int64
			_, _ = fmt.Sscan(text, &blockSize, &blocks, &free) // The script wrote it.
			load.SharedMemory = blockSize * blocks
			load.Free.SharedMemory = blockSize * free
		case key == "MemTotal":
			load.Memory = firstNumber(value) << 10
		case key == "MemAvailable":
			load.Free.Available = firstNumber(value) << 10
		case key == "HugePages_Free":
			freeHugePages = firstNumber(value)
		case key == "Hugepagesize":
			hugePageSize = firstNumber(value) << 10
		}
	}
	if load.Memory == 0 {
		return nil
	}
	load.Free.HugePages = freeHugePages * hugePageSize
	// A tmpfs with no size has no blocks.
	if load.SharedMemory == 0 {
		load.SharedMemory = load.Memory
		load.Free.SharedMemory = load.Free.Available
	}
	return &load
}

// parseCPUTimes counts stolen time as busy, since pods cannot have it.
func parseCPUTimes(line string) (busy, idle int64) {
	var user, nice, system, iowait, irq, softirq, steal int64
	// What an old kernel lacks stays zero.
	_, _ = fmt.Sscan(strings.TrimPrefix(line, "cpu"), &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	return user + nice + system + irq + softirq + steal, idle + iowait
}
