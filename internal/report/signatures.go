package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/known"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

var _ = register(result.KnownFile, func(d *Document) ([]byte, error) {
	if d.Result == nil || d.KeepsKnownFile || !proposesKnownFile(&d.Result.Summary) {
		return nil, nil
	}
	return known.Propose(&d.Result.Summary)
})

// proposesKnownFile is false for a run in progress, which may yet end within a known rate.
func proposesKnownFile(s *result.Summary) bool {
	return s.Repro == nil && (s.Finished || s.Interrupted || s.Kind == model.Verify)
}

// failingFirst orders a rule's signatures.
func failingFirst(signatures []stats.Signature) []stats.Signature {
	rank := func(s *stats.Signature) int {
		return slices.Index([]bool{s.Fails(), s.Status == stats.NewSignature, true}, true)
	}
	slices.SortStableFunc(signatures, func(a, b stats.Signature) int { return cmp.Compare(rank(&a), rank(&b)) })
	return signatures
}

func caseSignature(s *stats.Signature) CaseSignature {
	const longest = 120
	where := whereText(s) + ": "
	room := max(longest-len(where), longest/2)
	return CaseSignature{
		Status: string(s.Status),
		Text:   signatureText(s),
		Short:  where + phrase.ShortenMiddle(s.Message, room),
		Fails:  s.Fails(),
	}
}

// signatureText is a signature as one line: where it showed, what it says, and why it has its status.
func signatureText(s *stats.Signature) string {
	return whereText(s) + ": " + s.Message + remarkText(s)
}

func whereText(s *stats.Signature) string {
	text := plural(s.Pods, "pod") + ", " + string(s.Stage)
	if s.Stage == "" {
		text = plural(s.Pods, "time")
	}
	var scenarios []string
	for _, group := range s.Groups {
		if group.Scenario != "" && !slices.Contains(scenarios, group.Scenario) {
			scenarios = append(scenarios, group.Scenario)
		}
	}
	return text + prefixed(", in ", phrase.Few(scenarios, 3))
}

// violationsIn has a line for each signature with which the scenario violated a rule.
func violationsIn(s *result.Summary, scenario string) (lines []string) {
	isViolation := func(group stats.SignatureGroup) bool { return group.Scenario == scenario && group.Violations > 0 }
	for i := range s.Signatures {
		if signature := &s.Signatures[i]; slices.ContainsFunc(signature.Groups, isViolation) {
			lines = append(lines, signature.Rule+": "+signature.Message+remarkText(signature))
		}
	}
	return lines
}

func remarkText(s *stats.Signature) string {
	remark := strings.TrimPrefix(prefixed("; ", s.Note)+prefixed("; ", s.Link), "; ")
	if remark == "" {
		return ""
	}
	return " [" + remark + "]"
}

func goneSection(s *result.Summary) Section {
	table := &Table{Head: []string{"rule", "now", "message"}}
	for i := range s.Signatures {
		if signature := &s.Signatures[i]; signature.Bound != nil {
			table.add(signature.Rule, ruledOutText(*signature.Bound), cmp.Or(signature.Message, "any")+remarkText(signature))
		}
	}
	return Section{Title: "Known, and gone from this run", Table: table}
}

func signatureChangesSection(changes []result.SignatureChange, before, now string) Section {
	table := &Table{Head: []string{"signature", "rule", before, now, "message"}}
	for _, c := range changes {
		status := string(c.Status)
		if c.Regression {
			status += ", REGRESSION"
		} else if !c.Fails && c.Status != stats.GoneSignature {
			status += ", fails nothing"
		}
		nowText := rateText(c.Now)
		if c.Status == stats.GoneSignature {
			nowText = ruledOutText(c.Now)
		}
		table.add(status, c.Rule+prefixed(" on ", c.Class), rateText(c.Before), nowText, c.Message)
	}
	return Section{Title: "Signatures", Table: table}
}

// addSignatures adds a case for each. One that is only a warning, or known, or gone, passes.
func (s *junitSuite) addSignatures(signatures []stats.Signature) {
	for i := range signatures {
		signature := &signatures[i]
		name := fmt.Sprintf("signature %s%s: %s", signature.Rule, prefixed(", ", string(signature.Stage)), signature.Message)
		switch {
		case signature.Bound != nil:
			s.add(name+prefixed(", ", signature.Note), result.Pass, "gone, "+ruledOutText(*signature.Bound)+remarkText(signature))
		case signature.Fails():
			s.add(name, result.Fail, "new, "+signatureText(signature))
		default:
			s.add(name, result.Pass, string(signature.Status)+", "+signatureText(signature))
		}
	}
}
