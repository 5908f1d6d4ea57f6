package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/runtimes"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// This file sorts a run's signatures into new, known and gone.

func triage(s *result.Summary) {
	seen := slices.DeleteFunc(slices.Clone(s.Signatures), func(signature stats.Signature) bool { return signature.Pods == 0 })
	s.Signatures = seen
	for i := range seen {
		triageSignature(s, &seen[i])
	}
	for i := range s.Settings.Known {
		if gone, isGone := goneSignature(s, &s.Settings.Known[i]); isGone {
			s.Signatures = append(s.Signatures, gone)
		}
	}
	slices.SortStableFunc(s.Signatures, func(a, b stats.Signature) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Stage, b.Stage))
	})
}

// decision is what the settings make of one group of findings.
type decision struct {
	acceptedBy stats.Acceptance
	note, link string
}

// triageSignature calls a signature known only if every one of its groups is accepted.
func triageSignature(s *result.Summary, signature *stats.Signature) {
	signature.Status = stats.KnownSignature
	signature.Groups = slices.Clone(signature.Groups)
	for i := range signature.Groups {
		d := decideGroup(s, signature.Signature, signature.Groups[i])
		signature.Groups[i].AcceptedBy = d.acceptedBy
		if signature.Status == stats.KnownSignature {
			signature.Note = d.note
			signature.Link = d.link
		}
		if d.acceptedBy == "" {
			signature.Status = stats.NewSignature
		}
	}
}

func decideGroup(s *result.Summary, signature model.Signature, group stats.SignatureGroup) decision {
	if limitation := limitationOf(&s.Environment, s.Sandbox, signature, group); limitation != nil {
		return decision{acceptedBy: stats.AcceptedAsUnsupported, note: "unsupported: " + limitation.Reason, link: limitation.Link}
	}
	var refused decision
	for i := range s.Settings.Known {
		entry := &s.Settings.Known[i]
		if !entry.Matches(signature, group.Scenario, group.Class) {
			continue
		}
		rate := rateOfEntry(s, entry, group.Class)
		switch {
		case entry.Expired:
			refused = decision{note: "its --known entry ended on " + entry.Until, link: entry.Link}
		case entry.Rate != nil && rate.Rate > *entry.Rate && s.HasRates():
			note := fmt.Sprintf("%d of %d is over the known rate of %s", rate.Pods, rate.Of, result.GivenPercent(*entry.Rate))
			refused = decision{note: note, link: entry.Link}
		default:
			return decision{acceptedBy: stats.AcceptedAsKnown, link: entry.Link}
		}
	}
	if isWithinAllowance(s, signature.Rule) {
		return decision{acceptedBy: stats.AcceptedByAllow, note: "within --allow"}
	}
	return refused
}

// limitationOf returns what Kata does not support, if the group's findings are just that. A Kata class on the
// host's kernel has no such limits.
func limitationOf(
	env *model.Environment, sandbox model.Sandbox, signature model.Signature, group stats.SignatureGroup,
) *runtimes.Limitation {
	if rule, _ := verify.RuleNamed(signature.Rule); !rule.ShowsLimitations {
		return nil
	}
	for _, class := range env.Classes() {
		if class.Name == group.Class && class.IsKata() && cmp.Or(class.Sandbox, sandbox) != model.OnHost {
			return runtimes.LimitationOf(class.Name+" "+class.Handler, group.Scenario, signature.Message)
		}
	}
	return nil
}

// rateOfEntry is the share of one class's checked pods that an entry matches.
func rateOfEntry(s *result.Summary, entry *model.KnownIssue, class string) stats.Rate {
	pods := 0
	for i := range s.Signatures {
		for _, group := range s.Signatures[i].Groups {
			if group.Class == class && entry.Matches(s.Signatures[i].Signature, group.Scenario, class) {
				pods += group.Pods
			}
		}
	}
	// A pod has a signature for each thing that it leaked, and the ledger counts it once.
	if tripped := s.Coverage[entry.Rule][class].Tripped; tripped > 0 {
		pods = min(pods, tripped)
	}
	return stats.RateOf(pods, max(pods, s.Checked(entry.Rule, entry.Scenario, class)))
}

// goneSignature is for an entry that no finding matched, in a run that checked pods which it could have matched.
func goneSignature(s *result.Summary, entry *model.KnownIssue) (stats.Signature, bool) {
	for i := range s.Signatures {
		for _, group := range s.Signatures[i].Groups {
			if entry.Matches(s.Signatures[i].Signature, group.Scenario, group.Class) {
				return stats.Signature{}, false
			}
		}
	}
	bound := stats.RateOf(0, s.Checked(entry.Rule, entry.Scenario, entry.Class))
	gone := stats.Signature{
		Signature: model.Signature{Rule: entry.Rule, Message: cmp.Or(entry.Signature, entry.Message)},
		Status:    stats.GoneSignature,
		Link:      entry.Link,
		Bound:     &bound,
	}
	if entry.Scenario != "" {
		gone.Note = "in " + entry.Scenario
	}
	return gone, bound.Of > 0 && s.HasRates()
}

// areAllAccepted reports whether the signatures account for all of a rule's violations, and none of them fails.
// A result of an earlier release has no signatures.
func areAllAccepted(s *result.Summary, rule string) bool {
	violations := 0
	for _, signature := range s.SignaturesOf(rule) {
		if signature.Fails() {
			return false
		}
		for _, group := range signature.Groups {
			violations += group.Violations
		}
	}
	return violations > 0 && violations >= s.Anomalies[rule].Violations
}

// mayAllBeAccepted is areAllAccepted for a run in progress.
func mayAllBeAccepted(signatures []stats.Signature, rule string, run *model.RunInfo) bool {
	for i := range signatures {
		signature := signatures[i].Signature
		for _, group := range signatures[i].Groups {
			if signature.Rule == rule && group.Violations > 0 && expect(run, signature, group) == ExpectNew {
				return false
			}
		}
	}
	return true
}

// Expectation is what a run in progress will make of a finding. A later one is surer to fail nothing.
type Expectation int

// The expectations.
const (
	ExpectNew Expectation = iota
	// ExpectAllowed is accepted up to a rate, which is judged only at the end.
	ExpectAllowed
	ExpectKnown
	ExpectUnsupported
)

// expect is decideGroup for a run in progress, without --allow.
func expect(run *model.RunInfo, signature model.Signature, group stats.SignatureGroup) (expectation Expectation) {
	if limitationOf(&run.Environment, run.Sandbox, signature, group) != nil {
		return ExpectUnsupported
	}
	for _, entry := range run.Settings.Known {
		switch {
		case entry.Expired || !entry.Matches(signature, group.Scenario, group.Class):
		case entry.Rate == nil:
			return ExpectKnown
		default:
			expectation = ExpectAllowed
		}
	}
	return expectation
}

// Expect goes by the least accepted of a finding's signatures, of which it has at least one.
func Expect(run *model.RunInfo, finding *model.Finding) Expectation {
	group := stats.SignatureGroup{Scenario: finding.Scenario, Class: cmp.Or(finding.RuntimeClass, run.Environment.ClassNames()[0])}
	least := ExpectUnsupported
	for _, signature := range finding.Signatures {
		least = min(least, expect(run, signature, group))
	}
	if _, isAllowed := run.Settings.Allow[finding.Rule]; isAllowed {
		return max(least, ExpectAllowed)
	}
	return least
}
