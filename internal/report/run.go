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
	"podchurn/internal/verify"
)

// OfRun tells the result of a churn, a check or a verify.
func OfRun(r *result.Result) *Document {
	s := &r.Summary
	d := &Document{Title: strings.TrimSpace("podchurn " + strings.Replace(string(s.Kind), string(model.Churn), "run", 1) + " " + s.RunID), Verdict: s.Verdict, Reasons: s.Reasons, Notes: s.Notes}
	d.Result, d.Suite = r, suiteName("podchurn", s.Simulated)
	switch d.Headline = whereText(s.Simulated, s.Sandbox); {
	case s.Repro != nil:
		d.Headline, d.Suite = reproHeadline(s)+"; "+d.Headline, suiteName("podchurn-repro", s.Simulated)
	case s.Kind == model.Verify && !s.Simulated:
		d.Headline = "a saved stream of " + plural(s.Pods.Created, "pod")
	case s.Kind == model.Churn && s.Settings.Shape != model.Shape{}:
		d.Headline = fmt.Sprintf("%s, as %s; %s", plural(s.Pods.Churned(), "pod"), s.Settings.Shape, d.Headline)
	case s.Kind == model.Churn:
		d.Headline = fmt.Sprintf("%s at %s of %s pods/s; %s", plural(s.Pods.Created, "pod"), result.Number(s.Rate.Achieved), result.Number(s.Rate.Requested), d.Headline)
	}
	if s.Repro != nil {
		// Its trials keep few pods, or none, so the stages of a start would mislead.
		d.add(narrowingSection(s.Repro))
	} else {
		d.add(timeSection(s))
	}
	d.add(Section{Title: "Findings", Cases: cases(s, r.Findings)}, excusesSection(s))
	d.add(wavesSection(s), rampSection(s))
	d.add(classSections(s)...)
	d.add(overTimeSection(r), podsSection(s), latencySection(s))
	d.add(slowestSections(s)...)
	d.add(deletesSection(s), thresholdsSection(s), scenariosSection(s), nodesSection(s), driftSection(s), chaosSection(s), nodeChecksSection(s))
	d.add(agentSections(s.NodeAgents, r.Findings, &s.Environment)...)
	d.add(apiSection(s))
	d.add(coverageSections(s)...)
	d.add(factsSection(s.Facts(), s.Settings.Command, s.StartedAt))
	// The trials of a repro differ on purpose, so their sums are not worth a screen.
	for i := 0; i < len(d.Sections) && s.Repro != nil; i++ {
		d.Sections[i].PageOnly = len(d.Sections[i].Cases) == 0
	}
	return d
}

func whereText(simulated bool, sandbox model.Sandbox) string {
	switch {
	case sandbox == model.NoSandbox:
		return "SIMULATED: kwok played the nodes, so no runtime was tested"
	case simulated:
		return "SIMULATED: no real cluster was tested"
	case sandbox == model.InVM:
		return "the pods ran in VMs"
	case sandbox == model.OnHost:
		return "the pods did NOT run in a VM"
	default:
		return "it is not known whether the pods ran in a VM"
	}
}

func excusesSection(s *result.Summary) Section {
	section := Section{Title: "Excused", Table: &Table{Head: []string{"explanation", "pods", "bounded", "first case, and its evidence"}}}
	for _, name := range slices.Sorted(maps.Keys(s.Excuses)) {
		e, first := s.Excuses[name], s.Excuses[name].Example
		section.Table.add(name, count(e.Pods), yesOrNo[e.Bounded], fmt.Sprintf("%s, %s: %s. Evidence: %s", first.Pod, first.Rule, clip(first.Symptom), clip(first.Evidence)))
	}
	if len(s.Excuses) > 0 {
		section.Text = []string{fmt.Sprintf("%s of %s had a bounded excuse. Over 5%% make a run inconclusive.", count(s.Pods.Excused), plural(s.Pods.Churned(), "pod"))}
	}
	return section
}

