package agent

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podchurn/internal/model"
)

const callTimeout = 30 * time.Second

// Exec runs a command in an agent, and returns its standard output.
type Exec func(ctx context.Context, command []string) (string, error)

// Node is the client of one agent. It is safe for concurrent use, with one census at a time.
type Node struct {
	Name string
	exec Exec

	mu    sync.Mutex
	links links
	// round is the newest round of links that has been read.
	round int
	// held is what the last census found, and orphaned the part of it whose sandbox has no bundle.
	held, orphaned sets.Set[model.Resource]
	// baseline is what is still there from before the load. It has no links, since a link may be learnt later.
	baseline sets.Set[model.Resource]
	daemons  map[string]*process
	// processes are those of the last census.
	processes map[processID]*process
	// askedVersion has the programs that have been asked for their version.
	askedVersion map[string]bool
	canary       canarySample
	// lookups counts the searches of the runtime's log for each name that has no link.
	lookups map[string]int
	ooms    oomLog
	// restartable has the daemons that CheckRestart has accepted.
	restartable map[string]restartableDaemon
	// mounts is the size of the runtime's mount table at the last census.
	mounts int
	// censusCPU is what the last census cost the node.
	censusCPU time.Duration
}

// NewNode returns a client of the agent that exec reaches.
func NewNode(name string, exec Exec) *Node {
	return &Node{
		Name:         name,
		exec:         exec,
		links:        newLinks(),
		daemons:      map[string]*process{},
		askedVersion: map[string]bool{},
		restartable:  map[string]restartableDaemon{},
	}
}

func (n *Node) call(ctx context.Context, operation string, args ...string) (output, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	text, err := n.exec(ctx, command(operation, args...))
	if err != nil {
		return nil, err
	}
	return parseOutput(text)
}

// Census returns what has changed since the last one. One before a load lists everything, as the baseline.
func (n *Node) Census(ctx context.Context, phase model.LoadPhase) *model.Census {
	c := &model.Census{Node: n.Name, Phase: phase}
	out, err := n.call(ctx, "census", strconv.Itoa(n.round), n.ooms.count)
	if err != nil {
		c.Error = err.Error()
		return c
	}
	processes := out.processes()
	candidates := out.candidates()
	n.mu.Lock()
	c.Links = n.learnLinks(out["links"], time.Now())
	c.Restarts = n.findRestarts(processes, out.number("uptime"))
	n.mu.Unlock()
	c.Links = append(c.Links, n.learnFromLog(ctx, processes, candidates)...)

	n.mu.Lock()
	defer n.mu.Unlock()
	if runtime := n.daemons[model.RuntimeDaemon]; runtime != nil {
		c.Runtime = runtime.program()
	}
	now := time.Now()
	n.mounts = len(out["mounts"])
	n.censusCPU = out.cpuTime()
	c.Load = parseLoad(out["load"])
	c.OOMKills, c.SeesOOMKills = n.findOOMKills(out["oom"], now)
	held := n.resolve(n.withZombies(processes, out["zombies"]), candidates, now)
	if phase == model.BeforeLoad {
		c.Restarts = nil
		c.OOMKills = nil
		n.held = nil
		n.baseline = withoutLinks(held)
	} else {
		n.baseline = n.baseline.Intersection(withoutLinks(held))
	}
	orphaned := n.findOrphaned(held)
	c.Added = sorted(held.Difference(n.held))
	c.Removed = sorted(n.held.Difference(held))
	c.Orphaned = sorted(orphaned.Difference(n.orphaned))
	n.held = held
	n.orphaned = orphaned
	n.links.forgetOld(now)
	return c
}

// learnLinks returns the sandboxes that are new.
func (n *Node) learnLinks(lines []string, now time.Time) (created []model.Link) {
	for _, line := range lines {
		file, text, _ := strings.Cut(line, ":")
		round, _ := strconv.Atoi(path.Base(file))
		n.round = max(n.round, round)
		if config, ok := parseConfig(text); ok && n.links.learn(config, now) {
			created = append(created, config.Link)
		}
	}
	return created
}

// resolve links each resource to its owner, and leaves out those that cannot be a pod's.
func (n *Node) resolve(processes []*process, candidates []candidate, now time.Time) sets.Set[model.Resource] {
	for _, p := range processes {
		if p.kind == "" {
			continue
		}
		if p.kind == model.Shim && !p.isNameless && !p.isOutsideKubernetes() {
			n.links.learnShim(p)
		}
		commandLine := strings.Join(p.args[1:], " ")
		candidates = append(candidates, candidate{
			Resource:     p.resource(),
			owner:        commandLine,
			mayBeForeign: p.isOutsideKubernetes(),
			hasNoID:      p.isNameless,
		})
	}
	held := sets.New[model.Resource]()
	for _, c := range candidates {
		link, hasID := n.links.resolve(c.owner, now)
		c.Link = link
		looksLikeSandbox := hasID || c.hasNoID
		if link.Pod != "" || looksLikeSandbox && !c.mayBeForeign {
			held.Insert(c.Resource)
		}
	}
	return held
}

// findOrphaned returns what came after the baseline, and belongs to a sandbox that the runtime has deleted.
func (n *Node) findOrphaned(held sets.Set[model.Resource]) sets.Set[model.Resource] {
	live := sets.New[string]()
	for r := range held {
		if isBundle(r) {
			live.Insert(r.Sandbox)
		}
	}
	orphaned := sets.New[model.Resource]()
	for r := range held {
		isDeleted := r.Sandbox != "" && !live.Has(r.Sandbox)
		if isDeleted && r.Kind.NeedsSandbox() && !n.baseline.Has(withoutLink(r)) {
			orphaned.Insert(r)
		}
	}
	return orphaned
}

func withoutLink(r model.Resource) model.Resource {
	r.Link = model.Link{}
	return r
}

func withoutLinks(resources sets.Set[model.Resource]) sets.Set[model.Resource] {
	unlinked := sets.New[model.Resource]()
	for r := range resources {
		unlinked.Insert(withoutLink(r))
	}
	return unlinked
}

func sorted(resources sets.Set[model.Resource]) []model.Resource {
	return slices.SortedFunc(maps.Keys(resources), model.CompareResources)
}

// findRestarts follows one process of each daemon, at first the oldest: Docker may run a containerd beside it.
func (n *Node) findRestarts(processes []*process, uptime float64) (restarts []model.Restart) {
	for _, daemon := range model.Daemons {
		old := n.daemons[daemon]
		i := slices.IndexFunc(processes, func(p *process) bool {
			isSameOrSuccessor := old == nil || p.started >= old.started && slices.Equal(p.args, old.args)
			return p.daemon == daemon && isSameOrSuccessor
		})
		if i < 0 {
			continue
		}
		p := processes[i]
		n.daemons[daemon] = p
		if old != nil && p.started != old.started {
			age := model.Seconds(uptime) - time.Duration(p.started)*time.Second/100
			age = max(age, 0).Round(time.Millisecond)
			restarts = append(restarts, model.Restart{Daemon: daemon, Program: p.program(), Age: model.Duration(age)})
		}
	}
	return restarts
}

// podResources returns what the last census linked to a pod.
func (n *Node) podResources() (found []model.Resource) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for r := range n.held {
		if r.Pod != "" {
			found = append(found, r)
		}
	}
	return found
}

func (n *Node) daemon(name string) *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.daemons[name]
}

func (n *Node) isLinked(pod types.UID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.links.sandboxesOf(pod)) > 0
}
