package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(runRules, Rule{
	Name: "node-leak", Reports: []string{"kata-containers/runtime#2719"},
	Summary: "After the drain, a node did not return to its baseline.",
	Cause:   "Sandboxes outlive their pods (a violation), or processes or memory do (a warning).",
	Needs:   "a run with --node-checks, and readable kubelet metrics",
	Unit:    "nodes", start: nodeLeak,
})

func nodeLeak(*facts.Run) checks {
	const noReading = "no reading after the drain"
	byNode := map[string]*model.NodeCheck{}
	return checks{
		observe: func(o *model.Observation) {
			if o.Kind != model.NodeSampled {
				return
			}
			switch s, c := o.Sample, byNode[o.Sample.Node]; {
			case s.Phase == model.BeforeLoad:
				byNode[s.Node] = &model.NodeCheck{Node: s.Node, Before: s.NodeReading, Peak: s.NodeReading, NotChecked: cmp.Or(s.Error, noReading)}
			case c == nil:
			case s.Phase == model.AfterLoad && s.Error != "":
				c.NotChecked = noReading + ": " + s.Error
			case s.Phase == model.AfterLoad:
				c.After, c.NotChecked = s.NodeReading, ""
			case s.Error == "":
				c.Peak = model.NodeReading{
					Sandboxes: max(c.Peak.Sandboxes, s.Sandboxes), Pods: max(c.Peak.Pods, s.Pods), Processes: max(c.Peak.Processes, s.Processes),
					MemoryBytes: max(c.Peak.MemoryBytes, s.MemoryBytes), RuntimeErrors: max(c.Peak.RuntimeErrors, s.RuntimeErrors),
				}
			}
		},
		conclude: func(tables *Tables) (cases []model.Finding) {
			for _, node := range slices.Sorted(maps.Keys(byNode)) {
				c := byNode[node]
				if tables.NodeChecks = append(tables.NodeChecks, *c); c.NotChecked != "" {
					tables.Notes = append(tables.Notes, fmt.Sprintf("node %s is not checked for leaks: %s", node, c.NotChecked))
					continue
				}
				detail, severity := c.Leak()
				cases = append(cases, model.Finding{Node: node, Severity: severity, Detail: detail})
			}
			return cases
		},
	}
}