var yesOrNo = map[bool]string{true: "yes", false: "no"}

func podsSection(s *result.Summary) Section {
	p, table := &s.Pods, &Table{Head: []string{"created", "on a node", "ran", "removed", "left over", "held back", "create failed", "partly observed"}}
	if s.Kind != model.Verify || s.RecordedKind != "" {
		table.add(count(p.Created), count(p.Bound), count(p.Ran), count(p.Removed), count(p.Leftover), count(p.HeldBack), count(p.CreateFailed), count(p.PartlyObserved))
	}
	section := Section{Title: "Pods", Table: table}
	if p.Background > 0 {
		section.Text = []string{fmt.Sprintf("%s of those created and removed were background pods, of which %s came up. They time no start and no teardown.", count(p.Background), count(p.BackgroundUp))}
	}
	if p.Controls > 0 {
		section.Text = append(section.Text, fmt.Sprintf("%s went beside them, to show how the runtime reports a kill.", plural(p.Controls, "control pod")))
	}
	for _, unevenness := range s.Unevenness {
		section.Text = append(section.Text, unevenness+".")
	}
	return section
}

func latencySection(s *result.Summary) Section {
	table := &Table{Head: []string{"latency", "samples", "p50", "p90", "p99", "max", "coverage"}}
	for _, name := range model.Latencies {
		if l := s.Latency[name]; l.Count > 0 {
			table.add(string(name), count(l.Count), millis(l.P50Ms), millis(l.P90Ms), millis(l.P99Ms), millis(l.MaxMs), coverage(s, name))
		}
	}
	title := "Latency"
	if len(s.Classes) > 0 {
		title += ", of all classes together"
	}
	return Section{Title: title, Table: table, Charts: percentileCharts(s)}
}

func deletesSection(s *result.Summary) Section {
	total := 0
	for _, n := range s.DeletedAt {
		total += n
	}
	if total == 0 || s.Kind == model.Check {
		return Section{}
	}
	table, cells := &Table{}, []string(nil)
	chart := Chart{Title: "Deletes by the stage last seen", YLabel: "pods", Bars: true, Series: []Series{{}}}
	for i, stage := range model.Stages {
		n := s.DeletedAt[stage]
		table.Head, cells = append(table.Head, string(stage)), append(cells, fmt.Sprintf("%s (%s)", count(n), percent(float64(n)/float64(total))))
		chart.XTicks = append(chart.XTicks, plot.Tick{Value: float64(i), Label: string(stage)})
		chart.Series[0].add(float64(i), float64(n))
	}
	table.add(cells...)
	return Section{Title: "Where deletes landed", Table: table, Charts: []Chart{chart}}
}

func thresholdsSection(s *result.Summary) Section {
	table := &Table{Head: []string{"threshold", "outcome"}}
	for _, t := range s.Thresholds {
		table.add(t.Threshold, t.Story())
	}
	return Section{Title: "Thresholds", Table: table}
}

func scenariosSection(s *result.Summary) Section {
	if s.Scenarios[stats.Unnamed] != nil && len(s.Scenarios) == 1 {
		return Section{}
	}
	table := &Table{Head: []string{"scenario", "verdict", "pods", "decided", "why"}}
	var totals []string
	for _, group := range []struct{ verdict, word string }{{result.Pass, "passed"}, {result.Skipped, "skipped"}, {result.Fail, "failed"}} {
		names, rows := s.ScenariosThat(group.verdict), [][]string(nil)
		totals = append(totals, fmt.Sprint(len(names), " ", group.word))
		for _, name := range names {
			scenario := s.Scenarios[name]
			rows = append(rows, []string{name, scenario.Verdict, count(scenario.Pods), count(scenario.Decided), scenario.Reason})
		}
		// Those that failed go first, where a long table is not folded.
		table.Rows = append(rows, table.Rows...)
	}
	return Section{Title: "Scenarios: " + strings.Join(totals, ", "), Table: table}
}

