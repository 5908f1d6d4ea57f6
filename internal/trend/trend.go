// Package trend finds steps and slow creep in the figures of many runs, against the noise from one run to the next.
package trend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/compare"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// Analyse judges the runs that began at since or later.
func Analyse(h *History, since time.Time, sizes result.MinChange) *result.Trend {
	t := &result.Trend{SchemaVersion: result.SchemaVersion, Sizes: sizes, Changes: []result.TrendChange{}, Groups: []*result.TrendGroup{}, LeftOut: append([]result.SkippedFolder{}, h.LeftOut...)}
	runs := slices.DeleteFunc(slices.Clone(h.Runs), func(run result.StoredRun) bool { return run.StartedAt.Before(since) })
	group(t, runs)
	for i, g := range t.Groups {
		isJudged := len(g.Runs) >= result.MinTrendRuns
		t.Simulated = t.Simulated || g.Stored[0].Simulated && (isJudged || i == 0)
		var changes []result.TrendChange
		if isJudged {
			changes = analyseGroup(g, sizes)
		}
		t.Changes = append(t.Changes, describe(g, i, addNewRules(g, changes))...)
		if isJudged {
			continue
		}
		for _, run := range g.Runs {
			t.LeftOut = append(t.LeftOut, result.SkippedFolder{Folder: run.Folder, Why: fmt.Sprintf("only %d of the %d runs that it takes have its load%s", len(g.Runs), result.MinTrendRuns, howItDiffers(t, g))})
		}
	}
	lost := h.newestLost()
	switch {
	case lost != nil:
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", lost.folder, lost.why)
		t.LatestIsLost = true
	case len(t.Groups) == 0:
		t.InconclusiveReason = fmt.Sprintf("there is no run to judge, and it takes %d", result.MinTrendRuns)
	case compare.WhyNotWhole(runs[len(runs)-1].Summary) != "":
		latest := runs[len(runs)-1]
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", latest.RunID, compare.WhyNotWhole(latest.Summary))
		t.LatestIsLost = latest.Finished || latest.Interrupted
	case len(t.Groups[0].Runs) < result.MinTrendRuns:
		t.InconclusiveReason = fmt.Sprintf("too few runs have the load of the latest%s: %d of the %d that it takes", howItDiffers(t, t.Groups[0]), len(t.Groups[0].Runs), result.MinTrendRuns)
	case len(t.Groups[0].Figures) == 0:
		t.InconclusiveReason = fmt.Sprintf("too few runs: no figure was measured in %d of them", result.MinTrendRuns)
	}
	t.Verdict = verdict.Of(slices.ContainsFunc(t.Changes, func(c result.TrendChange) bool { return c.Regression }), t.InconclusiveReason != "")
	return t
}

func group(t *result.Trend, runs []result.StoredRun) {
	for _, run := range runs {
		if why := verdict.WhyNotComparable(run.Summary); why != "" {
			t.LeftOut = append(t.LeftOut, result.SkippedFolder{Folder: run.Folder, Why: why})
			continue
		}
		load := loadOf(run.Summary)
		i := slices.IndexFunc(t.Groups, func(g *result.TrendGroup) bool { return slices.Equal(g.Load, load) })
		if i < 0 {
			i, t.Groups = len(t.Groups), append(t.Groups, &result.TrendGroup{Load: load, Figures: []result.Figure{}})
		}
		g := t.Groups[i]
		g.Stored, g.Runs = append(g.Stored, run), append(g.Runs, result.TrendRun{RunID: run.RunID, Folder: run.Folder, StartedAt: run.StartedAt, Verdict: run.Verdict})
	}
	slices.SortStableFunc(t.Groups, func(a, b *result.TrendGroup) int { return startOf(b, -1).Compare(startOf(a, -1)) })
	for _, g := range t.Groups {
		// A load is current until it has missed its usual turn, and half of the next.
		usual := startOf(g, -1).Sub(startOf(g, 0)) / time.Duration(max(len(g.Runs)-1, 1))
		g.IsCurrent = startOf(t.Groups[0], -1).Sub(startOf(g, -1)) <= usual*3/2
	}
}

