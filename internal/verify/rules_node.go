package verify

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(nodeRules, Rule{
	Name:     "runtime-down",
	Unit:     nodes,
	Headline: true,
	Needs:    "RBAC permission to watch nodes, in a run or a recording of format 2",
	Expected: "The node's container runtime keeps answering under this load, and the node stays Ready.",
	Summary:  "A node under test turned NotReady because its container runtime stopped answering.",
	Cause:    "containerd or CRI-O hangs or has died, often behind a shim that does not answer.",
	start:    runtimeDown,
})

// runtimeIsDown matches a kubelet that has lost its runtime. One that is only starting says "may not
// have completed yet" and "has yet to be successful".
var runtimeIsDown = regexp.MustCompile(`container runtime is down|pleg was last seen active`)

func runtimeDown(run *facts.Run) checks {
	found := map[string]bool{}
	// lost has the reason of each node whose runtime is down now, and that has no finding yet.
	lost := map[string]string{}
	var began time.Time
	return checks{
		observe: func(o *model.Observation) (results []model.Finding) {
			if o.Kind == model.Began {
				began = o.At
			}
			if o.Kind == model.NodeSeen {
				delete(lost, o.Node.Name)
				if !found[o.Node.Name] && run.Node(o.Node.Name).HasPods && runtimeIsDown.MatchString(o.Node.Reason) {
					lost[o.Node.Name] = o.Node.Reason
				}
			}
			if len(lost) == 0 {
				return nil
			}
			for _, node := range slices.Sorted(maps.Keys(lost)) {
				if mayStillRecover(run.Node(node), o) {
					continue
				}
				results = append(results, model.Finding{Node: node, Detail: "it turned NotReady: " + lost[node]})
				found[node] = true
				delete(lost, node)
			}
			return results
		},
		conclude: func(*Tables) (results []model.Finding) {
			for _, node := range watchedNodes(run) {
				results = append(results, model.Finding{Node: node})
			}
			return results
		},
		unobserved: func() []string {
			unwatched := run.Watch(model.NodeWatch).LostTime(run.Now)
			if unwatched.Seconds() > MaxUnchecked*run.Now.Sub(began).Seconds() {
				return watchedNodes(run)
			}
			// The run ended before these had had their time to recover.
			return slices.Sorted(maps.Keys(lost))
		},
	}
}

// mayStillRecover reports whether podchurn has just restarted the node's runtime, and has not given up on it.
func mayStillRecover(n *facts.Node, o *model.Observation) bool {
	if o.Kind == model.RestartEnded && o.Restart.Node == n.Name && o.Restart.Outcome == model.NotRecovered {
		return false
	}
	return n.PlannedRestart(o.At.Add(-recoveryTime), o.At, model.RuntimeDaemon).Text != ""
}

func watchedNodes(run *facts.Run) (names []string) {
	for _, n := range run.Nodes() {
		if n.HasPods && n.Watched && !run.Config.Lacks.NodeReasons {
			names = append(names, n.Name)
		}
	}
	return names
}
