package report

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/growth"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

func wearSection(s *result.Summary) Section {
	head := []string{"action", "asked for", "reached", "right", "wrong", "failed", "not delivered"}
	section := Section{Title: "Wear of the background pods", Table: &Table{Head: head}}
	for _, action := range model.WearActions {
		asked := s.Settings.Wear[action]
		if asked == 0 {
			continue
		}
		w := s.Wear[action]
		reached := float64(w.Right+w.Wrong) / max(s.Rate.LoadSeconds, 1)
		section.Table.add(string(action), wearRateText(asked), wearRateText(reached),
			count(w.Right), count(w.Wrong), count(w.Failed), count(w.Undelivered))
		if action == model.WearRestart && reached < 0.9*asked {
			section.addText("The kubelet's back-off limits the restarts, in the end to one in 5 minutes for each pod.")
		}
		if w.LastError != "" {
			section.addText("The last error of %s: %s", action, clip(w.LastError))
		}
	}
	if load := s.Settings.BackgroundLoad; load != "" {
		section.addText("The pods were kept busy with %s work, whose results they checked.", load)
	}
	return section
}

// wearRateText is in the form of the flag.
func wearRateText(perSecond float64) string {
	if perSecond == 0 || perSecond >= 0.5 {
		return result.Number(perSecond) + "/s"
	}
	return "1/" + result.Number(1/perSecond) + "s"
}

// growthSection is in the terminal only for a run that wears its sandboxes. The findings show what grew.
func growthSection(s *result.Summary) Section {
	const mostInTerminal = 30
	head := []string{"node", "process", "resource", "tested", "grew", "after warm-up", "at the end", "an hour (95% bounds)"}
	section := Section{Title: "Growth, of the steepest process of each kind", Table: &Table{Head: head}}
	section.HTMLOnly = len(s.Settings.Wear) == 0 || len(s.Growth) > mostInTerminal
	rows := slices.Clone(s.Growth)
	slices.SortStableFunc(rows, func(a, b model.Growth) int { return cmp.Compare(b.Grew, a.Grew) })
	for i := range rows {
		g := &rows[i]
		level := func(value float64) string { return growth.Level(g.Gauge, value) }
		section.Table.add(g.Node, string(g.Component), g.Gauge.Noun(), count(g.Tested), count(g.Grew), level(g.First), level(g.Last),
			fmt.Sprintf("%s (%s to %s)", level(g.PerHour), level(g.Low), level(g.High)))
		if g.Grew > 0 && len(g.Points) > 0 {
			section.Charts = append(section.Charts, growthChart(g))
		}
	}
	return section
}

func growthChart(g *model.Growth) Chart {
	chart := Chart{
		Title:  fmt.Sprintf("The %s's %s, %s", g.Component, g.Gauge.Noun(), cmp.Or(g.Pod, g.Node)),
		XLabel: "minutes after the load began",
		YLabel: g.Gauge.Noun(),
		Series: []Series{{Alarming: true}},
	}
	unit := 1.0
	if g.Gauge == model.Memory {
		chart.YLabel, unit = "MiB", 1<<20
	}
	for _, point := range g.Points {
		chart.Series[0].add(point.Seconds/60, point.Value/unit)
	}
	return chart
}