// at shows one of a latency's percentiles.
func at(l stats.Latency, ms float64) string {
	if l.Count == 0 {
		return "-"
	}
	return millis(ms)
}

func trippedOn(n *stats.Node) (sum int) {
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
		return cmp.Or(cmp.Compare(trippedOn(s.Nodes[b]), trippedOn(s.Nodes[a])), cmp.Compare(s.Nodes[b].Start.P99Ms, s.Nodes[a].Start.P99Ms))
	})
	for _, name := range names {
		n := s.Nodes[name]
		var anomalies []string
		for _, rule := range slices.Sorted(maps.Keys(n.Tripped)) {
			anomalies = append(anomalies, fmt.Sprintf("%s %s of %s", rule, count(n.Tripped[rule]), count(n.Exposed[rule])))
		}
		table.add(name, count(n.Pods), at(n.Start, n.Start.P50Ms), at(n.Start, n.Start.P99Ms),
			at(n.Terminate, n.Terminate.P50Ms), at(n.Terminate, n.Terminate.P99Ms), cmp.Or(strings.Join(anomalies, ", "), "none"))
	}
	const mostInTerminal = 20
	return Section{Title: "Nodes, the worst first", Table: table, PageOnly: len(s.Nodes) == 1 || len(s.Nodes) > mostInTerminal}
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
	return Section{Title: "Drift", Table: table, PageOnly: true}
}

func apiSection(s *result.Summary) Section {
	section := Section{Title: "API errors (not held against the runtime)", Table: &Table{Head: []string{"verb", "cause", "errors"}}}
	for _, verb := range slices.Sorted(maps.Keys(s.API.Errors)) {
		for _, cause := range slices.Sorted(maps.Keys(s.API.Errors[verb])) {
			section.Table.add(verb, string(cause), count(s.API.Errors[verb][cause]))
		}
	}
	if s.API.OutageSeconds > 0 || s.API.Gaps > 0 {
		section.Text = append(section.Text, fmt.Sprintf("The watch was out for %ss, and had %s.", result.Number(s.API.OutageSeconds), plural(s.API.Gaps, "gap")))
	}
	if s.API.LastError != "" {
		section.Text = append(section.Text, "Last error: "+s.API.LastError)
	}
	return section
}

// ruledOutText is what a rule that never fired shows.
func ruledOutText(r stats.Rate) string {
	return fmt.Sprintf("0 of %s: under %s", count(r.Of), ceiling(r.High))
}

func coverageSections(s *result.Summary) []Section {
	brief := Section{Title: "Ruled out, at 95% confidence", Table: &Table{Head: []string{"rule", "pods that could have tripped it"}}}
	rest := Section{Title: "The other rules", Table: &Table{Head: []string{"rule", "outcome"}}, PageOnly: true}
	for _, rule := range slices.Sorted(maps.Keys(s.RuledOut)) {
		switch known, _ := verify.RuleNamed(rule); {
		case known.Headline && known.Unit == verify.Pods:
			brief.Table.add(rule, ruledOutText(s.RuledOut[rule]))
		case known.Unit == verify.Pods:
			rest.Table.add(rule, ruledOutText(s.RuledOut[rule]))
		default:
			rest.Table.add(rule, fmt.Sprintf("0 of %d %s", s.RuledOut[rule].Of, known.Unit))
		}
	}
	if n := len(rest.Table.Rows); n > 0 {
		brief.Text = append(brief.Text, fmt.Sprintf("%s held too.", plural(n, "more rule")))
	}
	unchecked := slices.Sorted(maps.Keys(s.NotChecked))
	for _, rule := range unchecked {
		rest.Table.add(rule, "not checked: "+s.NotChecked[rule])
	}
	if len(unchecked) > 0 {
		brief.Text = append(brief.Text, "Not checked: "+strings.Join(unchecked, ", ")+".")
	}
	return []Section{brief, rest}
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
	return Section{Title: "Settings and environment", Table: table, Text: []string{"To repeat it:"}, Code: command, PageOnly: true}
}
