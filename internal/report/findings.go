package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

const (
	examplesPerRule = 5
	longestText     = 600
)

// The labels of a case.
const (
	labelFail    = "FAIL"
	labelKnown   = "KNOWN"
	labelAllowed = "ALLOWED"
	labelWarn    = "WARN"
)

func rankOf(label string) int {
	return slices.Index([]string{labelFail, labelKnown, labelAllowed, labelWarn}, label)
}

// cases puts what fails the run first, and of that the likeliest cause.
func cases(s *result.Summary, findings []model.Finding) []Case {
	var all []Case
	for _, rule := range verify.ByLikelyCause(maps.Keys(s.Anomalies)) {
		all = append(all, caseOf(s, rule, findings))
	}
	slices.SortStableFunc(all, func(a, b Case) int { return rankOf(a.Label) - rankOf(b.Label) })
	return all
}

func caseOf(s *result.Summary, rule string, findings []model.Finding) Case {
	anomaly := s.Anomalies[rule]
	signatures := failingFirst(s.SignaturesOf(rule))
	c := newCase(rule, nil)
	c.Examples = examplesOf(rule, signatures, findings)
	c.Extent = leakingPodsText(s, rule) + extentText(rule, anomalyUnderTest(s, rule)) + leakedAmountsText(rule, s.NodeAgents)
	if !s.HasRates() {
		c.Extent = plural(anomaly.Pods, strings.TrimSuffix(verify.UnitOf(rule), "s"))
	}
	c.Extent += verdict.DescribeClasses(s, rule)
	for i := range signatures {
		c.Signatures = append(c.Signatures, caseSignature(&signatures[i]))
	}
	_, hasAllowance := s.Settings.Allow[rule]
	switch {
	case anomaly.Violations == 0:
		c.Label = labelWarn
	case s.Fails(rule):
		known, _ := verify.RuleNamed(rule)
		c.Explanation += prefixed(" Public reports: ", strings.Join(known.Links(), " "))
	case hasAllowance:
		c.Label = labelAllowed
	default:
		c.Label = labelKnown
	}
	return c
}

// anomalyUnderTest has the rate of the class under test, unless only other classes tripped the rule.
func anomalyUnderTest(s *result.Summary, rule string) *stats.Anomaly {
	anomaly := *s.Anomalies[rule]
	if rate := anomaly.ByClass[s.Environment.ClassNames()[0]]; rate.Pods > 0 {
		anomaly.Rate = rate
	}
	return &anomaly
}

// leakingPodsText counts the pods of a rule whose rate is over nodes.
func leakingPodsText(s *result.Summary, name string) string {
	rule, _ := verify.RuleNamed(name)
	total := s.Coverage.Total(name)
	if rule.Unit == verdict.LedgerUnit(s, rule) || total.Tripped == 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s, on ", count(total.Tripped), plural(total.Checked(), "pod"))
}

// examplesOf takes one finding of each signature, and then more of the rule's up to examplesPerRule.
func examplesOf(rule string, signatures []stats.Signature, findings []model.Finding) (examples []Example) {
	var chosen []int
	for i := range signatures {
		k := slices.IndexFunc(findings, func(f model.Finding) bool { return slices.Contains(f.Signatures, signatures[i].Signature) })
		if k >= 0 && !slices.Contains(chosen, k) {
			chosen = append(chosen, k)
		}
	}
	for k := range findings {
		if findings[k].Rule == rule && len(chosen) < examplesPerRule && !slices.Contains(chosen, k) {
			chosen = append(chosen, k)
		}
	}
	for _, k := range chosen {
		examples = append(examples, exampleOf(&findings[k]))
	}
	return examples
}

func newCase(rule string, findings []model.Finding) Case {
	c := Case{Label: labelFail, Rule: rule}
	if known, ok := verify.RuleNamed(rule); ok {
		c.Explanation = known.Summary + " " + known.Cause
	}
	c.Examples = examplesOf(rule, nil, findings)
	return c
}

func extentText(rule string, a *stats.Anomaly) string {
	text := fmt.Sprintf("%s of %s %s", count(a.Pods), count(a.Of), verify.UnitOf(rule))
	if verify.UnitOf(rule) != verify.Pods {
		return text
	}
	text += fmt.Sprintf(" (%s; 95%% bounds %s to %s)", percent(a.Rate.Rate), percent(a.Low), percent(a.High))
	text += distributionText("on", "nodes", a.ByNode)
	if _, isStream := a.ByScenario[stats.NoScenario]; !isStream {
		text += distributionText("in", "scenarios", a.ByScenario)
	}
	if !a.FirstAt.IsZero() {
		text += ", first at " + a.FirstAt.UTC().Format(time.DateTime) + " UTC"
	}
	return text
}

// distributionText says which nodes or scenarios had the findings.
func distributionText(preposition, things string, rates map[string]stats.Rate) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(rates)), func(name string) bool { return rates[name].Pods == 0 })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rates[b].Pods, rates[a].Pods) })
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return fmt.Sprintf(", all %s %s", preposition, names[0])
	case len(names) <= 3:
		last := len(names) - 1
		return fmt.Sprintf(", %s %s and %s", preposition, strings.Join(names[:last], ", "), names[last])
	default:
		return fmt.Sprintf(", %s %d %s (most %s %s)", preposition, len(names), things, preposition, names[0])
	}
}

func exampleOf(f *model.Finding) Example {
	var subject []string
	for _, part := range [][2]string{{"pod", f.Pod}, {"container", f.Container}, {"class", f.RuntimeClass}, {"node", f.Node}} {
		if part[1] != "" {
			subject = append(subject, part[0]+" "+part[1])
		}
	}
	e := Example{
		Subject:   cmp.Or(strings.Join(subject, ", "), "the run"),
		Detail:    clip(f.Detail),
		Sandboxes: f.Sandboxes,
		Left:      leakedLines(f.Left),
		Log:       f.Log,
	}
	for _, step := range f.Timeline {
		when := fmt.Sprintf("%+.2fs", step.Seconds)
		if step.Record > 0 {
			when = fmt.Sprint("record ", step.Record)
		}
		e.Timeline = append(e.Timeline, TimelineLine{When: when, What: clip(step.What), Offending: step.Offending})
	}
	for _, event := range f.Events {
		e.Events = append(e.Events, clip(event.Reason+": "+event.Message))
	}
	const longestStatus = 16 << 10
	if status, err := json.MarshalIndent(f.Status, "", "  "); f.Status != nil && err == nil && len(status) < longestStatus {
		e.Status = string(status)
	}
	return e
}

// lines is an example as plain text.
func (e *Example) lines() []string {
	lines := []string{e.Subject + ": " + e.Detail}
	width := 0
	for _, m := range e.Timeline {
		width = max(width, len(m.When))
	}
	for _, m := range e.Timeline {
		line := fmt.Sprintf("  %*s  %s", width, m.When, m.What)
		if m.Offending {
			line += "   <- here"
		}
		lines = append(lines, line)
	}
	for _, part := range []struct {
		label string
		lines []string
	}{{"event", e.Events}, {"sandbox", e.Sandboxes}, {"left", e.Left}, {"log", logExcerpt(e.Log)}} {
		for _, line := range part.lines {
			lines = append(lines, "  "+part.label+" "+line)
		}
	}
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	return lines
}
