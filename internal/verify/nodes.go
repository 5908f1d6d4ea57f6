package verify

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/model"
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

func (s *service) served(asked, now time.Time, waited time.Duration) {
	s.lastServed, s.latestAsked = now, later(s.latestAsked, asked)
	// An outage can only add to a wait, which errs on the side of not blaming the runtime.
	s.wait = cmp.Or(s.wait, waited)
	s.wait += (waited - s.wait) / 4
}

// isQueue reports whether a pod that asked at asked, and was last looked at at since, is only
// waiting its turn. A busy node serves out of order, so being overtaken counts against the
// node only if it serves the others promptly.
func (s *service) isQueue(asked, since time.Time, timeout time.Duration) bool {
	return s.lastServed.After(since) && (!s.latestAsked.After(asked) || s.wait > timeout/2)
}

// nodeIsBehind reports whether the statuses of t's node may be too stale to show what took this
// long: it has been slow with other pods, or is keeping them waiting now.
func (t *tracked) nodeIsBehind(limit time.Duration) bool {
	n, now := t.node, t.judge.now
	behind := n.down || n.stops.wait > limit/2 || n.starts.wait > limit
	t.judge.each(func(other *tracked) {
		switch {
		case other == t || other.node != n || other.has(model.Abandoned):
		case other.isDeleted():
			behind = behind || now.Sub(other.deletion.seenAt) > other.grace()+limit/2
		case other.Stage == model.Scheduled:
			behind = behind || now.Sub(other.BoundAt) > limit/2
		}
	})
	return behind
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

func (j *Judge) nodeSeen(seen *model.Node) {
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
