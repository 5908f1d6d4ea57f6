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

const (
	// MinRuns is the fewest from which the noise between runs can be told.
	MinRuns = 7
	// FalseAlarms is the chance that a steady history shows a change, in any of its figures.
	FalseAlarms = 0.03
)

// Trend is trend.json. docs/trend.md describes each key.
type Trend struct {
	SchemaVersion int            `json:"schemaVersion"`
	Verdict       result.Verdict `json:"verdict"`
	// Reasons are filled in by the report, which has the words for a change. InconclusiveReason says why there is no verdict, if so.
	Reasons            []string `json:"reasons"`
	InconclusiveReason string   `json:"-"`
	// LatestIsLost says that the latest run is over, and cannot be judged. More runs would not mend that.
	LatestIsLost bool          `json:"-"`
	Simulated    bool          `json:"simulated"`
	Sizes        compare.Sizes `json:"sizes"`
	Changes      []Change      `json:"changes"`
	// Groups has the one with the latest run first.
	Groups  []*Group  `json:"groups"`
	LeftOut []LeftOut `json:"leftOut"`
}

// LeftOut is a folder that is in no figure.
type LeftOut struct {
	Folder string `json:"folder"`
	Why    string `json:"why"`
}

// Group is the runs of one load, which can be compared.
type Group struct {
	Load []string `json:"load"`
	// IsCurrent is false for a load that is no longer run. Its changes fail nothing.
	IsCurrent bool     `json:"current"`
	Runs      []Run    `json:"runs"`
	Figures   []Figure `json:"figures"`
	// Unjudged names the figures that the latest run has, and too few others.
	Unjudged []string `json:"unjudged,omitempty"`
	// Stored has each run whole.
	Stored []Stored `json:"-"`
}

// Run names one.
type Run struct {
	RunID     string         `json:"runId"`
	Folder    string         `json:"folder"`
	StartedAt time.Time      `json:"startedAt"`
	Verdict   result.Verdict `json:"verdict"`
}

// Figure is one number of each run.
type Figure struct {
	Name string `json:"name"`
	Unit Unit   `json:"unit"`
	// Noise is the standard deviation from run to run, at the latest level.
	Noise  float64 `json:"noise"`
	Points []Point `json:"points"`
}

// Point is a figure in one run, which is an index into its group's.
type Point struct {
	Run     int     `json:"run"`
	Value   float64 `json:"value"`
	Samples int     `json:"samples"`
	// Level is the value without the noise.
	Level float64 `json:"level"`
}

// ChangeKind is the shape of a change.
type ChangeKind string

// The kinds.
const (
	Step  ChangeKind = "step"
	Creep ChangeKind = "creep"
)

// Change is a step or a creep of one figure.
type Change struct {
	Figure string     `json:"figure"`
	Unit   Unit       `json:"unit"`
	Kind   ChangeKind `json:"kind"`
	// Group is an index into the trend's. FirstRun is the id of the first run that shows the change, and Runs how many it took.
	Group    int       `json:"group"`
	FirstRun string    `json:"firstRun"`
	FirstAt  time.Time `json:"firstAt"`
	Folder   string    `json:"folder"`
	Runs     int       `json:"runs"`
	Before   float64   `json:"before"`
	After    float64   `json:"after"`
	// Latest is the level in the last run that has the figure.
	Latest float64 `json:"latest"`
	// Stands says that it is a rise which is still there in the group's latest run, and Regression that it fails the trend.
	Stands      bool         `json:"stands"`
	Regression  bool         `json:"regression"`
	Environment []Difference `json:"environment"`

	// first and last are indexes into the group's runs.
	first, last int
}

// First is the index of FirstRun among its group's.
func (c *Change) First() int { return c.first }

// Difference is a setting, or a part of the environment, that a run has and the one before it did not.
type Difference struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
	Run    string `json:"run"`
}

// Analyse judges the runs that began at since or later.
func Analyse(h *History, since time.Time, sizes compare.Sizes) *Trend {
	t := &Trend{SchemaVersion: result.SchemaVersion, Sizes: sizes, Changes: []Change{}, Groups: []*Group{}, LeftOut: append([]LeftOut{}, h.LeftOut...)}
	runs := slices.DeleteFunc(slices.Clone(h.Runs), func(run Stored) bool { return run.StartedAt.Before(since) })
	t.group(runs)
	for i, g := range t.Groups {
		isJudged := len(g.Runs) >= MinRuns
		t.Simulated = t.Simulated || g.Stored[0].Simulated && (isJudged || i == 0)
		var changes []Change
		if isJudged {
			changes = g.measure(sizes)
		}
		t.Changes = append(t.Changes, g.describe(i, g.addNewRules(changes))...)
		if isJudged {
			continue
		}
		for _, run := range g.Runs {
			t.LeftOut = append(t.LeftOut, LeftOut{run.Folder, fmt.Sprintf("only %d of the %d runs that it takes have its load%s", len(g.Runs), MinRuns, t.howItDiffers(g))})
		}
	}
	lost := h.newestLost()
	switch {
	case lost != nil:
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", lost.folder, lost.why)
		t.LatestIsLost = true
	case len(t.Groups) == 0:
		t.InconclusiveReason = fmt.Sprintf("there is no run to judge, and it takes %d", MinRuns)
	case compare.WhyNotWhole(runs[len(runs)-1].Summary) != "":
		latest := runs[len(runs)-1]
		t.InconclusiveReason = fmt.Sprintf("the latest run, %s, cannot be judged: %s", latest.RunID, compare.WhyNotWhole(latest.Summary))
		t.LatestIsLost = latest.Finished || latest.Interrupted
	case len(t.Groups[0].Runs) < MinRuns:
		t.InconclusiveReason = fmt.Sprintf("too few runs have the load of the latest%s: %d of the %d that it takes", t.howItDiffers(t.Groups[0]), len(t.Groups[0].Runs), MinRuns)
	case len(t.Groups[0].Figures) == 0:
		t.InconclusiveReason = fmt.Sprintf("too few runs: no figure was measured in %d of them", MinRuns)
	}
	t.Verdict = verdict.Of(slices.ContainsFunc(t.Changes, func(c Change) bool { return c.Regression }), t.InconclusiveReason != "")
	return t
}

