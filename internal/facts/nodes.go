package facts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/model"
)

// Node is what is known of a node: its health, and its lanes.
type Node struct {
	Name string
	// Watched says that the node's own object has been seen, and Used that a pod was bound to it.
	Watched, HasPods, Down bool
	// NotReady is the last that was seen of its being down. RuntimeLost is the last Event of a call that
	// lost the runtime.
	NotReady, RuntimeLost Evidence
	// DownSince and RebootedSince are the earliest that its last outage and its last reboot can have begun.
	DownSince, RebootedSince time.Time
	// LatestEvent is the time of the newest Event from its kubelet, on its own clock.
	LatestEvent time.Time
	// Agent is nil for a node with no agent.
	Agent *NodeAgent

	stats   map[string]*RuntimeStats
	bootID  string
	kubelet *version.Version
}

// RuntimeStats is how promptly a node serves the pods of one variant. That runc starts says nothing of Kata beside it.
type RuntimeStats struct {
	Starts, Stops QueueStats
	Stall         Stall
	Controls      Controls

	// title names the node, and the variant if there is one.
	title string
	// lastRanAt is when a pod's first container last started, and stalls counts those times.
	lastRanAt  time.Time
	generation int
}

func (n *Node) statsOf(variant string) *RuntimeStats {
	if n.stats[variant] == nil {
		n.stats[variant] = &RuntimeStats{title: n.Name + InBrackets(variant)}
	}
	return n.stats[variant]
}

// Evidence is something that was seen, and when.
type Evidence struct {
	At   time.Time
	Text string
}

// QueueStats follows one kind of work on a node, to tell a queue from a hang.
type QueueStats struct {
	// NewestQueuedAt is when the newest of the served pods asked.
	LastDoneAt, NewestQueuedAt time.Time
	// MeanWait is a moving average of how long the served pods waited.
	MeanWait time.Duration
	minWait  time.Duration
}

func (s *QueueStats) add(asked, now time.Time, waited time.Duration) {
	if s.LastDoneAt.IsZero() || waited < s.minWait {
		s.minWait = waited
	}
	s.LastDoneAt, s.NewestQueuedAt = now, Later(s.NewestQueuedAt, asked)
	// An outage can only add to a wait, which errs on the side of not blaming the runtime.
	s.MeanWait = cmp.Or(s.MeanWait, waited)
	s.MeanWait += (waited - s.MeanWait) / 4
}

func (r *Run) nodeNamed(name string) *Node {
	if r.nodes[name] == nil {
		// No version, or a garbled one, leaves it unknown.
		kubelet, _ := version.ParseGeneric(r.Config.KubeletVersion)
		r.nodes[name] = &Node{Name: name, kubelet: kubelet, stats: map[string]*RuntimeStats{}}
	}
	return r.nodes[name]
}

func (r *Run) nodeSeen(seen *model.Node) {
	n := r.nodeNamed(seen.Name)
	if kubelet, err := version.ParseGeneric(seen.KubeletVersion); err == nil {
		n.kubelet = kubelet
	}
	rebooted, changed := n.bootID != "" && seen.BootID != "" && n.bootID != seen.BootID, n.Down == seen.Ready
	if rebooted {
		n.RebootedSince = r.nodeWatch.earliestChange(r.Now)
	}
	if !seen.Ready && !n.Down {
		n.DownSince = r.nodeWatch.earliestChange(r.Now)
	}
	if !seen.Ready {
		n.NotReady = Evidence{r.Now, "node " + seen.Name + " was not ready" + InBrackets(seen.Reason)}
	} else if n.Down {
		n.NotReady.At = r.Now
	}
	if n.Watched, n.Down, n.bootID = true, !seen.Ready, seen.BootID; !rebooted && !changed {
		return
	}
	r.Each(func(p *Pod) {
		if p.Host != n {
			return
		}
		if p.timeoutsResetAt, p.SawOutage = r.Now, true; rebooted {
			p.RebootedAt = r.Now
		}
		p.changed()
	})
	for _, p := range r.retained {
		if p.Host == n && rebooted {
			p.RebootedAt = r.Now
		}
	}
}

// Nodes lists the nodes that have been heard of, by name.
func (r *Run) Nodes() []*Node {
	return slices.SortedFunc(maps.Values(r.nodes), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
}

// Node returns the node of that name, or nil.
func (r *Run) Node(name string) *Node { return r.nodes[name] }

// KubeletBefore reports whether the pod's kubelet is known to be older than 1.minor.
func (p *Pod) KubeletBefore(minor uint) bool {
	return p.Host != nil && p.Host.kubelet != nil && p.Host.kubelet.LessThan(version.MajorMinor(1, minor))
}
