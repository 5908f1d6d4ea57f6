package report

import (
	"fmt"
	"maps"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// dateTicks labels a few runs with their day, and with their time too if they span only a few days.
func dateTicks(runs []result.TrendRun) (ticks []plot.Tick) {
	layout := "Jan 2"
	if runs[len(runs)-1].StartedAt.Sub(runs[0].StartedAt) < 4*24*time.Hour {
		layout = "Jan 2 15:04"
	}
	stride := (len(runs) + 3) / 4
	for i := 0; i < len(runs); i += stride {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: runs[i].StartedAt.UTC().Format(layout)})
	}
	return ticks
}

// figuresSection shows the figures that changed first.
func figuresSection(g *result.TrendGroup, changes []result.TrendChange) Section {
	var changed, steady []Chart
	for i := range g.Figures {
		chart := figureChart(g, &g.Figures[i], changes)
		if len(chart.Markers) > 0 {
			changed = append(changed, chart)
		} else {
			steady = append(steady, chart)
		}
	}
	section := Section{Title: "Figures", Charts: append(changed, steady...), HTMLOnly: true}
	section.addText("A dot is a run, and the line is the fitted level, in red for a regression. " +
		"A vertical line marks the first run of a change.")
	return section
}

func figureChart(g *result.TrendGroup, figure *result.Figure, changes []result.TrendChange) Chart {
	chart := Chart{Title: figure.Name, YLabel: unitWords[figure.Unit], XTicks: dateTicks(g.Runs), XMax: float64(len(g.Runs) - 1), Small: true}
	factor := 1.0
	switch figure.Unit {
	case result.UnitMilliseconds:
		chart.YUnit = millis
	case result.UnitShare:
		factor = 100
		chart.YUnit = func(value float64) string { return result.Number(value) + "%" }
	default:
	}
	values, levels := Series{Dots: true}, Series{}
	for _, point := range figure.Points {
		values.add(float64(point.Run), factor*point.Value)
		levels.add(float64(point.Run), factor*point.Level)
	}
	for _, c := range changes {
		if c.Figure == figure.Name {
			chart.Markers = append(chart.Markers, plot.Tick{Value: float64(c.FirstIndex)})
			levels.Alarming = levels.Alarming || c.Regression
		}
	}
	if len(chart.Markers) == 1 {
		marker := &chart.Markers[0]
		marker.Label = g.Runs[int(marker.Value)].StartedAt.UTC().Format("Jan 2")
	}
	chart.Series = []Series{values, levels}
	return chart
}

// gridOf has a row for each rule that ever fired, and for each headline rule that was checked.
func gridOf(g *result.TrendGroup) *Grid {
	shown := map[string]bool{}
	for _, run := range g.Stored {
		for name := range run.Anomalies {
			shown[name] = true
		}
		for name := range run.RuledOut {
			if rule, _ := verify.RuleNamed(name); rule.Headline {
				shown[name] = true
			}
		}
	}
	grid := &Grid{From: day(g.Runs[0].StartedAt), To: day(g.Runs[len(g.Runs)-1].StartedAt)}
	for _, rule := range verify.ByLikelyCause(maps.Keys(shown)) {
		row := GridRow{Name: rule}
		for _, run := range g.Stored {
			row.Cells = append(row.Cells, gridCell(run.Summary, rule))
		}
		grid.Rows = append(grid.Rows, row)
	}
	return grid
}

func gridCell(run *result.Summary, rule string) GridCell {
	rate := verdict.RateUnderTest(run, rule)
	cell := GridCell{Tone: "clean", Text: fmt.Sprintf("%s, %s: %s", day(run.StartedAt), run.RunID, rateText(rate))}
	switch {
	case rate.Of == 0:
		cell.Tone = "unchecked"
	case rate.Pods > 0 && run.Fails(rule):
		cell.Tone = "failed"
	case rate.Pods > 0:
		cell.Tone = "fired"
	}
	return cell
}
