package facts

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

// keptRestarts is how many planned restarts of a node are remembered. No symptom is held for longer than they span.
const keptRestarts = 32

// plannedRestart is an outage of a daemon that podchurn caused. until is zero while it lasts.
type plannedRestart struct {
	daemon, program string
	withKubelet     bool
	from, until     time.Time
}

func (r *Run) restartBegan(restart *model.PlannedRestart) {
	n := r.nodeNamed(restart.Node)
	n.plannedRestarts = n.plannedRestarts[max(len(n.plannedRestarts)-keptRestarts, 0):]
	planned := plannedRestart{daemon: restart.Daemon, program: restart.Program, withKubelet: restart.WithKubelet, from: r.Now}
	n.plannedRestarts = append(n.plannedRestarts, planned)
	r.Each(func(p *Pod) {
		if p.Host == n {
			p.SawRestart = true
			p.addStep("podchurn restarts " + restart.Program)
		}
	})
}

func (r *Run) restartEnded(restart *model.PlannedRestart) {
	n := r.nodeNamed(restart.Node)
	if !n.IsRestarting() {
		return
	}
	last := len(n.plannedRestarts) - 1
	if restart.Outcome == model.NotKilled {
		// Nothing happened that could explain a symptom.
		n.plannedRestarts = n.plannedRestarts[:last]
		return
	}
	n.plannedRestarts[last].until = r.Now
	for _, stats := range n.stats {
		stats.Stall = Stall{}
	}
}

// IsRestarting reports whether podchurn has killed one of the node's daemons, and has not seen it come back.
func (n *Node) IsRestarting() bool {
	return len(n.plannedRestarts) > 0 && n.plannedRestarts[len(n.plannedRestarts)-1].until.IsZero()
}

// restartedAt is when the node last came back from a planned restart.
func (n *Node) restartedAt() time.Time {
	if len(n.plannedRestarts) == 0 {
		return time.Time{}
	}
	return n.plannedRestarts[len(n.plannedRestarts)-1].until
}

// PlannedRestart is the evidence that podchurn had one of these daemons down at some moment of that period.
func (n *Node) PlannedRestart(from, until time.Time, daemons ...string) Evidence {
	for _, restart := range n.plannedRestarts {
		overlaps := !restart.from.After(until) && (restart.until.IsZero() || !restart.until.Before(from))
		isOfThese := slices.Contains(daemons, restart.daemon) || restart.withKubelet && slices.Contains(daemons, model.KubeletDaemon)
		if overlaps && isOfThese {
			return Evidence{At: restart.from, Text: "podchurn restarted " + restart.program + " on node " + n.Name}
		}
	}
	return Evidence{}
}
