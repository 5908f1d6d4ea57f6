package report

import (
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// This file is the one screen that the terminal shows of a run, above its verdict.

// Brief is what the terminal shows in place of a document's sections.
type Brief struct {
	// Sections say where the time went, and answer the question of a ramp or of waves.
	Sections   []Section
	Signatures []BriefLine
	Text       []string
}

// BriefLine is a signature under its label. Failing ones come first.
type BriefLine struct{ Label, Text string }

func briefOf(s *result.Summary, found []Case) *Brief {
	b := &Brief{}
	if s.Explore == nil && s.Repro == nil {
		b.Sections = []Section{briefTime(s), briefWaves(s)}
		if len(s.Ramp) > 0 {
			b.Sections = append(b.Sections, rampSection(s))
		}
	}
	for i := range found {
		b.Signatures = append(b.Signatures, briefLines(&found[i])...)
	}
	slices.SortStableFunc(b.Signatures, func(x, y BriefLine) int { return rankOf(x.Label) - rankOf(y.Label) })
	if s.RunKind() == model.Check && s.Repro == nil {
		b.Text = append(b.Text, scenariosSection(s).Title)
	}
	if text := missedRatesText(s); text != "" {
		b.Text = append(b.Text, text)
	}
	if s.Explore != nil {
		for i, d := range s.Explore.Findings {
			b.Text = append(b.Text, fmt.Sprintf("Finding %d, %s: %s", i+1, d.Rule, featuresText(d.Features)))
		}
	}
	return b
}

// missedRatesText says how much a churn's pass is worth, by the two bugs that churn most often shows.
func missedRatesText(s *result.Summary) string {
	if s.Verdict != result.Pass || s.RunKind() != model.Churn || s.Repro != nil {
		return ""
	}
	var bounds []string
	for _, rule := range []string{"raw-signal-exit", "stuck-terminating"} {
		// The pods of --versus must not lower the bound.
		if rate := s.RateOf(rule, s.Environment.ClassNames()[0]); rate.Of > 0 && s.Anomalies[rule] == nil {
			bounds = append(bounds, rule+" under "+upperBound(rate.High))
		}
	}
	if len(bounds) == 0 {
		return ""
	}
	return "Rates at 95% confidence: " + strings.Join(bounds, ", ") + ". Rarer bugs need more pods"
}

func briefTime(s *result.Summary) Section {
	whole := timeSection(s)
	section := Section{Title: whole.Title, Stacks: whole.Stacks}
	if s.Stages.Distorted {
		section.Title += ", DISTORTED by late Events"
	}
	start := s.LatencyUnderTest(model.StartLatency)
	terminate := s.LatencyUnderTest(model.TerminateLatency)
	if start.Count+terminate.Count == 0 {
		return section
	}
	if len(section.Stacks) > 0 && !s.Stages.Distorted {
		section.Title += ", in " + plural(int(s.LatencyUnderTest(model.SandboxLatency).Count), "kept pod")
	}
	text := fmt.Sprintf("start %s; terminate %s", percentilesText(start), percentilesText(terminate))
	isMarked := func(l stats.Latency) bool { return l.Count > 0 && !stats.HasSamplesFor(99, l.Count) }
	if isMarked(start) || isMarked(terminate) {
		text += " (" + fewSamplesMark + " few samples)"
	}
	section.Text = []string{text}
	classes := s.Environment.ClassNames()
	for _, other := range classes[1:] {
		if d, ok := difference(s, classes[0], other, model.StartLatency); ok {
			section.addText("The median start of %s against %s: %s", classes[0], other, differenceText(d))
		}
	}
	return section
}

func briefWaves(s *result.Summary) Section {
	whole := wavesSection(s)
	if whole.Table == nil {
		return Section{}
	}
	return Section{Title: "The slowest wave", Table: &Table{Head: whole.Table.Head, Rows: [][]string{waveRow(&s.Waves.Slowest)}}}
}

func briefLines(c *Case) (lines []BriefLine) {
	// Results of earlier releases have no signatures.
	if len(c.Signatures) == 0 {
		return []BriefLine{{Label: c.Label, Text: c.Rule + "  " + c.Extent}}
	}
	for _, signature := range c.Signatures {
		line := BriefLine{Label: c.Label, Text: c.Rule + "  " + signature.Short}
		if c.Label == labelFail && !signature.Fails {
			line.Label = labelKnown
		}
		lines = append(lines, line)
	}
	return lines
}

func (p *page) brief(b *Brief) {
	// Only failing signatures may push the screen's top out of sight.
	const fitOnScreen, mostFailing = 5, 10
	failing := slices.DeleteFunc(slices.Clone(b.Signatures), func(line BriefLine) bool { return line.Label != labelFail })
	shown := min(len(b.Signatures), max(fitOnScreen, min(len(failing), mostFailing)))
	for i := range b.Sections {
		p.section(&b.Sections[i])
	}
	if len(b.Signatures)+len(b.Text) > 0 {
		p.line(normal, "")
	}
	for _, line := range b.Signatures[:shown] {
		p.wrap(styleOf(line.Label), line.Label+"  ", line.Text)
	}
	if more := len(b.Signatures) - shown; more > 0 {
		p.line(normal, "and "+plural(more, "more signature"))
	}
	for _, text := range b.Text {
		p.wrap(normal, "", text)
	}
}
