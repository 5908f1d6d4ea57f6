package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// OfRun reports a churn, a check, a verify, a repro or an explore.
func OfRun(r *result.Result) *Document {
	s := &r.Summary
	d := &Document{
		Title:    runTitle(s),
		Verdict:  s.Verdict,
		Headline: runHeadline(s),
		Reasons:  s.Reasons,
		Notes:    s.Notes,
		Result:   r,
		Suite:    suiteName("podchurn", s.Simulated),
	}
	findings := Section{Title: "Findings", Cases: cases(s, r.Findings)}
	d.Brief = briefOf(s, findings.Cases)
	if s.Explore != nil {
		d.Suite = suiteName("podchurn-explore", s.Simulated)
		d.add(findings)
		d.add(exploreSections(r)...)
		return d
	}
	if s.Repro != nil {
		d.Suite = suiteName("podchurn-repro", s.Simulated)
		// Its trials keep few pods, or none, so the stages of a start would mislead.
		d.add(narrowingSection(s.Repro))
	} else {
		d.add(timeSection(s))
	}
	d.add(findings, goneSection(s), excusesSection(s))
	d.add(wearSection(s), growthSection(s), wavesSection(s), rampSection(s))
	d.add(classSections(s)...)
	d.add(overTimeSection(r), podsSection(s), latencySection(s))
	d.add(slowestSections(s)...)
	d.add(deletesSection(s), thresholdsSection(s), scenariosSection(s))
	d.add(nodesSection(s), driftSection(s), chaosSection(s), restartsSection(s), nodeChecksSection(s))
	d.add(agentSections(s.NodeAgents, r.Findings, &s.Environment)...)
	d.add(apiSection(s))
	d.add(coverageSections(s)...)
	d.add(factsSection(s.Facts(), s.Settings.Command, s.StartedAt))
	if s.Repro != nil {
		// The trials differ on purpose, so their totals mean little.
		for i := range d.Sections {
			d.Sections[i].HTMLOnly = len(d.Sections[i].Cases) == 0
		}
	}
	return d
}

func runTitle(s *result.Summary) string {
	command := string(s.Kind)
	if s.Kind == model.Churn {
		command = "run"
	}
	return strings.TrimSpace("podchurn " + command + " " + s.RunID)
}

func excusesSection(s *result.Summary) Section {
	section := Section{Title: "Excused", Table: &Table{Head: []string{"explanation", "pods", "bounded", "first case, and its evidence"}}}
	for _, name := range slices.Sorted(maps.Keys(s.Excuses)) {
		excuse := s.Excuses[name]
		first := excuse.Example
		example := fmt.Sprintf("%s, %s: %s. Evidence: %s", first.Pod, first.Rule, clip(first.Symptom), clip(first.Evidence))
		section.Table.add(name, count(excuse.Pods), yesOrNo[excuse.Bounded], example)
	}
	if len(s.Excuses) > 0 {
		section.addText("%s of %s had a bounded excuse. Over 5%% make a run inconclusive.",
			count(s.Pods.Excused), plural(s.Pods.Churned(), "pod"))
	}
	return section
}

func podsSection(s *result.Summary) Section {
	p := &s.Pods
	table := &Table{Head: []string{"created", "on a node", "ran", "removed", "left over", "held back", "create failed", "partly observed"}}
	if s.RunKind() != model.Verify {
		table.add(count(p.Created), count(p.Bound), count(p.Ran), count(p.Removed),
			count(p.Leftover), count(p.HeldBack), count(p.CreateFailed), count(p.PartlyObserved))
	}
	section := Section{Title: "Pods" + inAllClasses(s), Table: table}
	if p.Background > 0 {
		section.addText("%s of those created and removed were background pods, of which %s started. They give no latency samples.",
			count(p.Background), count(p.BackgroundUp))
	}
	if p.Controls > 0 {
		section.addText("%s also ran, to show how the runtime reports a kill.", plural(p.Controls, "control pod"))
	}
	for _, unevenness := range s.Unevenness {
		section.addText("%s.", unevenness)
	}
	return section
}

func latencySection(s *result.Summary) Section {
	table := &Table{Head: []string{"latency", "samples", "p50", "p90", "p99", "max", "share of starts"}}
	for _, name := range model.Latencies {
		if l := s.LatencyUnderTest(name); l.Count > 0 {
			table.add(string(name), count(l.Count),
				percentileText(l, 50), percentileText(l, 90), percentileText(l, 99), millis(l.MaxMs), stageSampleShare(s, name))
		}
	}
	section := Section{Title: "Latency", Table: table, Charts: percentileCharts(s)}
	isMarked := func(row []string) bool { return strings.Contains(strings.Join(row, ""), fewSamplesMark) }
	if slices.ContainsFunc(table.Rows, isMarked) {
		section.Text = []string{fewSamplesText}
	}
	if len(s.Classes) > 0 {
		section.Title += " of " + classTitle(s.Environment.ClassNames()[0])
		section.addText("The API calls' latencies are of all classes: create, delete and sendLag.")
	}
	if n := s.Stages.NeverStarted; n > 0 {
		section.addText("start includes %s that never started. Each counts with the time that it waited, so start is a lower bound.",
			plural(n, "pod"))
	}
	return section
}