func (t *Trend) group(runs []Stored) {
	for _, run := range runs {
		if why := verdict.WhyUnfit(run.Summary); why != "" {
			t.LeftOut = append(t.LeftOut, LeftOut{run.Folder, why})
			continue
		}
		load := loadOf(run.Summary)
		i := slices.IndexFunc(t.Groups, func(g *Group) bool { return slices.Equal(g.Load, load) })
		if i < 0 {
			i, t.Groups = len(t.Groups), append(t.Groups, &Group{Load: load, Figures: []Figure{}})
		}
		g := t.Groups[i]
		g.Stored, g.Runs = append(g.Stored, run), append(g.Runs, Run{run.RunID, run.Folder, run.StartedAt, run.Verdict})
	}
	slices.SortStableFunc(t.Groups, func(a, b *Group) int { return b.startOf(-1).Compare(a.startOf(-1)) })
	for _, g := range t.Groups {
		// A load is current until it has missed its usual turn, and half of the next.
		usual := g.startOf(-1).Sub(g.startOf(0)) / time.Duration(max(len(g.Runs)-1, 1))
		g.IsCurrent = t.Groups[0].startOf(-1).Sub(g.startOf(-1)) <= usual*3/2
	}
}

// startOf takes -1 for the latest run.
func (g *Group) startOf(run int) time.Time { return g.Runs[(run+len(g.Runs))%len(g.Runs)].StartedAt }

// howItDiffers names what sets a group apart from the largest.
func (t *Trend) howItDiffers(g *Group) string {
	largest := slices.MaxFunc(t.Groups, func(a, b *Group) int { return cmp.Compare(len(a.Runs), len(b.Runs)) })
	own := slices.DeleteFunc(slices.Clone(g.Load), func(fact string) bool { return slices.Contains(largest.Load, fact) })
	if len(own) == 0 {
		return ""
	}
	return " (" + strings.Join(own, "; ") + ")"
}

// measure fills in the figures, and returns their steps and creep.
func (g *Group) measure(sizes compare.Sizes) (changes []Change) {
	var measures []measure
	for _, m := range measuresOf(g.Stored, sizes) {
		figure := Figure{Name: m.name, Unit: m.unit}
		for i, run := range g.Stored {
			if value, samples := m.read(run.Summary); samples > 0 {
				figure.Points = append(figure.Points, Point{Run: i, Value: value, Samples: samples})
			}
		}
		if len(figure.Points) >= MinRuns {
			measures, g.Figures = append(measures, m), append(g.Figures, figure)
		} else if n := len(figure.Points); n > 0 && figure.Points[n-1].Run == len(g.Runs)-1 {
			g.Unjudged = append(g.Unjudged, m.name)
		}
	}
	for i := range measures {
		points := g.Figures[i].Points
		for _, c := range read(&measures[i], &g.Figures[i], sizes.Relative, FalseAlarms/float64(len(measures))).changes() {
			// Nothing could clear a figure that is no longer measured.
			c.Regression = c.Regression && points[len(points)-1].Run >= len(g.Runs)-minLevel
			changes = append(changes, c)
		}
	}
	return changes
}

// describe names the runs of each change. index is the group's own.
func (g *Group) describe(index int, changes []Change) []Change {
	for i := range changes {
		c := &changes[i]
		first := g.Runs[c.first]
		c.Group, c.FirstRun, c.FirstAt, c.Folder, c.Runs = index, first.RunID, first.StartedAt, first.Folder, c.last-c.first+1
		c.Regression, c.Environment = c.Regression && g.IsCurrent, g.differencesNear(c)
	}
	return changes
}

// differencesNear returns those of the nearest run that has any: noise can hide a step's first run, and a creep's first few.
func (g *Group) differencesNear(c *Change) []Difference {
	reach := map[ChangeKind]int{Step: 1, Creep: 3}[c.Kind]
	found := g.differencesAt(c.first)
	for distance := 1; distance <= reach && len(found) == 0; distance++ {
		found = slices.Concat(g.differencesAt(c.first-distance), g.differencesAt(c.first+distance))
	}
	return append([]Difference{}, found...)
}

func (g *Group) differencesAt(run int) (found []Difference) {
	if run < 1 || run >= len(g.Runs) {
		return nil
	}
	before := g.Stored[run-1].Facts()
	for i, fact := range g.Stored[run].Facts() {
		// These two differ from night to night where each night has a new cluster, or other people's pods.
		if fact.Value != before[i].Value && fact.Name != result.ContextFact && fact.Name != result.CapFact {
			found = append(found, Difference{What: fact.Name, Before: before[i].Value, After: fact.Value, Run: g.Runs[run].RunID})
		}
	}
	return found
}
