package report

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// classSections sets the classes of a run with --versus side by side.
func classSections(s *result.Summary) []Section {
	if len(s.Classes) == 0 {
		return nil
	}
	names := s.Environment.ClassNames()
	of := func(name string) *stats.Class { return cmp.Or(s.Classes[name], &stats.Class{}) }
	medians := Section{Title: "The classes: medians, and their differences with 95% bounds", Table: &Table{Head: append([]string{"latency"}, names...)}}
	for _, other := range names[1:] {
		medians.Table.Head = append(medians.Table.Head, names[0]+" minus "+other)
	}
	for _, latency := range slices.Concat(stackedStages, []model.Latency{model.StartLatency, model.TerminateLatency}) {
		row := []string{string(latency)}
		for _, name := range names {
			l := of(name).Latency[latency]
			row = append(row, fmt.Sprintf("%s (n=%s)", at(l, l.P50Ms), count(l.Count)))
		}
		for _, other := range names[1:] {
			switch d, ok := difference(s, names[0], other, latency); {
			case s.Stages.Distorted && latency.RestsOnEvents():
				row = append(row, "distorted")
			case ok:
				row = append(row, differenceText(d))
			default:
				row = append(row, "too few samples")
			}
		}
		if s.Latency[latency].Count > 0 {
			medians.Table.add(row...)
		}
	}
	for i, class := range s.Environment.Classes() {
		if i == 0 {
			class.Sandbox = s.Sandbox
		}
		medians.Text = append(medians.Text, fmt.Sprintf("%s: %s, with an overhead of %s; %s.", class.Name, plural(of(class.Name).Pods, "pod"), class.Overhead, whereText(s.Simulated, class.Sandbox)))
	}

	rates := &Table{Head: append([]string{"rule"}, names...)}
	for _, name := range verify.RuleNames() {
		row := []string{name}
		for _, class := range names {
			row = append(row, rateText(stats.Rate{Pods: of(class).Tripped[name], Of: of(class).Exposed[name]}))
		}
		if rule, _ := verify.RuleNamed(name); rule.Unit == verify.Pods && (rule.Headline && s.RuledOut[name].Of > 0 || s.Anomalies[name] != nil) {
			rates.add(row...)
		}
	}
	return []Section{medians, {Title: "The classes: pods that tripped a rule, of those that could", Table: rates}}
}
