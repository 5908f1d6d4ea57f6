package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// OfTrend tells what changed over many runs.
func OfTrend(t *result.Trend) *Document {
	d := &Document{Title: "podchurn trend", Verdict: t.Verdict, Reasons: trendReasons(t), Headline: "no run"}
	if len(t.Groups) > 0 {
		runs := t.Groups[0].Runs
		d.Headline = fmt.Sprintf("%s from %s to %s, the latest being %s", plural(len(runs), "run"), day(runs[0].StartedAt), day(runs[len(runs)-1].StartedAt), runs[len(runs)-1].RunID)
	}
	if t.Simulated {
		d.Headline += "; SIMULATED"
	}
	if n := len(t.LeftOut); n > 0 {
		d.Headline += fmt.Sprintf("; %s left out", plural(n, "folder"))
	}
	for i, g := range t.Groups {
		if len(g.Figures) == 0 {
			continue
		}
		changes := slices.DeleteFunc(slices.Clone(t.Changes), func(c result.TrendChange) bool { return c.Group != i })
		sections := []Section{changesSection(g, changes), {Title: "Rules by run", Grid: gridOf(g), PageOnly: true}, figuresSection(g, changes)}
		for k := 0; k < len(sections) && i > 0; k++ {
			sections[k].Title += fmt.Sprintf(", of load %d", i+1)
		}
		d.add(sections...)
	}
	d.add(leftOutSection(t), Section{Title: "What counts as a change", PageOnly: true, Text: []string{fmt.Sprintf(
		"One that is beyond the noise from run to run, so that about %s of steady histories would show any; and over %s, and for a latency over %s. "+
			"A failure on a rule that no earlier run violated counts at any size. A warning's rate fails nothing.",
		percent(result.TrendAlpha), result.GivenPercent(t.Sizes.Relative), t.Sizes.Latency)}})
	return d
}

func day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

func amount(unit result.FigureUnit, value float64) string {
	switch unit {
	case result.UnitMilliseconds:
		return millis(value)
	case result.UnitShare:
		return percent(value)
	default:
		return result.Number(value) + " " + unitWords[unit]
	}
}

var unitWords = map[result.FigureUnit]string{result.UnitPerPod: "a pod", result.UnitPerNode: "a node", result.UnitMiBPerNode: "MiB a node"}

func extentOf(c *result.TrendChange) string {
	text := fmt.Sprintf("from %s to %s", amount(c.Unit, c.Before), amount(c.Unit, c.After))
	switch isRatio := c.Unit == result.UnitMilliseconds; {
	case c.Kind == result.CreepChange && isRatio:
		return fmt.Sprintf("%s (%+.1f%% a run, over %d)", text, 100*(math.Pow(c.After/c.Before, 1/float64(c.Runs))-1), c.Runs)
	case c.Kind == result.CreepChange:
		return fmt.Sprintf("%s (over %d runs)", text, c.Runs)
	case isRatio:
		return fmt.Sprintf("%s (%+.0f%%)", text, 100*(c.After/c.Before-1))
	}
	return text
}

func sinceThen(c *result.TrendChange) string {
	if latest := amount(c.Unit, c.Latest); latest != amount(c.Unit, c.After) {
		return ", and is now at " + latest
	}
	return ""
}

