package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

const storedRunName = "the stored run"

func trialLine(title string, c result.Count) string {
	return fmt.Sprintf("  %-24s%s of %s showed it", title, count(c.Pods), plural(c.Of, "pod"))
}

// TrialProgress shows a trial that is still going.
func (t *Terminal) TrialProgress(title string, c result.Count, left time.Duration) {
	t.progressLine(trialLine(title, c) + " so far; " + durationText(left) + " of the budget left")
}

// TrialDone shows one that has ended.
func (t *Terminal) TrialDone(title string, c result.Count, took time.Duration) {
	t.Status(trialLine(title, c) + ", in " + durationText(took))
}

// Answer shows a question as soon as it is answered.
func (t *Terminal) Answer(q *result.Question) {
	t.write(false, func(p *page) { p.wrap(bold, "", answerSentence(q)) })
}

func unquoted(name string) string { return name }

// describeGroup says which pods a count covers. quote is applied to the names that a user or a cluster chose.
func describeGroup(factor result.Factor, name string, quote func(string) string) string {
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
	switch name {
	case result.LeftAlone:
		return "when left alone"
	case result.Alone:
		return "one at a time"
	case result.BesideOthers:
		return "beside other pods"
	case string(model.Terminated):
		return "when deleted after it had ended"
	}
	return "when deleted while " + name
}

// conclusion is a question's answer in a few words.
func conclusion(q *result.Question) string {
	showing := q.Showing()
	preposition := "in"
	if q.Factor == result.NodeFactor {
		preposition = "on"
	}
	isOnly := func(name string) bool { return q.Answer == result.Confined && slices.Equal(showing, []string{name}) }
	switch {
	case q.Answer == result.Unknown:
		return "too few pods to tell"
	case q.Factor == result.StageFactor && slices.Contains(showing, result.LeftAlone):
		return "it needs no delete"
	case q.Factor == result.StageFactor && isOnly(q.Chosen):
		return "it occurs only " + describeGroup(q.Factor, q.Chosen, unquoted)
	case q.Factor == result.StageFactor && q.Answer == result.Confined:
		return "it needs a delete, and occurs often " + describeGroup(q.Factor, q.Chosen, unquoted)
	case q.Factor == result.CompanyFactor && isOnly(result.BesideOthers):
		return "it needs other pods beside it"
	case q.Factor == result.CompanyFactor:
		return "it needs no other pod"
	case q.Factor == result.RuntimeFactor && slices.Contains(showing, model.NoRuntimeClass):
		return "the default runtime shows it too"
	case q.Factor == result.RuntimeFactor:
		return "the default runtime does not show it"
	case q.Answer == result.Confined && len(showing) == 1:
		return "it occurs only " + preposition + " one " + string(q.Factor)
	case q.Answer == result.Confined:
		return "it occurs only " + preposition + " " + plural(len(showing), string(q.Factor))
	}
	return "it is not limited to one " + string(q.Factor)
}

// evidence lists a question's counts, and sums up those beyond the first few.
func evidence(q *result.Question, quote func(string) string, storedRun string) string {
	const most = 6
	counts := q.Counts
	if len(counts) > most {
		counts = counts[:max(min(len(q.Showing()), most-1), 1)]
	}
	var parts []string
	for _, c := range counts {
		parts = append(parts, fmt.Sprintf("%s of %s %s", count(c.Pods), count(c.Of), describeGroup(q.Factor, c.Name, quote)))
	}
	var rest stats.Rate
	for _, c := range q.Counts[len(counts):] {
		rest.Pods += c.Pods
		rest.Of += c.Of
	}
	if rest.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s in the %s", rateText(rest), plural(len(q.Counts)-len(counts), "other "+string(q.Factor))))
	}
	switch {
	case q.IsStored:
		return strings.Join(parts, ", ") + " (in " + storedRun + ")"
	case len(parts) == 0:
		return "the budget was spent"
	}
	return strings.Join(parts, ", ")
}

func answerSentence(q *result.Question) string {
	if q.Answer == result.Unknown {
		return fmt.Sprintf("%s, %s: %s", factorTitles[q.Factor], conclusion(q), evidence(q, unquoted, storedRunName))
	}
	return conclusion(q) + ": " + evidence(q, unquoted, storedRunName)
}

var factorTitles = map[result.Factor]string{
	result.NodeFactor: "which node", result.ScenarioFactor: "which scenario", result.StageFactor: "which stage",
	result.CompanyFactor: "alone or not", result.RuntimeFactor: "which runtime",
}

func storedText(r *result.Repro) string {
	return fmt.Sprintf("%s %s (%s)", rateText(r.Stored), r.Unit, percent(r.Stored.Rate))
}

// trialCountsText says how often a repro's first trials tripped the rule. storedRun is what the reader calls that run.
func trialCountsText(r *result.Repro, storedRun string) string {
	var parts []string
	if c := r.Replayed; c.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s created and deleted like the affected ones", count(c.Pods), plural(c.Of, "pod")))
	}
	if underLoad := (stats.Rate{Pods: r.Tried.Pods, Of: r.Tried.Of - r.TriedInReplay}); underLoad.Of > 0 {
		parts = append(parts, fmt.Sprintf("%s %s under %s's load", rateText(underLoad), r.Unit, storedRun))
	}
	if len(parts) == 0 {
		return "no trial was conclusive"
	}
	return strings.Join(parts, ", and ")
}

// ReproReasons are the reasons of a repro's verdict. inconclusiveReason says why it could not tell, if so.
func ReproReasons(s *result.Summary, inconclusiveReason string) []string {
	r := s.Repro
	counts := trialCountsText(r, storedRunName)
	if r.Reproduced {
		reasons := []string{fmt.Sprintf("%s was reproduced: %s; the stored run had %s", r.Rule, counts, storedText(r))}
		for i := range r.Questions {
			reasons = append(reasons, answerSentence(&r.Questions[i]))
		}
		if len(r.Removed) > 0 {
			reasons = append(reasons, "it shows without "+strings.Join(r.Removed, ", "))
		}
		return reasons
	}
	reasons := []string{fmt.Sprintf("%s was not seen: %s", r.Rule, counts)}
	if r.Tried.Of > 0 {
		reasons = append(reasons, fmt.Sprintf("that rules out a rate over %s, at 95%% confidence; the stored run had %s",
			upperBound(r.Tried.High), storedText(r)))
	}
	if inconclusiveReason != "" {
		reasons = append(reasons, inconclusiveReason)
	}
	return reasons
}

func reproHeadline(s *result.Summary) string {
	outcome := "neither reproduced nor ruled out"
	switch s.Verdict {
	case result.Fail:
		outcome = "reproduced"
	case result.Pass:
		outcome = "ruled out"
	}
	return fmt.Sprintf("%s of %s is %s, in %s", s.Repro.Rule, s.Repro.StoredRunID, outcome, plural(s.Pods.Created, "pod"))
}

func narrowingSection(r *result.Repro) Section {
	section := Section{Title: "What the finding depends on", HTMLOnly: true}
	if !r.Reproduced {
		return section
	}
	section.Table = &Table{Head: []string{"question", "answer", "pods that showed it"}}
	for i := range r.Questions {
		q := &r.Questions[i]
		section.Table.add(factorTitles[q.Factor], conclusion(q), evidence(q, unquoted, storedRunName))
	}
	rule, _ := verify.RuleNamed(r.Rule)
	const whereToFindIt = "%s, in this folder, is the bug report. Attach %s when you file it."
	section.Text = []string{"Expected: " + rule.Expected, fmt.Sprintf(whereToFindIt, result.IssueFile, result.ScriptFile)}
	return section
}
