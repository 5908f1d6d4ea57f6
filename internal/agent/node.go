package agent

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

const callTimeout = 30 * time.Second

// Exec runs a command in an agent, and returns its standard output.
type Exec func(ctx context.Context, command []string) (string, error)

// Node is podchurn's end of one agent. It is safe for concurrent use, with one census at a time.
type Node struct {
	Name string
	exec Exec

	mu    sync.Mutex
	links links
	// round is the newest round of links that has been read.
	round int
	// held is what the last census found.
	held    map[model.Resource]bool
	daemons map[string]*process
	// asked has the programs that have been asked for their version.
	asked map[string]bool
}

// NewNode returns the end of the agent that exec reaches.
func NewNode(name string, exec Exec) *Node {
	return &Node{Name: name, exec: exec, links: newLinks(), daemons: map[string]*process{}, asked: map[string]bool{}}
}

func (n *Node) call(ctx context.Context, operation string, args ...string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	text, err := n.exec(ctx, command(operation, args...))
	if err != nil {
		return nil, err
	}
	return parseAnswer(text)
}

// Census returns what has changed since the last one. One before a load starts afresh.
func (n *Node) Census(ctx context.Context, phase model.LoadPhase) *model.Census {
	c := &model.Census{Node: n.Name, Phase: phase}
	a, err := n.call(ctx, "census", strconv.Itoa(n.round))
	if err != nil {
		c.Error = err.Error()
		return c
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	now, processes := time.Now(), a.processes()
	for _, line := range a["links"] {
		file, text, _ := strings.Cut(line, ":")
		round, _ := strconv.Atoi(path.Base(file))
		if config, ok := parseConfig(text); ok && n.links.learn(config, now) {
			c.Links = append(c.Links, config.Link)
		}
		n.round = max(n.round, round)
	}

	held := map[model.Resource]bool{}
	hold := func(r model.Resource, clue string) {
		var named bool
		if r.Link, named = n.links.resolve(clue, now); named || r.Kind == model.NetNS {
			held[r] = true
		}
	}
	for _, p := range processes {
		if p.kind == model.Shim {
			n.links.learnShim(p)
		}
		if p.kind != "" {
			hold(p.resource(), strings.Join(p.args[1:], " "))
		}
	}
	a.resources(hold)
	if c.Restarts = n.findRestarts(processes, a.number("uptime")); phase == model.BeforeLoad {
		n.held, c.Restarts = nil, nil
	}
	c.Added, c.Removed, n.held = without(held, n.held), without(n.held, held), held
	n.links.forgetOld(now)
	return c
}

func (p *process) resource() model.Resource {
	return model.Resource{Kind: p.kind, Path: p.args[0], PID: p.pid}
}

func without(all, some map[model.Resource]bool) (rest []model.Resource) {
	for r := range all {
		if !some[r] {
			rest = append(rest, r)
		}
	}
	slices.SortFunc(rest, func(a, b model.Resource) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.PID, b.PID)) })
	return rest
}

// findRestarts follows one process of each daemon, at first the oldest: Docker may run a containerd beside it.
func (n *Node) findRestarts(processes []*process, uptime float64) (restarts []model.Restart) {
	for _, daemon := range []string{model.RuntimeDaemon, model.KubeletDaemon} {
		old := n.daemons[daemon]
		i := slices.IndexFunc(processes, func(p *process) bool {
			return p.daemon == daemon && (old == nil || p.started >= old.started && slices.Equal(p.args, old.args))
		})
		if i < 0 {
			continue
		}
		p := processes[i]
		if n.daemons[daemon] = p; old != nil && p.started != old.started {
			age := model.Seconds(uptime) - time.Duration(p.started)*time.Second/100
			restarts = append(restarts, model.Restart{Daemon: daemon, Program: path.Base(p.args[0]), Age: model.Duration(max(age, 0).Round(time.Millisecond))})
		}
	}
	return restarts
}

