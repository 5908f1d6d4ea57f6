package facts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/model"
)

// Node is what is known of a node.
type Node struct {
	Name string
	// Watched is true once the Node object has been seen.
	Watched bool
	// HasPods is true once one of the run's pods has been bound to it.
	HasPods bool
	// Down is true while it is NotReady.
	Down bool
	// NotReady is when it was last known to be NotReady, and why.
	NotReady Evidence
	// RuntimeLost is the last Event of a call that lost its connection to the CRI runtime.
	RuntimeLost Evidence
	// DownSince and RebootedSince are the earliest that its last outage and its last reboot can have begun.
	DownSince, RebootedSince time.Time
	// LatestEvent is the time of the newest Event from its kubelet, on its own clock.
	LatestEvent time.Time
	// Agent is nil for a node with no agent.
	Agent *NodeAgent

	// stats is by variant.
	stats           map[string]*RuntimeStats
	bootID          string
	plannedRestarts []plannedRestart
	kubelet         *version.Version
}

// Evidence is something that was observed, and when.
type Evidence struct {
	At   time.Time
	Text string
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
	rebooted := n.bootID != "" && seen.BootID != "" && n.bootID != seen.BootID
	readinessChanged := n.Down == seen.Ready
	if rebooted {
		n.RebootedSince = r.nodeWatch.earliestChange(r.Now)
	}
	if !seen.Ready && !n.Down {
		n.DownSince = r.nodeWatch.earliestChange(r.Now)
	}
	if !seen.Ready {
		n.NotReady = Evidence{At: r.Now, Text: "node " + seen.Name + " was not ready" + InBrackets(seen.Reason)}
	} else if n.Down {
		n.NotReady.At = r.Now
	}
	n.Watched = true
	n.Down = !seen.Ready
	n.bootID = seen.BootID
	if rebooted || readinessChanged {
		r.noteNodeOutage(n, rebooted)
	}
}

// noteNodeOutage restarts the timeouts of the pods on a node that has gone down, come back or rebooted.
func (r *Run) noteNodeOutage(n *Node, rebooted bool) {
	r.Each(func(p *Pod) {
		if p.Host != n {
			return
		}
		p.timeoutsResetAt = r.Now
		p.SawOutage = true
		if rebooted {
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

// Nodes lists the known nodes, by name.
func (r *Run) Nodes() []*Node {
	return slices.SortedFunc(maps.Values(r.nodes), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
}

// Node returns the node of that name, or nil.
func (r *Run) Node(name string) *Node { return r.nodes[name] }

// KubeletBefore reports whether the pod's kubelet is known to be older than 1.minor.
func (p *Pod) KubeletBefore(minor uint) bool {
	return p.Host != nil && p.Host.kubelet != nil && p.Host.kubelet.LessThan(version.MajorMinor(1, minor))
}
