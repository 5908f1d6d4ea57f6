package facts

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/model"
)

// Node is what is known of a node: its health, and how promptly it serves pods.
type Node struct {
	Down          bool
	Starts, Stops Service
	bootID        string
	kubelet       *version.Version
}

// Service follows one kind of work on a node, to tell a queue from a hang.
type Service struct {
	// LatestAsked is when the newest of the served pods asked.
	LastServed, LatestAsked time.Time
	// Wait is a moving average of how long the served pods waited.
	Wait time.Duration
}

func (s *Service) served(asked, now time.Time, waited time.Duration) {
	s.LastServed, s.LatestAsked = now, Later(s.LatestAsked, asked)
	// An outage can only add to a wait, which errs on the side of not blaming the runtime.
	s.Wait = cmp.Or(s.Wait, waited)
	s.Wait += (waited - s.Wait) / 4
}

func (r *Run) nodeNamed(name string) *Node {
	if r.nodes[name] == nil {
		// No version, or a garbled one, leaves it unknown.
		kubelet, _ := version.ParseGeneric(r.Config.KubeletVersion)
		r.nodes[name] = &Node{kubelet: kubelet}
	}
	return r.nodes[name]
}

func (r *Run) nodeSeen(seen *model.Node) {
	n := r.nodeNamed(seen.Name)
	if kubelet, err := version.ParseGeneric(seen.KubeletVersion); err == nil {
		n.kubelet = kubelet
	}
	rebooted, changed := n.bootID != "" && seen.BootID != "" && n.bootID != seen.BootID, n.Down == seen.Ready
	if n.Down, n.bootID = !seen.Ready, seen.BootID; !rebooted && !changed {
		return
	}
	r.Each(func(p *Pod) {
		if p.Host != n {
			return
		}
		if p.clockFrom, p.Delayed = r.Now, true; rebooted {
			p.Disruption = "node " + seen.Name + " restarted"
		} else if n.Down {
			p.Disruption = cmp.Or(p.Disruption, "node "+seen.Name+" is not ready")
		}
		p.changed()
	})
}

// KubeletBefore reports whether the pod's kubelet is known to be older than 1.minor.
func (p *Pod) KubeletBefore(minor uint) bool {
	return p.Host != nil && p.Host.kubelet != nil && p.Host.kubelet.LessThan(version.MajorMinor(1, minor))
}
