package report

import (
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// classSections compares the classes of a run with --versus.
func classSections(s *result.Summary) []Section {
	if len(s.Classes) == 0 {
		return nil
	}
	return []Section{classLatencySection(s)}
}

// inAllClasses ends the title of a section that counts the pods of --versus too.
func inAllClasses(s *result.Summary) string {
	if len(s.Classes) == 0 {
		return ""
	}
	return ", in all classes"
}

// classOf is empty for a class that got no pods.
func classOf(s *result.Summary, name string) *stats.Class {
	if class := s.Classes[name]; class != nil {
		return class
	}
	return &stats.Class{}
}

func classLatencySection(s *result.Summary) Section {
	names := s.Environment.ClassNames()
	table := &Table{Head: append([]string{"latency"}, names...)}
	for _, other := range names[1:] {
		table.Head = append(table.Head, names[0]+" minus "+other)
	}
	for _, latency := range slices.Concat(stackedStages, []model.Latency{model.StartLatency, model.TerminateLatency}) {
		if slices.ContainsFunc(names, func(name string) bool { return classOf(s, name).Latency[latency].Count > 0 }) {
			table.add(classLatencyRow(s, names, latency)...)
		}
	}
	section := Section{Title: "The classes: medians, and their differences with 95% bounds", Table: table}
	for i, class := range s.Environment.Classes() {
		if i == 0 {
			class.Sandbox = s.Sandbox
		}
		section.addText("%s: %s, with an overhead of %s; %s.",
			class.Name, plural(classOf(s, class.Name).Pods, "pod"), class.Overhead, sandboxText(s.Simulated, class.Sandbox))
	}
	return section
}

func classLatencyRow(s *result.Summary, names []string, latency model.Latency) []string {
	row := []string{string(latency)}
	for _, name := range names {
		l := classOf(s, name).Latency[latency]
		row = append(row, fmt.Sprintf("%s (n=%s)", percentileText(l, 50), count(l.Count)))
	}
	for _, other := range names[1:] {
		d, ok := difference(s, names[0], other, latency)
		switch {
		case s.Stages.Distorted && latency.IsTimedByEvents():
			row = append(row, "distorted")
		case ok:
			row = append(row, differenceText(d))
		default:
			row = append(row, "too few samples")
		}
	}
	return row
}