// heldBy returns what the last census found of these pods.
func (n *Node) heldBy(isWanted func(types.UID) bool) (found []model.Resource) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for r := range n.held {
		if r.Pod != "" && isWanted(r.Pod) {
			found = append(found, r)
		}
	}
	return found
}

func pidsOf(resources []model.Resource) (pids []string) {
	for _, r := range resources {
		pids = append(pids, strconv.Itoa(r.PID))
	}
	return pids
}

// cost measures the sandboxes that these processes are of, up to a number. One that ends meanwhile is left out.
func (n *Node) cost(ctx context.Context, processes []model.Resource, sandboxes int) (sum model.Cost) {
	bySandbox := map[string][]model.Resource{}
	for _, r := range processes {
		if _, ok := bySandbox[r.Sandbox]; ok || len(bySandbox) < sandboxes {
			bySandbox[r.Sandbox] = append(bySandbox[r.Sandbox], r)
		}
	}
	if len(bySandbox) == 0 {
		return sum
	}
	a, _ := n.call(ctx, "pss", pidsOf(slices.Concat(slices.Collect(maps.Values(bySandbox))...))...) // A sample that fails is no sample.
	pss := map[int]int64{}
	for _, line := range a["pss"] {
		pid, _, text := cutProcFile(line)
		kilobytes, _ := strconv.ParseInt(strings.Trim(text, "Ps: kB"), 10, 64)
		pss[pid] = kilobytes << 10
	}
	for _, own := range bySandbox {
		byKind := map[model.ResourceKind]int64{}
		for _, r := range own {
			byKind[r.Kind] += pss[r.PID]
		}
		if !slices.ContainsFunc(own, func(r model.Resource) bool { return pss[r.PID] == 0 }) {
			sum = sum.Plus(model.Cost{Sandboxes: 1, ShimBytes: byKind[model.Shim] + byKind[model.Conmon], HypervisorBytes: byKind[model.Hypervisor], VirtiofsdBytes: byKind[model.Virtiofsd]})
		}
	}
	return sum
}

// versions asks the runtime and the programs of these processes, each once. It belongs with the census.
func (n *Node) versions(ctx context.Context, processes []model.Resource) []string {
	if runtime := n.daemon(model.RuntimeDaemon); runtime != nil {
		processes = append([]model.Resource{runtime.resource()}, processes...)
	}
	var unasked []model.Resource
	for _, r := range processes {
		if !n.asked[r.Path] {
			n.asked[r.Path], unasked = true, append(unasked, r)
		}
	}
	if len(unasked) == 0 {
		return nil
	}
	a, err := n.call(ctx, "versions", pidsOf(unasked)...)
	for _, r := range unasked {
		// A process that had ended gets no line, and the next of its program is asked.
		n.asked[r.Path] = err == nil && slices.Contains(a["asked"], strconv.Itoa(r.PID))
	}
	return slices.DeleteFunc(a["versions"], func(line string) bool { return strings.TrimSpace(line) == "" })
}

func (n *Node) daemon(name string) *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.daemons[name]
}

func (n *Node) knows(pod types.UID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.links.sandboxesOf(pod)) > 0
}

// log returns the end of what the runtime has logged about a pod. It has no lines where that cannot be read.
func (n *Node) log(ctx context.Context, pod types.UID) *model.RuntimeLog {
	args := []string{strconv.Itoa(cmp.Or(n.daemon(model.RuntimeDaemon), &process{}).pid), "-e", string(pod)}
	n.mu.Lock()
	log := &model.RuntimeLog{Pod: pod, Sandboxes: n.links.sandboxesOf(pod)}
	for id, link := range n.links.byName {
		if link.Pod == pod && len(id) == len(link.Sandbox) {
			args = append(args, "-e", id)
		}
	}
	n.mu.Unlock()
	a, _ := n.call(ctx, "log", args...)
	for _, line := range a["log"] {
		log.Lines = append(log.Lines, strings.ToValidUTF8(strings.TrimPrefix(line, " "), "?"))
	}
	return log
}
