package stats

import (
	"maps"
	"slices"

	"podchurn/internal/model"
)

// This file changes the counts of pods that a search has chosen.

// MergeScenarios counts all scenarios as one of that name.
func (c *Counts) MergeScenarios(name string) {
	merged := NewCounts()
	for _, s := range c.Scenarios {
		merged.addScenario(name, s)
	}
	c.Scenarios = merged.Scenarios
	for _, signature := range c.Signatures {
		groups := make([]SignatureGroup, len(signature.Groups))
		for i, group := range signature.Groups {
			groups[i] = group
			if group.Scenario != "" {
				groups[i].Scenario = name
			}
		}
		signature.Groups = groups
		merged.addSignature(&signature)
	}
	c.Signatures = merged.Signatures
}

// DropRates leaves the counts, and removes every rate, bound and latency. Those hold only for pods that nothing has picked.
func (c *Counts) DropRates() {
	c.RuledOut = map[string]Rate{}
	for _, anomaly := range c.Anomalies {
		*anomaly = Anomaly{Severity: anomaly.Severity, Rate: Rate{Pods: anomaly.Pods}, Violations: anomaly.Violations, FirstAt: anomaly.FirstAt}
	}
	c.Latency = map[model.Latency]Latency{}
	c.Stages = Stages{}
	c.Slowest = Slowest{}
	c.Waits = model.Waits{}
	c.Classes = nil
	for _, s := range c.Scenarios {
		s.Classes = nil
	}
	for _, n := range c.Nodes {
		*n = Node{Group: n.Group}
	}
}

// KeepOnlyRule removes what was counted under every other rule.
func (c *Counts) KeepOnlyRule(rule string) {
	keepOnly(c.Anomalies, rule)
	keepOnly(c.RuledOut, rule)
	keepOnly(c.Coverage, rule)
	c.Signatures = slices.DeleteFunc(slices.Clone(c.Signatures), func(s Signature) bool { return s.Rule != rule })
	for _, s := range c.Scenarios {
		s.keepOnly(rule)
		for _, group := range s.Classes {
			group.keepOnly(rule)
		}
	}
	for _, n := range c.Nodes {
		n.keepOnly(rule)
	}
	for _, class := range c.Classes {
		class.keepOnly(rule)
	}
}

func (g *Group) keepOnly(rule string) {
	keepOnly(g.Exposed, rule)
	keepOnly(g.Tripped, rule)
}

func keepOnly[V any](byRule map[string]V, rule string) {
	maps.DeleteFunc(byRule, func(other string, _ V) bool { return other != rule })
}