func environmentText(c *result.TrendChange) string {
	var parts []string
	for _, d := range c.Environment {
		part := fmt.Sprintf("%s from %s to %s", d.What, cmp.Or(clip(d.Before), "none"), cmp.Or(clip(d.After), "none"))
		if d.Run != c.FirstRun {
			part += ", in " + d.Run
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "nothing that podchurn records")
}

// trendReasons tells the regressions that began in one run together, by the plainest of their figures.
func trendReasons(t *result.Trend) (reasons []string) {
	regressions := slices.DeleteFunc(slices.Clone(t.Changes), func(c result.TrendChange) bool { return !c.Regression })
	// The whole of a start or a teardown leads its parts.
	isPart := func(c result.TrendChange) int {
		return map[bool]int{true: 1}[c.Unit == result.UnitMilliseconds && !strings.HasPrefix(c.Figure, "start.") && !strings.HasPrefix(c.Figure, "terminate.")]
	}
	slices.SortStableFunc(regressions, func(a, b result.TrendChange) int { return cmp.Compare(isPart(a), isPart(b)) })
	for len(regressions) > 0 {
		lead := regressions[0]
		var others []string
		regressions = slices.DeleteFunc(regressions[1:], func(c result.TrendChange) bool {
			apart := max(c.FirstIndex-lead.FirstIndex, lead.FirstIndex-c.FirstIndex)
			isAlike := c.Group == lead.Group && c.Unit == lead.Unit && c.Unit != result.UnitShare && c.Kind == lead.Kind && (apart <= 1 || c.Kind == result.CreepChange)
			if isAlike {
				others = append(others, c.Figure)
			}
			return isAlike
		})
		reasons = append(reasons, fmt.Sprintf("%s %s %s, first in %s (%s)%s. What changed there: %s", lead.Figure, map[result.ChangeKind]string{result.StepChange: "stepped", result.CreepChange: "crept"}[lead.Kind],
			extentOf(&lead), lead.FirstRun, day(lead.FirstAt), sinceThen(&lead)+remark("; so did ", phrase.Few(others, 5)), environmentText(&lead)))
	}
	if t.InconclusiveReason != "" {
		return append(reasons, t.InconclusiveReason)
	} else if len(reasons) == 0 {
		return []string{fmt.Sprintf("no regression stands in the latest run, of %s", plural(len(t.Groups[0].Figures), "figure"))}
	}
	return reasons
}

func changesSection(g *result.TrendGroup, changes []result.TrendChange) Section {
	section := Section{Title: "Changes", Table: &Table{Head: []string{"figure", "now", "change", "first run", "what changed there"}}}
	slices.SortStableFunc(changes, func(a, b result.TrendChange) int { return cmp.Compare(b.FirstIndex, a.FirstIndex) })
	for i := range changes {
		c, now := &changes[i], "gone again"
		switch {
		case c.Regression:
			now = "REGRESSION"
		case c.After < c.Before:
			now = "a fall"
		case c.Stands:
			now = "stands"
		}
		section.Table.add(c.Figure, now, string(c.Kind)+" "+extentOf(c), c.FirstRun, environmentText(c))
	}
	if len(changes) == 0 {
		section.Text = []string{fmt.Sprintf("None, in %s.", plural(len(g.Figures), "figure"))}
	}
	section.Text = append(section.Text, fmt.Sprintf("The load of these %s: %s.", plural(len(g.Runs), "run"), strings.Join(mapped(g.Load, brief), "; ")))
	if len(g.Unjudged) > 0 {
		section.Text = append(section.Text, fmt.Sprintf("Not judged yet, since fewer than %d runs have them: %s.", result.MinTrendRuns, phrase.Few(g.Unjudged, 8)))
	}
	if !g.IsCurrent {
		section.Text = append(section.Text, "It is no longer run, so its changes fail nothing.")
	}
	return section
}

// brief keeps the beginning of a long list.
func brief(list string) string { return phrase.Few(strings.Split(list, ", "), 6) }

// dateTicks names a few runs by their day, or by their time where all are of about one day.
func dateTicks(runs []result.TrendRun) (ticks []plot.Tick) {
	layout := "Jan 2"
	if runs[len(runs)-1].StartedAt.Sub(runs[0].StartedAt) < 4*24*time.Hour {
		layout = "Jan 2 15:04"
	}
	for i, stride := 0, (len(runs)+3)/4; i < len(runs); i += stride {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: runs[i].StartedAt.UTC().Format(layout)})
	}
	return ticks
}

// figuresSection has first the figures that changed.
func figuresSection(g *result.TrendGroup, changes []result.TrendChange) Section {
	var changed, steady []Chart
	for _, figure := range g.Figures {
		chart := Chart{Title: figure.Name, YLabel: unitWords[figure.Unit], XTicks: dateTicks(g.Runs), XMax: float64(len(g.Runs) - 1), Small: true}
		factor := 1.0
		switch figure.Unit {
		case result.UnitMilliseconds:
			chart.YUnit = millis
		case result.UnitShare:
			factor, chart.YUnit = 100, func(value float64) string { return result.Number(value) + "%" }
		default:
		}
		values, levels := Series{Dots: true}, Series{}
		for _, point := range figure.Points {
			values.add(float64(point.Run), factor*point.Value)
			levels.add(float64(point.Run), factor*point.Level)
		}
		for i := range changes {
			if c := &changes[i]; c.Figure == figure.Name {
				chart.Markers, levels.Alarming = append(chart.Markers, plot.Tick{Value: float64(c.FirstIndex)}), levels.Alarming || c.Regression
			}
		}
		if len(chart.Markers) == 1 {
			chart.Markers[0].Label = g.Runs[int(chart.Markers[0].Value)].StartedAt.UTC().Format("Jan 2")
		}
		if chart.Series = []Series{values, levels}; len(chart.Markers) > 0 {
			changed = append(changed, chart)
		} else {
			steady = append(steady, chart)
		}
	}
	return Section{
		Title: "Figures", Charts: append(changed, steady...), PageOnly: true,
		Text: []string{"A dot is a run, and the line is the figure without its noise, in red where a regression stands. An upright line marks the first run of a change."},
	}
}

func gridOf(g *result.TrendGroup) *Grid {
	rules := map[string]bool{}
	for _, run := range g.Stored {
		for name := range run.Anomalies {
			rules[name] = true
		}
		for name := range run.RuledOut {
			rule, _ := verify.RuleNamed(name)
			rules[name] = rules[name] || rule.Headline
		}
	}
	grid := &Grid{From: day(g.Runs[0].StartedAt), To: day(g.Runs[len(g.Runs)-1].StartedAt)}
	for _, name := range verify.ByLikelyCause(maps.Keys(rules)) {
		row := GridRow{Name: name}
		for _, run := range g.Stored {
			rate, cell := verdict.RateUnderTest(run.Summary, name), GridCell{Tone: "clean"}
			switch cell.Text = fmt.Sprintf("%s, %s: %s", day(run.StartedAt), run.RunID, rateText(rate)); {
			case rate.Of == 0:
				cell.Tone = "unchecked"
			case rate.Pods > 0 && run.Fails(name):
				cell.Tone = "failed"
			case rate.Pods > 0:
				cell.Tone = "fired"
			}
			row.Cells = append(row.Cells, cell)
		}
		if rules[name] {
			grid.Rows = append(grid.Rows, row)
		}
	}
	return grid
}

func leftOutSection(t *result.Trend) Section {
	var remarks phrase.Remarks
	for _, left := range t.LeftOut {
		remarks.Add(left.Folder, clip(left.Why))
	}
	return Section{Title: "Left out", Text: remarks.Lines()}
}
