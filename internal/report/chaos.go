package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

func chaosSection(s *result.Summary) Section {
	head := []string{"fault", "planned", "injected", "starting / running / stopping", "shown as an exit", "as a failed start", "stuck"}
	section := Section{Title: "Chaos", Table: &Table{Head: head}}
	for _, fault := range slices.Sorted(maps.Keys(s.Chaos.Faults)) {
		f := s.Chaos.Faults[fault]
		section.Table.add(string(fault), count(f.Planned), count(f.Injected), byStageText(f.ByStage),
			shownText(f.Death), shownText(f.BootDeath), count(f.Stuck))
	}
	if f := s.Chaos.Faults[model.FreezeVM]; f != nil && f.Injected > 0 {
		section.addText("Of %s, the runtime noticed %s. %s could not be deleted until the VM was continued.",
			plural(f.Injected, "frozen VM"), count(f.Death.Count+f.BootDeath.Count), plural(f.Stuck, "pod"))
	}
	if s.Chaos.LastError != "" {
		section.addText("Last error: %s", s.Chaos.LastError)
	}
	return section
}

// shownText says how many faults showed, and how long after their signal.
func shownText(l stats.Latency) string {
	if l.Count == 0 {
		return "0"
	}
	return fmt.Sprintf("%s, after %s (max %s)", count(l.Count), percentileText(l, 50), millis(l.MaxMs))
}

func byStageText(counts map[model.FaultStage]int) string {
	var stages []string
	for _, stage := range model.FaultStages {
		stages = append(stages, count(counts[stage]))
	}
	return strings.Join(stages, " / ")
}

func restartsSection(s *result.Summary) Section {
	head := []string{"daemon", "came back", "after p50", "max", "did not", "pods starting / running / stopping"}
	section := Section{Title: "Restarts", Table: &Table{Head: head}}
	for _, daemon := range slices.Sorted(maps.Keys(s.Restarts)) {
		r := s.Restarts[daemon]
		recovery := r.Recovery
		section.Table.add(daemon, count(recovery.Count), percentileText(recovery, 50), maxText(recovery),
			count(r.NotRecovered), byStageText(r.Pods))
		if r.NotKilled > 0 {
			section.addText("%s of the %s did not happen. Last error: %s", plural(r.NotKilled, "restart"), daemon, r.LastError)
		}
	}
	return section
}

func maxText(l stats.Latency) string {
	if l.Count == 0 {
		return "-"
	}
	return millis(l.MaxMs)
}
