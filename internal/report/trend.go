package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
)

// OfTrend reports what changed over many runs.
func OfTrend(t *result.Trend) *Document {
	d := &Document{Title: "podchurn trend", Verdict: t.Verdict, Reasons: trendReasons(t), Headline: trendHeadline(t)}
	for i, g := range t.Groups {
		signatures := signatureChangesSection(g.Signatures, "earlier", "since")
		if i > 0 {
			signatures.Title += fmt.Sprintf(", of load %d", i+1)
		}
		d.add(signatures)
		if len(g.Figures) == 0 {
			continue
		}
		changes := slices.DeleteFunc(slices.Clone(t.Changes), func(c result.TrendChange) bool { return c.Group != i })
		grid := Section{Title: "Rules by run", Grid: gridOf(g), HTMLOnly: true}
		for _, section := range []Section{changesSection(g, changes), grid, figuresSection(g, changes)} {
			if i > 0 {
				section.Title += fmt.Sprintf(", of load %d", i+1)
			}
			d.add(section)
		}
	}
	criteria := Section{Title: "What counts as a change", HTMLOnly: true}
	criteria.addText("A change must exceed the noise from run to run, so that about %s of steady histories would show any. "+
		"It must also exceed %s, and for a latency %s. "+
		"A failure with a rule or a signature that no earlier run had counts at any size. A warning's rate never fails the trend.",
		percent(result.TrendAlpha), result.GivenPercent(t.Sizes.Relative), t.Sizes.Latency)
	d.add(leftOutSection(t), criteria)
	return d
}

func trendHeadline(t *result.Trend) string {
	headline := "no run"
	if len(t.Groups) > 0 {
		runs := t.Groups[0].Runs
		latest := runs[len(runs)-1]
		headline = fmt.Sprintf("%s from %s to %s, the latest being %s",
			plural(len(runs), "run"), day(runs[0].StartedAt), day(latest.StartedAt), latest.RunID)
	}
	if t.Simulated {
		headline += "; SIMULATED"
	}
	if n := len(t.LeftOut); n > 0 {
		headline += fmt.Sprintf("; %s left out", plural(n, "folder"))
	}
	return headline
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

var unitWords = map[result.FigureUnit]string{
	result.UnitPerPod:     "per pod",
	result.UnitPerNode:    "per node",
	result.UnitMiBPerNode: "MiB per node",
	result.UnitPerHour:    "per hour",
	result.UnitMiBPerHour: "MiB per hour",
}

func changeText(c *result.TrendChange) string {
	text := fmt.Sprintf("from %s to %s", amount(c.Unit, c.Before), amount(c.Unit, c.After))
	switch isRatio := c.Unit == result.UnitMilliseconds; {
	case c.Kind == result.CreepChange && isRatio:
		return fmt.Sprintf("%s (%+.1f%% per run, over %d)", text, 100*(math.Pow(c.After/c.Before, 1/float64(c.Runs))-1), c.Runs)
	case c.Kind == result.CreepChange:
		return fmt.Sprintf("%s (over %d runs)", text, c.Runs)
	case isRatio:
		return fmt.Sprintf("%s (%+.0f%%)", text, 100*(c.After/c.Before-1))
	}
	return text
}

func latestText(c *result.TrendChange) string {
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

// trendReasons gives one reason for each set of related regressions.
func trendReasons(t *result.Trend) (reasons []string) {
	var totals, stages []result.TrendChange
	for _, c := range t.Changes {
		switch {
		case !c.Regression:
		case isStageLatency(&c):
			stages = append(stages, c)
		default:
			totals = append(totals, c)
		}
	}
	// A total latency is named before its stages.
	regressions := slices.Concat(totals, stages)
	for len(regressions) > 0 {
		first := regressions[0]
		var related []string
		var rest []result.TrendChange
		for _, c := range regressions[1:] {
			if areRelated(&first, &c) {
				related = append(related, c.Figure)
			} else {
				rest = append(rest, c)
			}
		}
		reasons = append(reasons, regressionText(&first, related))
		regressions = rest
	}
	for _, g := range t.Groups {
		for _, c := range g.Signatures {
			if c.Regression {
				reasons = append(reasons, c.Rule+" fails the latest run with a signature that no earlier run has: "+c.Message)
			}
		}
	}
	if t.InconclusiveReason != "" {
		return append(reasons, t.InconclusiveReason)
	}
	if len(reasons) == 0 {
		return []string{fmt.Sprintf("the latest run has no regression in %s", plural(len(t.Groups[0].Figures), "figure"))}
	}
	return reasons
}

func isStageLatency(c *result.TrendChange) bool {
	name, _, _ := strings.Cut(c.Figure, ".")
	latency := model.Latency(name)
	return c.Unit == result.UnitMilliseconds && latency != model.StartLatency && latency != model.TerminateLatency
}

// areRelated reports whether two changes probably have one cause. Each rule's rate stands alone.
func areRelated(a, b *result.TrendChange) bool {
	if a.Group != b.Group || a.Unit != b.Unit || a.Kind != b.Kind || a.Unit == result.UnitShare {
		return false
	}
	runsApart := max(a.FirstIndex-b.FirstIndex, b.FirstIndex-a.FirstIndex)
	return a.Kind == result.CreepChange || runsApart <= 1
}

func regressionText(c *result.TrendChange, related []string) string {
	verb := "stepped"
	if c.Kind == result.CreepChange {
		verb = "crept"
	}
	return fmt.Sprintf("%s %s %s, first in %s (%s)%s%s. What changed there: %s", c.Figure, verb, changeText(c),
		c.FirstRun, day(c.FirstAt), latestText(c), prefixed("; so did ", phrase.Few(related, 5)), environmentText(c))
}

func changesSection(g *result.TrendGroup, changes []result.TrendChange) Section {
	section := Section{Title: "Changes", Table: &Table{Head: []string{"figure", "now", "change", "first run", "what changed there"}}}
	slices.SortStableFunc(changes, func(a, b result.TrendChange) int { return cmp.Compare(b.FirstIndex, a.FirstIndex) })
	for _, c := range changes {
		section.Table.add(c.Figure, changeStatus(&c), string(c.Kind)+" "+changeText(&c), c.FirstRun, environmentText(&c))
	}
	if len(changes) == 0 {
		section.addText("None, in %s.", plural(len(g.Figures), "figure"))
	}
	section.addText("The load of these %s: %s.", plural(len(g.Runs), "run"), strings.Join(mapStrings(g.Load, brief), "; "))
	if len(g.Unjudged) > 0 {
		section.addText("Not judged yet, since fewer than %d runs have them: %s.", result.MinTrendRuns, phrase.Few(g.Unjudged, 8))
	}
	if !g.IsCurrent {
		section.addText("It is no longer run, so its changes do not fail the trend.")
	}
	return section
}

func changeStatus(c *result.TrendChange) string {
	switch {
	case c.Regression:
		return "REGRESSION"
	case c.After < c.Before:
		return "improved"
	case c.Stands:
		return "persists"
	}
	return "recovered"
}

// brief keeps the beginning of a long list.
func brief(list string) string { return phrase.Few(strings.Split(list, ", "), 6) }

func leftOutSection(t *result.Trend) Section {
	var remarks phrase.Remarks
	for _, left := range t.LeftOut {
		remarks.Add(left.Folder, clip(left.Why))
	}
	return Section{Title: "Left out", Text: remarks.Lines()}
}
