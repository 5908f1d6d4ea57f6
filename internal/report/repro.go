package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// This file tells what a repro found. Each claim comes with its counts.

func trialLine(title string, c result.Count) string {
	return fmt.Sprintf("  %-24s%s of %s showed it", title, count(c.Pods), plural(c.Of, "pod"))
}

// TrialProgress shows a trial that is still going.
func (t *Terminal) TrialProgress(title string, c result.Count, left time.Duration) {
	t.progressLine(trialLine(title, c) + " so far; " + clock(left) + " of the budget left")
}

// TrialDone shows one that has ended.
func (t *Terminal) TrialDone(title string, c result.Count, took time.Duration) {
	t.Status(trialLine(title, c) + ", in " + clock(took))
}

// Answer shows a question as soon as it is answered.
func (t *Terminal) Answer(q *result.Question) {
	t.write(false, func(p *page) { p.wrap(bold, "", answerSentence(q, asIs)) })
}

func asIs(name string) string { return name }

// describeAnswer says which pods a count is of. quote is for the names that a user or a cluster chose.
func describeAnswer(factor result.Factor, name string, quote func(string) string) string {
	switch {
	case factor == result.NodeFactor:
		return "on node " + quote(name)
	case factor == result.ScenarioFactor:
		return "in scenario " + quote(name)
	case factor == result.RuntimeFactor && name == model.NoRuntimeClass:
		return "on the default runtime"
	case factor == result.RuntimeFactor:
		return "on " + quote(name)
	}
	return cmp.Or(map[string]string{
		result.LeftAlone: "when left alone", result.Alone: "one at a time", result.BesideOthers: "beside other pods", string(model.Terminated): "when deleted after it had ended",
	}[name], "when deleted while "+name)
}

// conclusion is a question's answer in a few words.
func conclusion(q *result.Question) string {
	showing := q.Showing()
	isOnly := func(name string) bool { return q.Answer == result.Confined && slices.Equal(showing, []string{name}) }
	switch {
	case q.Answer == result.Unknown:
		return "too few pods to tell"
	case q.Factor == result.StageFactor && slices.Contains(showing, result.LeftAlone):
		return "it needs no delete"
	case q.Factor == result.StageFactor && isOnly(q.Chosen):
		return "it shows only " + describeAnswer(q.Factor, q.Chosen, asIs)
	case q.Factor == result.StageFactor && q.Answer == result.Confined:
		return "it needs a delete, and shows readily " + describeAnswer(q.Factor, q.Chosen, asIs)
	case q.Factor == result.CompanyFactor && isOnly(result.BesideOthers):
		return "it needs other pods beside it"
	case q.Factor == result.CompanyFactor:
		return "it needs no other pod"
	case q.Factor == result.RuntimeFactor && slices.Contains(showing, model.NoRuntimeClass):
		return "the default runtime shows it too"
	case q.Factor == result.RuntimeFactor:
		return "the default runtime does not show it"
	case q.Answer == result.Confined && len(showing) == 1:
		return "it keeps to one " + string(q.Factor)
	case q.Answer == result.Confined:
		return "it keeps to " + plural(len(showing), string(q.Factor))
	}
	return "it does not keep to one " + string(q.Factor)
}

// evidence lists a question's counts, and sums up those beyond the first few.
func evidence(q *result.Question, quote func(string) string) string {
	const most = 6
	counts, parts := q.Counts, []string(nil)
	if len(counts) > most {
		counts = counts[:max(min(len(q.Showing()), most-1), 1)]
	}
	for _, c := range counts {
		parts = append(parts, fmt.Sprintf("%s of %s %s", count(c.Pods), count(c.Of), describeAnswer(q.Factor, c.Name, quote)))
	}
	var rest stats.Rate
	for _, c := range q.Counts[len(counts):] {
		rest.Pods, rest.Of = rest.Pods+c.Pods, rest.Of+c.Of
	}
	if rest.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s in the %s", rateText(rest), plural(len(q.Counts)-len(counts), "other "+string(q.Factor))))
	}
	if q.IsStored {
		return strings.Join(parts, ", ") + " (in the stored run)"
	}
	return cmp.Or(strings.Join(parts, ", "), "the budget was spent")
}

func answerSentence(q *result.Question, quote func(string) string) string {
	if q.Answer == result.Unknown {
		return fmt.Sprintf("%s, %s: %s", factorTitles[q.Factor], conclusion(q), evidence(q, quote))
	}
	return conclusion(q) + ": " + evidence(q, quote)
}

var factorTitles = map[result.Factor]string{
	result.NodeFactor: "which node", result.ScenarioFactor: "which scenario", result.StageFactor: "which stage",
	result.CompanyFactor: "alone or not", result.RuntimeFactor: "which runtime",
}

func storedText(r *result.Repro) string {
	return fmt.Sprintf("%s %s (%s)", rateText(r.Stored), r.Unit, percent(r.Stored.Rate))
}

// sightings says how often a repro's first trials showed the fault.
func sightings(r *result.Repro) string {
	var parts []string
	if c := r.Replayed; c.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s with the offenders' plans", count(c.Pods), plural(c.Of, "pod")))
	}
	if r.Tried.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s %s under the stored run's load", rateText(r.Tried), r.Unit))
	}
	return cmp.Or(strings.Join(parts, ", and "), "no try that counts")
}

// ReproReasons are the reasons of a repro's verdict. inconclusiveReason says why it could not tell, if so.
func ReproReasons(s *result.Summary, inconclusiveReason string) []string {
	r := s.Repro
	if r.Reproduced {
		reasons := []string{fmt.Sprintf("%s was reproduced: %s; the stored run had %s", r.Rule, sightings(r), storedText(r))}
		for i := range r.Questions {
			reasons = append(reasons, answerSentence(&r.Questions[i], asIs))
		}
		return reasons
	}
	reasons := []string{fmt.Sprintf("%s was not seen: %s", r.Rule, sightings(r))}
	if r.Tried.Of > 0 {
		reasons = append(reasons, fmt.Sprintf("that rules out a rate over %s, at 95%% confidence; the stored run had %s", ceiling(r.Tried.High), storedText(r)))
	}
	if inconclusiveReason != "" {
		reasons = append(reasons, inconclusiveReason)
	}
	return reasons
}

func reproHeadline(s *result.Summary) string {
	outcome := cmp.Or(map[result.Verdict]string{result.Fail: "reproduced", result.Pass: "ruled out"}[s.Verdict], "neither reproduced nor ruled out")
	return fmt.Sprintf("%s of %s is %s, in %s", s.Repro.Rule, s.Repro.StoredRunID, outcome, plural(s.Pods.Created, "pod"))
}

func narrowingSection(r *result.Repro) Section {
	section := Section{Title: "What the fault needs", Table: &Table{Head: []string{"question", "answer", "pods that showed it"}}, PageOnly: true}
	if !r.Reproduced {
		return section
	}
	for i := range r.Questions {
		q := &r.Questions[i]
		section.Table.add(factorTitles[q.Factor], conclusion(q), evidence(q, asIs))
	}
	rule, _ := verify.RuleNamed(r.Rule)
	section.Text = []string{"Expected: " + rule.Expected, fmt.Sprintf("%s, in this folder, is the bug report.", result.IssueFile)}
	return section
}