// startOf takes -1 for the latest run.
func startOf(g *result.TrendGroup, run int) time.Time {
	return g.Runs[(run+len(g.Runs))%len(g.Runs)].StartedAt
}

// howItDiffers names what sets a group apart from the largest.
func howItDiffers(t *result.Trend, g *result.TrendGroup) string {
	largest := slices.MaxFunc(t.Groups, func(a, b *result.TrendGroup) int { return cmp.Compare(len(a.Runs), len(b.Runs)) })
	own := slices.DeleteFunc(slices.Clone(g.Load), func(fact string) bool { return slices.Contains(largest.Load, fact) })
	if len(own) == 0 {
		return ""
	}
	return " (" + strings.Join(own, "; ") + ")"
}

// measure fills in the figures, and returns their steps and creep.
func analyseGroup(g *result.TrendGroup, sizes result.MinChange) (changes []result.TrendChange) {
	var measures []measure
	for _, m := range measuresOf(g.Stored, sizes) {
		figure := result.Figure{Name: m.name, Unit: m.unit}
		for i, run := range g.Stored {
			if value, samples := m.read(run.Summary); samples > 0 {
				figure.Points = append(figure.Points, result.FigurePoint{Run: i, Value: value, Samples: samples})
			}
		}
		if len(figure.Points) >= result.MinTrendRuns {
			measures, g.Figures = append(measures, m), append(g.Figures, figure)
		} else if n := len(figure.Points); n > 0 && figure.Points[n-1].Run == len(g.Runs)-1 {
			g.Unjudged = append(g.Unjudged, m.name)
		}
	}
	for i := range measures {
		points := g.Figures[i].Points
		for _, c := range read(&measures[i], &g.Figures[i], sizes.Relative, result.TrendAlpha/float64(len(measures))).changes() {
			// Nothing could clear a figure that is no longer measured.
			c.Regression = c.Regression && points[len(points)-1].Run >= len(g.Runs)-minLevel
			changes = append(changes, c)
		}
	}
	return changes
}

// describe names the runs of each change. index is the group's own.
func describe(g *result.TrendGroup, index int, changes []result.TrendChange) []result.TrendChange {
	for i := range changes {
		c := &changes[i]
		first := g.Runs[c.FirstIndex]
		c.Group, c.FirstRun, c.FirstAt, c.Folder, c.Runs = index, first.RunID, first.StartedAt, first.Folder, c.LastIndex-c.FirstIndex+1
		c.Regression, c.Environment = c.Regression && g.IsCurrent, differencesNear(g, c)
	}
	return changes
}

// differencesNear returns those of the nearest run that has any: noise can hide a step's first run, and a creep's first few.
func differencesNear(g *result.TrendGroup, c *result.TrendChange) []result.FactChange {
	reach := map[result.ChangeKind]int{result.StepChange: 1, result.CreepChange: 3}[c.Kind]
	found := differencesAt(g, c.FirstIndex)
	for distance := 1; distance <= reach && len(found) == 0; distance++ {
		found = slices.Concat(differencesAt(g, c.FirstIndex-distance), differencesAt(g, c.FirstIndex+distance))
	}
	return append([]result.FactChange{}, found...)
}

func differencesAt(g *result.TrendGroup, run int) (found []result.FactChange) {
	if run < 1 || run >= len(g.Runs) {
		return nil
	}
	before := g.Stored[run-1].Facts()
	for i, fact := range g.Stored[run].Facts() {
		// These two differ from night to night where each night has a new cluster, or other people's pods.
		if fact.Value != before[i].Value && fact.Name != result.ContextFact && fact.Name != result.CapFact {
			found = append(found, result.FactChange{What: fact.Name, Before: before[i].Value, After: fact.Value, Run: g.Runs[run].RunID})
		}
	}
	return found
}
