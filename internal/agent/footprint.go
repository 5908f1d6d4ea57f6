package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

// largestPageKiB is the largest base page of any architecture. Any page above it is a huge page.
const largestPageKiB = 64

// processFootprint is what /proc says of one process of a sandbox. Memory is in bytes.
type processFootprint struct {
	cgroupV1, cgroupV2 string
	// private is its anonymous memory and its page tables. guest is the part of that which is the guest's memory.
	private, guest int64
}

// Footprint measures a running pod's sandbox. Its memory is that of the sandbox's own cgroups, wherever the shim has put
// them, and so includes what the kernel keeps for it. A process in someone else's cgroup counts by itself.
func (n *Node) Footprint(ctx context.Context, pod types.UID) (model.Footprint, error) {
	found, err := n.probe(ctx, pod)
	if err != nil {
		return model.Footprint{}, err
	}
	if len(found) == 0 {
		return model.Footprint{}, errors.New("the agent finds no process of the pod's sandbox")
	}
	var pids []string
	for _, p := range found {
		pids = append(pids, strconv.Itoa(p.pid))
	}
	out, err := n.call(ctx, "sandbox", pids...)
	if err != nil {
		return model.Footprint{}, err
	}
	footprint, processes := parseSandbox(out["sandbox"])
	footprint.Uptime = out.number("uptime")

	privateByCgroup := map[string]int64{}
	for _, p := range processes {
		privateByCgroup[p.ownCgroup(found[0].Sandbox)] += p.private
		footprint.HostMemory -= p.guest
	}
	for _, cgroup := range slices.Sorted(maps.Keys(privateByCgroup)) {
		charged, err := n.chargedTo(ctx, cgroup)
		if err != nil {
			return model.Footprint{}, err
		}
		footprint.HostMemory += cmp.Or(charged, privateByCgroup[cgroup])
	}
	return footprint, nil
}

func parseSandbox(lines []string) (footprint model.Footprint, processes map[int]*processFootprint) {
	processes = map[int]*processFootprint{}
	for _, line := range lines {
		pid, file, text := cutProcFile(line)
		if processes[pid] == nil {
			processes[pid] = &processFootprint{}
		}
		p := processes[pid]
		switch file {
		case "status":
			_, kibibytes, _ := strings.Cut(text, ":")
			p.private += firstNumber(kibibytes) << 10
		case "cgroup":
			p.addCgroup(text)
		case "stat":
			footprint.CPUSeconds += cpuSeconds(text)
		case "smaps":
			var anonymousKiB, pageKiB int64
			var isInSharedMemory bool
			_, _ = fmt.Sscan(text, &anonymousKiB, &pageKiB, &isInSharedMemory) // The script wrote it.
			p.guest += anonymousKiB << 10
			if pageKiB > largestPageKiB {
				footprint.Backing = room.HugePages
			} else if isInSharedMemory {
				footprint.Backing = room.SharedMemory
			}
		}
	}
	return footprint, processes
}

// addCgroup reads a line ID:CONTROLLERS:PATH.
func (p *processFootprint) addCgroup(line string) {
	_, line, _ = strings.Cut(line, ":")
	controllers, name, _ := strings.Cut(line, ":")
	if controllers == "" {
		p.cgroupV2 = path.Join("sys/fs/cgroup", name)
	} else if slices.Contains(strings.Split(controllers, ","), "memory") {
		p.cgroupV1 = path.Join("sys/fs/cgroup", controllers, name)
	}
}

// ownCgroup returns the outermost memory cgroup of the process that is named after its sandbox, or "".
func (p *processFootprint) ownCgroup(sandbox string) string {
	parts := strings.Split(cmp.Or(p.cgroupV1, p.cgroupV2), "/")
	i := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(part, sandbox) })
	return path.Join(parts[:i+1]...)
}

// chargedTo is a cgroup's usage, without the guest's shared memory, and without the page cache, which the kernel takes
// back before it kills. It is zero where there is no such cgroup.
func (n *Node) chargedTo(ctx context.Context, cgroup string) (charged int64, err error) {
	if cgroup == "" {
		return 0, nil
	}
	out, err := n.call(ctx, "cgroup", cgroup)
	for _, line := range out["cgroup"] {
		if key, amount, _ := strings.Cut(line, " "); key == "usage" {
			charged += firstNumber(amount)
		} else {
			charged -= firstNumber(amount)
		}
	}
	return charged, err
}

// cpuSeconds adds up utime and stime. They include the time of a VM's vCPUs.
func cpuSeconds(stat string) float64 {
	const utime, stime = 11, 12
	return float64(statField(stat, utime)+statField(stat, stime)) / 100
}
