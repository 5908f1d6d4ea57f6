package verify

import (
	"regexp"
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
	var began time.Time
	return checks{
		observe: func(o *model.Observation) []model.Finding {
			if o.Kind == model.Began {
				began = o.At
			}
			if o.Kind != model.NodeSeen || found[o.Node.Name] || !run.Node(o.Node.Name).HasPods || !runtimeIsDown.MatchString(o.Node.Reason) {
				return nil
			}
			found[o.Node.Name] = true
			return []model.Finding{{Node: o.Node.Name, Detail: "it turned NotReady: " + o.Node.Reason}}
		},
		conclude: func(*Tables) (results []model.Finding) {
			for _, node := range watchedNodes(run) {
				results = append(results, model.Finding{Node: node})
			}
			return results
		},
		unobserved: func() []string {
			lost := run.Watch(model.NodeWatch).LostTime(run.Now)
			if lost.Seconds() <= MaxUnchecked*run.Now.Sub(began).Seconds() {
				return nil
			}
			return watchedNodes(run)
		},
	}
}

func watchedNodes(run *facts.Run) (names []string) {
	for _, n := range run.Nodes() {
		if n.HasPods && n.Watched && !run.Config.Lacks.NodeReasons {
			names = append(names, n.Name)
		}
	}
	return names
}
