package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// This file samples what the daemons and the background pods' processes use.

const (
	// Samples are usageInterval apart, or further if they would take more than usageShare of a core.
	usageInterval = 10 * time.Second
	usageShare    = 0.004
	// guestSample is how many guests of a node are followed. Each costs a curl, and its shim a call to kata-agent.
	guestSample = 2
	// curlNotFound is the shell's status for a program that does not exist.
	curlNotFound = "127"
)

// SampleUsage runs until ctx ends.
func (p *Poller) SampleUsage(ctx context.Context, emit func(model.Observation)) {
	p.fleet.each(func(n *Node) {
		pause := usageInterval
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			isBackground := func(pod types.UID) bool { return p.nodes[n.Name].pod(pod).isBackground }
			// After a failed call the series only lack a point. The census reports an agent that is lost.
			if sample, cpu, err := n.usage(ctx, isBackground); err == nil {
				emit(model.Observation{Kind: model.UsageSampled, Usage: sample})
				pause = spacing(usageInterval, cpu, usageShare)
			}
		}
	})
}

// followed is a component, and the processes that the last census found of it, the oldest first.
type followed struct {
	model.Usage
	sandbox   string
	processes []processID
}

// followedNow also counts the node's sandboxes.
func (n *Node) followedNow(isFollowed func(types.UID) bool) (all []*followed, sandboxes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, daemon := range model.Daemons {
		if p := n.daemons[daemon]; p != nil {
			usage := model.Usage{Component: model.Component(daemon), Values: map[model.Gauge]int64{}}
			if daemon == model.RuntimeDaemon {
				usage.Values[model.Mounts] = int64(n.mounts)
			}
			all = append(all, &followed{Usage: usage, processes: []processID{p.id()}})
		}
	}
	live := map[string]bool{}
	mounts := map[types.UID]int64{}
	byPID := map[int]model.Resource{}
	for r := range n.held {
		switch {
		case isBundle(r):
			live[r.Sandbox] = true
		case r.Kind == model.Mount:
			mounts[r.Pod]++
		case r.PID > 0 && isFollowed(r.Pod):
			byPID[r.PID] = r
		}
	}
	byAge := func(a, b processID) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.pid, b.pid)) }
	for _, id := range slices.SortedFunc(maps.Keys(n.processes), byAge) {
		r, ok := byPID[id.pid]
		if !ok || n.processes[id].isShimHelper() {
			continue
		}
		component := model.Component(r.Kind)
		i := slices.IndexFunc(all, func(f *followed) bool { return f.Pod == r.Pod && f.Component == component })
		if i < 0 {
			i = len(all)
			all = append(all, &followed{Usage: model.Usage{Component: component, Pod: r.Pod, Values: map[model.Gauge]int64{}}, sandbox: r.Sandbox})
		}
		all[i].processes = append(all[i].processes, id)
		// A shim shares the runtime's mount table, so it is given the mounts of its own pod.
		if r.Kind == model.Shim {
			all[i].Values[model.Mounts] = mounts[r.Pod]
		}
	}
	return all, len(live)
}

// usage also returns what the call cost the node.
func (n *Node) usage(ctx context.Context, isFollowed func(types.UID) bool) (*model.UsageSample, time.Duration, error) {
	all, sandboxes := n.followedNow(isFollowed)
	var pids, sockets []string
	guests := map[string]types.UID{}
	shims := 0
	for _, f := range all {
		for _, id := range f.processes {
			pids = append(pids, strconv.Itoa(id.pid))
		}
		if f.Component != model.Component(model.Shim) || shims == guestSample {
			continue
		}
		shims++
		for _, socket := range runtimes.MetricsSockets(f.sandbox) {
			sockets = append(sockets, socket)
			guests[socket] = f.Pod
		}
	}
	out, err := n.call(ctx, "usage", append([]string{strings.Join(pids, " ")}, sockets...)...)
	if err != nil {
		return nil, 0, err
	}
	sample := &model.UsageSample{Node: n.Name, Sandboxes: sandboxes}
	readings := parseReadings(out["usage"])
	for _, f := range all {
		if readings.fill(f) {
			sample.Usages = append(sample.Usages, f.Usage)
		}
	}
	addGuests(sample, out["guests"], guests)
	return sample, out.cpuTime(), nil
}

