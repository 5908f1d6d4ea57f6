package result

import (
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// SignaturesOf returns those of a rule's signatures that the run had findings of.
func (s *Summary) SignaturesOf(rule string) []stats.Signature {
	return slices.DeleteFunc(slices.Clone(s.Signatures), func(signature stats.Signature) bool {
		return signature.Rule != rule || signature.Pods == 0
	})
}

// HasSignatures is false for a result of an earlier release that has findings.
func (s *Summary) HasSignatures() bool {
	for rule := range s.Anomalies {
		if len(s.SignaturesOf(rule)) == 0 {
			return false
		}
	}
	return true
}

// Checked counts the pods, or the nodes, of one class on which a rule was checked. An empty class is the one under
// test, and an empty scenario all of them.
func (s *Summary) Checked(rule, scenario, class string) (checked int) {
	for name, coverage := range s.Coverage[rule] {
		isVersus := slices.ContainsFunc(s.Environment.Versus, func(other model.Class) bool { return other.Name == name })
		if name == class || class == "" && !isVersus {
			checked += min(coverage.Checked(), s.checkedInScenario(rule, scenario, name, coverage.Checked()))
		}
	}
	return checked
}

func (s *Summary) checkedInScenario(rule, scenario, class string, ofClass int) int {
	if scenario == "" {
		return ofClass
	}
	counts := s.Scenarios[scenario]
	if counts == nil {
		return 0
	}
	group := counts.Group
	if len(s.Classes) > 0 {
		group = counts.Classes[class]
	}
	for _, other := range s.Scenarios {
		if other.Exposed[rule] > 0 {
			return group.Exposed[rule]
		}
	}
	// Leaks are not counted by scenario, and any pod can have one.
	return group.Pods
}

// SignatureChange is how one signature stands against earlier runs. Its stages are taken together, since which
// of them a rare finding lands in is chance.
type SignatureChange struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Class is set for one of --versus.
	Class  string                `json:"class,omitempty"`
	Status stats.SignatureStatus `json:"status"`
	// Before is over the earlier runs that count, and Now over the later ones. For a gone signature, Now has its bound.
	Before stats.Rate `json:"before"`
	Now    stats.Rate `json:"now"`
	// Fails says that it fails the latest run.
	Fails      bool `json:"fails"`
	Regression bool `json:"regression"`
}
