package verify

import (
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/model"
)

// kubeletReadings is what --node-checks has read, by node.
type kubeletReadings map[string]*model.NodeCheck

func (byNode kubeletReadings) add(s *model.NodeSample) {
	const noReading = "no reading after the drain"
	switch c := byNode[s.Node]; {
	case s.Phase == model.BeforeLoad:
		c = &model.NodeCheck{Node: s.Node, Before: s.NodeReading, Peak: s.NodeReading, NotChecked: noReading}
		if s.Error != "" {
			c.NotChecked = s.Error
		}
		byNode[s.Node] = c
	case c == nil:
	case s.Phase == model.AfterLoad && s.Error != "":
		c.NotChecked = noReading + ": " + s.Error
	case s.Phase == model.AfterLoad:
		c.After = s.NodeReading
		c.NotChecked = ""
	case s.Error == "":
		c.Peak = model.NodeReading{
			Sandboxes:     max(c.Peak.Sandboxes, s.Sandboxes),
			Pods:          max(c.Peak.Pods, s.Pods),
			Processes:     max(c.Peak.Processes, s.Processes),
			MemoryBytes:   max(c.Peak.MemoryBytes, s.MemoryBytes),
			RuntimeErrors: max(c.Peak.RuntimeErrors, s.RuntimeErrors),
		}
	}
}

func (byNode kubeletReadings) conclude(tables *Tables) (results []model.Finding) {
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		c := byNode[node]
		tables.NodeChecks = append(tables.NodeChecks, *c)
		if c.NotChecked != "" {
			tables.Notes = append(tables.Notes, fmt.Sprintf("node %s is not checked for leaks: %s", node, c.NotChecked))
			continue
		}
		detail, severity := c.Leak()
		results = append(results, model.Finding{Node: node, Severity: severity, Detail: detail})
	}
	return results
}