func deletesSection(s *result.Summary) Section {
	total := 0
	for _, n := range s.DeletedAt {
		total += n
	}
	if total == 0 || s.Kind == model.Check {
		return Section{}
	}
	table := &Table{}
	var cells []string
	chart := Chart{Title: "Deletes by the stage last seen", YLabel: "pods", Bars: true, Series: []Series{{}}}
	for i, stage := range model.Stages {
		n := s.DeletedAt[stage]
		table.Head = append(table.Head, string(stage))
		cells = append(cells, fmt.Sprintf("%s (%s)", count(n), percent(float64(n)/float64(total))))
		chart.XTicks = append(chart.XTicks, plot.Tick{Value: float64(i), Label: string(stage)})
		chart.Series[0].add(float64(i), float64(n))
	}
	table.add(cells...)
	return Section{Title: "Where deletes landed" + inAllClasses(s), Table: table, Charts: []Chart{chart}}
}

func thresholdsSection(s *result.Summary) Section {
	table := &Table{Head: []string{"threshold", "outcome"}}
	for _, t := range s.Thresholds {
		table.add(t.Threshold, t.Description())
	}
	return Section{Title: "Thresholds", Table: table}
}

func scenariosSection(s *result.Summary) Section {
	if s.Scenarios[stats.NoScenario] != nil && len(s.Scenarios) == 1 {
		return Section{}
	}
	table := &Table{Head: []string{"scenario", "verdict", "pods", "decided", "why"}}
	var totals []string
	for _, verdict := range []result.Verdict{result.Pass, result.Skipped, result.Unsupported, result.Known, result.Fail} {
		names := s.ScenariosThat(verdict)
		if len(names) == 0 && (verdict == result.Unsupported || verdict == result.Known) {
			continue
		}
		var rows [][]string
		totals = append(totals, fmt.Sprint(len(names), " ", result.ScenarioWords[verdict]))
		for _, name := range names {
			scenario := s.Scenarios[name]
			rows = append(rows, []string{name, scenario.Verdict, count(scenario.Pods), count(scenario.Decided), scenario.Reason})
		}
		// Those that failed go first, where a long table is not folded.
		table.Rows = append(rows, table.Rows...)
	}
	return Section{Title: "Scenarios" + inAllClasses(s) + ": " + strings.Join(totals, ", "), Table: table}
}

func anomalyCount(n *stats.Node) (sum int) {
	for _, pods := range n.Tripped {
		sum += pods
	}
	return sum
}

func nodesSection(s *result.Summary) Section {
	table := &Table{Head: []string{"node", "pods", "start p50", "start p99", "terminate p50", "terminate p99", "anomalies"}}
	// In a large pool only the first rows are seen, so the worst go there.
	names := slices.Sorted(maps.Keys(s.Nodes))
	slices.SortStableFunc(names, func(a, b string) int {
		x, y := s.Nodes[a], s.Nodes[b]
		return cmp.Or(cmp.Compare(anomalyCount(y), anomalyCount(x)), cmp.Compare(y.Start.P99Ms, x.Start.P99Ms))
	})
	for _, name := range names {
		n := s.Nodes[name]
		var anomalies []string
		for _, rule := range slices.Sorted(maps.Keys(n.Tripped)) {
			anomalies = append(anomalies, fmt.Sprintf("%s %s of %s", rule, count(n.Tripped[rule]), count(n.Exposed[rule])))
		}
		table.add(name, count(n.Pods), percentileText(n.Start, 50), percentileText(n.Start, 99),
			percentileText(n.Terminate, 50), percentileText(n.Terminate, 99), cmp.Or(strings.Join(anomalies, ", "), "none"))
	}
	const mostInTerminal = 20
	return Section{Title: "Nodes, the worst first", Table: table, HTMLOnly: len(s.Nodes) == 1 || len(s.Nodes) > mostInTerminal}
}

func driftSection(s *result.Summary) Section {
	table := &Table{Head: []string{"latency", "node", "early median", "late median", "rose"}}
	for _, rose := range []bool{true, false} {
		for _, d := range s.Drift {
			if d.Rose == rose {
				table.add(string(d.Latency), cmp.Or(d.Node, "all"), millis(d.EarlyMs), millis(d.LateMs), yesOrNo[d.Rose])
			}
		}
	}
	return Section{Title: "Drift", Table: table, HTMLOnly: true}
}

func apiSection(s *result.Summary) Section {
	section := Section{Title: "API errors (not held against the runtime)", Table: &Table{Head: []string{"verb", "cause", "errors"}}}
	for _, verb := range slices.Sorted(maps.Keys(s.API.Errors)) {
		for _, cause := range slices.Sorted(maps.Keys(s.API.Errors[verb])) {
			section.Table.add(verb, string(cause), count(s.API.Errors[verb][cause]))
		}
	}
	if s.API.OutageSeconds > 0 || s.API.Gaps > 0 {
		section.addText("The watch was down for %ss, and had %s.", result.Number(s.API.OutageSeconds), plural(s.API.Gaps, "gap"))
	}
	if s.API.LastError != "" {
		section.Text = append(section.Text, "Last error: "+s.API.LastError)
	}
	return section
}

func factsSection(facts []result.Fact, command string, started time.Time) Section {
	table := &Table{Head: []string{"what", "value"}}
	if !started.IsZero() {
		table.add("started", started.UTC().Format(time.RFC3339))
	}
	for _, fact := range facts {
		if fact.Value != "" {
			table.add(fact.Name, fact.Value)
		}
	}
	return Section{Title: "Settings and environment", Table: table, Text: []string{"To repeat it:"}, Code: command, HTMLOnly: true}
}