// reading is what /proc says of one process. Memory is in bytes.
type reading struct {
	started                      int64
	descriptors, descriptorLimit int64
	threads                      int64
	anonymous, mapped            int64
}

type readings struct {
	byPID           map[int]*reading
	availableMemory int64
}

func parseReadings(lines []string) readings {
	all := readings{byPID: map[int]*reading{}}
	for _, line := range lines {
		pid, file, text := cutProcFile(line)
		if all.byPID[pid] == nil {
			all.byPID[pid] = &reading{}
		}
		r := all.byPID[pid]
		key, value, _ := strings.Cut(text, ":")
		switch {
		case file == "fd":
			r.descriptors = firstNumber(text)
		case file == "limits":
			r.descriptorLimit = firstNumber(strings.TrimPrefix(text, "Max open files"))
		case file == "stat":
			r.started = startTime(text)
		case key == "Threads":
			r.threads = firstNumber(value)
		case key == "RssAnon", key == "VmSwap":
			r.anonymous += firstNumber(value) << 10
		case key == "VmData":
			r.mapped = firstNumber(value) << 10
		case key == "MemAvailable":
			all.availableMemory = firstNumber(value) << 10
		}
	}
	return all
}

// firstNumber is zero if the text does not begin with one.
func firstNumber(text string) int64 {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	number, _ := strconv.ParseFloat(word, 64)
	return int64(number)
}

// fill adds up a component's processes. It fails if one has ended since the census, which would look like a drop.
func (all readings) fill(f *followed) bool {
	f.PID = f.processes[0].pid
	f.Limits = map[model.Gauge]int64{}
	for _, id := range f.processes {
		r := all.byPID[id.pid]
		if r == nil || r.started != id.started || r.mapped == 0 {
			return false
		}
		f.Values[model.Descriptors] += r.descriptors
		f.Values[model.Threads] += r.threads
		f.Limits[model.Descriptors] = r.descriptorLimit
		// A hypervisor maps its guest's memory at the start, and then touches more and more of it.
		if f.Component == model.Component(model.Hypervisor) {
			f.Values[model.Memory] += r.mapped
		} else {
			f.Values[model.Memory] += r.anonymous
		}
	}
	if all.availableMemory > 0 {
		f.Limits[model.Memory] = f.Values[model.Memory] + all.availableMemory
	}
	return true
}

// addGuests reads the lines "socket PATH", each followed by its metrics or by "failed STATUS".
func addGuests(sample *model.UsageSample, lines []string, pods map[string]types.UID) {
	var guest model.Usage
	for _, line := range lines {
		switch name, value, _ := strings.Cut(line, " "); name {
		case "socket":
			guest = model.Usage{Component: model.GuestAgent, Pod: pods[value], Values: map[model.Gauge]int64{}}
			sample.GuestError = "the shim's metrics have no figures of kata-agent"
		case "failed":
			sample.GuestError = "the shim's metrics could not be read: curl exited with " + value
			if value == curlNotFound {
				sample.GuestError = "the node has no curl to read the shim's metrics with"
			}
		case "kata_agent_threads":
			guest.Values[model.Threads] = firstNumber(value)
		default:
			guest.Values[model.Memory] = firstNumber(value) << 10
		}
		if guest.Values[model.Threads] > 0 && guest.Values[model.Memory] > 0 {
			sample.Usages = append(sample.Usages, guest)
			sample.GuestError = ""
			guest = model.Usage{Values: map[model.Gauge]int64{}}
		}
	}
}
