package verify

import (
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/pod"
)

// node is what the judge knows of a node: its health, and how promptly it serves pods.
type node struct {
	down          bool
	bootID        string
	kubelet       *version.Version
	starts, stops service
}

// service follows one kind of work on a node, to tell a queue from a hang.
type service struct {
	lastServed time.Time
	// latestAsked is when the newest of the served pods asked.
	latestAsked time.Time
	// wait is a moving average of how long the served pods waited.
	wait time.Duration
}

func (s *service) served(asked, now time.Time) { s.servedAfter(asked, now, now.Sub(asked)) }

func (s *service) servedAfter(asked, now time.Time, waited time.Duration) {
	if s.lastServed.IsZero() {
		s.wait = waited
	}
	s.lastServed, s.wait = now, s.wait+(waited-s.wait)/4
	if asked.After(s.latestAsked) {
		s.latestAsked = asked
	}
}

// isQueue reports whether a pod that asked at asked, and was last looked at at since, is only
// waiting its turn. A busy node serves out of order, so being overtaken counts against the
// node only if it serves the others promptly.
func (s *service) isQueue(asked, since time.Time, timeout time.Duration) bool {
	return s.lastServed.After(since) && (!s.latestAsked.After(asked) || s.wait > timeout/2)
}

// isBehind reports whether the node's statuses may be too stale to show what took this long.
func (n *node) isBehind(limit time.Duration) bool {
	return n.down || n.stops.wait > limit/2 || n.starts.wait > limit
}

func (j *Judge) nodeNamed(name string) *node {
	n := j.nodes[name]
	if n == nil {
		n = &node{}
		// No version, or a garbled one, leaves it unknown.
		n.kubelet, _ = version.ParseGeneric(j.terms.KubeletVersion)
		j.nodes[name] = n
	}
	return n
}

func (j *Judge) nodeSeen(seen *pod.Node) {
	n := j.nodeNamed(seen.Name)
	if kubelet, err := version.ParseGeneric(seen.KubeletVersion); err == nil {
		n.kubelet = kubelet
	}
	rebooted := n.bootID != "" && seen.BootID != "" && n.bootID != seen.BootID
	changed := n.down == seen.Ready
	n.down, n.bootID = !seen.Ready, seen.BootID
	if !rebooted && !changed {
		return
	}
	j.each(func(t *tracked) {
		if t.node != n {
			return
		}
		t.clockFrom, t.delayed = j.now, true
		if rebooted {
			t.disruption = "node " + seen.Name + " restarted"
		} else if n.down && t.disruption == "" {
			t.disruption = "node " + seen.Name + " is not ready"
		}
		j.apply(t, onTick)
		j.settle(t)
	})
}

// kubeletBefore reports whether the pod's kubelet is known to be older than 1.minor.
func (t *tracked) kubeletBefore(minor uint) bool {
	return t.node != nil && t.node.kubelet != nil && t.node.kubelet.LessThan(version.MajorMinor(1, minor))
}
