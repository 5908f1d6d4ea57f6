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
	t := &result.Trend{
		SchemaVersion: result.SchemaVersion,
		Sizes:         sizes,
		Changes:       []result.TrendChange{},
		Groups:        []*result.TrendGroup{},
		LeftOut:       append([]result.SkippedFolder{}, h.LeftOut...),
	}
	runs := slices.DeleteFunc(slices.Clone(h.Runs), func(run result.StoredRun) bool { return run.StartedAt.Before(since) })
	groupByLoad(t, runs)
	for i, g := range t.Groups {
		isJudged := len(g.Runs) >= result.MinTrendRuns
		t.Simulated = t.Simulated || g.Stored[0].Simulated && (isJudged || i == 0)
		g.Signatures = signaturesOf(g)
		var changes []result.TrendChange
		if isJudged {
			changes = analyseGroup(g, sizes)
		}
		t.Changes = append(t.Changes, addRunDetails(g, i, addNewRules(g, changes))...)
		if isJudged {
			continue
		}
		why := fmt.Sprintf("only %d of the %d runs needed have its load%s", len(g.Runs), result.MinTrendRuns, howItDiffers(t, g))
		for _, run := range g.Runs {
			t.LeftOut = append(t.LeftOut, result.SkippedFolder{Folder: run.Folder, Why: why})
		}
	}
	lost := h.newestLost()
	switch {
	case lost != nil:
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", lost.folder, lost.why)
		t.LatestIsLost = true
	case len(t.Groups) == 0:
		t.InconclusiveReason = fmt.Sprintf("there is no run to judge, and %d are needed", result.MinTrendRuns)
	case compare.WhyIncomplete(runs[len(runs)-1].Summary) != "":
		latest := runs[len(runs)-1]
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", latest.RunID, compare.WhyIncomplete(latest.Summary))
		t.LatestIsLost = latest.Finished || latest.Interrupted
	case len(t.Groups[0].Runs) < result.MinTrendRuns:
		const format = "too few runs have the load of the latest%s: %d of the %d needed"
		t.InconclusiveReason = fmt.Sprintf(format, howItDiffers(t, t.Groups[0]), len(t.Groups[0].Runs), result.MinTrendRuns)
	case len(t.Groups[0].Figures) == 0:
		t.InconclusiveReason = fmt.Sprintf("too few runs: no figure was measured in %d of them", result.MinTrendRuns)
	}
	hasRegression := slices.ContainsFunc(t.Changes, func(c result.TrendChange) bool { return c.Regression })
	for _, g := range t.Groups {
		hasRegression = hasRegression || slices.ContainsFunc(g.Signatures, func(c result.SignatureChange) bool { return c.Regression })
	}
	t.Verdict = verdict.Of(hasRegression, t.InconclusiveReason != "")
	return t
}

func groupByLoad(t *result.Trend, runs []result.StoredRun) {
	for _, run := range runs {
		if why := verdict.WhyNotComparable(run.Summary); why != "" {
			t.LeftOut = append(t.LeftOut, result.SkippedFolder{Folder: run.Folder, Why: why})
			continue
		}
		load := loadOf(run.Summary)
		i := slices.IndexFunc(t.Groups, func(g *result.TrendGroup) bool { return slices.Equal(g.Load, load) })
		if i < 0 {
			i = len(t.Groups)
			t.Groups = append(t.Groups, &result.TrendGroup{Load: load, Figures: []result.Figure{}})
		}
		g := t.Groups[i]
		g.Stored = append(g.Stored, run)
		g.Runs = append(g.Runs, result.TrendRun{
			RunID:     run.RunID,
			Folder:    run.Folder,
			StartedAt: run.StartedAt,
			Verdict:   run.Verdict,
		})
	}
	slices.SortStableFunc(t.Groups, func(a, b *result.TrendGroup) int { return latestStart(b).Compare(latestStart(a)) })
	for _, g := range t.Groups {
		// A load is current until it has not run for one and a half times its mean interval.
		interval := latestStart(g).Sub(g.Runs[0].StartedAt) / time.Duration(max(len(g.Runs)-1, 1))
		g.IsCurrent = latestStart(t.Groups[0]).Sub(latestStart(g)) <= interval*3/2
	}
}

func latestStart(g *result.TrendGroup) time.Time { return g.Runs[len(g.Runs)-1].StartedAt }

// howItDiffers names what sets a group apart from the largest.
func howItDiffers(t *result.Trend, g *result.TrendGroup) string {
	largest := slices.MaxFunc(t.Groups, func(a, b *result.TrendGroup) int { return cmp.Compare(len(a.Runs), len(b.Runs)) })
	own := slices.DeleteFunc(slices.Clone(g.Load), func(fact string) bool { return slices.Contains(largest.Load, fact) })
	if len(own) == 0 {
		return ""
	}
	return " (" + strings.Join(own, "; ") + ")"
}

// analyseGroup fills in the figures, and returns their steps and creep.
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
			measures = append(measures, m)
			g.Figures = append(g.Figures, figure)
		} else if n := len(figure.Points); n > 0 && figure.Points[n-1].Run == len(g.Runs)-1 {
			g.Unjudged = append(g.Unjudged, m.name)
		}
	}
	for i := range measures {
		points := g.Figures[i].Points
		fitted := fitFigure(&measures[i], &g.Figures[i], sizes.Relative, result.TrendAlpha/float64(len(measures)))
		for _, c := range fitted.changes() {
			// Nothing could clear a figure that is no longer measured.
			c.Regression = c.Regression && points[len(points)-1].Run >= len(g.Runs)-minLevelRuns
			changes = append(changes, c)
		}
	}
	return changes
}

// addRunDetails names the runs of each change. index is the group's own.
func addRunDetails(g *result.TrendGroup, index int, changes []result.TrendChange) []result.TrendChange {
	for i := range changes {
		c := &changes[i]
		first := g.Runs[c.FirstIndex]
		c.Group = index
		c.FirstRun = first.RunID
		c.FirstAt = first.StartedAt
		c.Folder = first.Folder
		c.Runs = c.LastIndex - c.FirstIndex + 1
		c.Regression = c.Regression && g.IsCurrent
		c.Environment = differencesNear(g, c)
	}
	return changes
}

// differencesNear returns the changes of environment at the nearest run that has any:
// noise can hide a step's first run, and a creep's first few.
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
		if fact.Value != before[i].Value && fact.Name != result.ContextFact && fact.Name != result.MaxInFlightFact {
			found = append(found, result.FactChange{
				What:   fact.Name,
				Before: before[i].Value,
				After:  fact.Value,
				Run:    g.Runs[run].RunID,
			})
		}
	}
	return found
}
