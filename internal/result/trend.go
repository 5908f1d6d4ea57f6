package result

import "time"

const (
	// MinTrendRuns is the fewest runs from which the noise can be estimated.
	MinTrendRuns = 7
	// TrendAlpha is the chance that a steady history shows a change, in any of its figures.
	TrendAlpha = 0.03
)

// Trend is trend.json. docs/reference/trend.md describes each key.
type Trend struct {
	SchemaVersion int     `json:"schemaVersion"`
	Verdict       Verdict `json:"verdict"`
	// Reasons are filled in by the report. InconclusiveReason says why there is no verdict, if so.
	Reasons            []string `json:"reasons"`
	InconclusiveReason string   `json:"-"`
	// LatestIsLost says that the latest run has ended without a usable result, which more runs would not fix.
	LatestIsLost bool          `json:"-"`
	Simulated    bool          `json:"simulated"`
	Sizes        MinChange     `json:"sizes"`
	Changes      []TrendChange `json:"changes"`
	// Groups has the one with the latest run first.
	Groups  []*TrendGroup   `json:"groups"`
	LeftOut []SkippedFolder `json:"leftOut"`
}

// SkippedFolder is a folder that the trend does not use.
type SkippedFolder struct {
	Folder string `json:"folder"`
	Why    string `json:"why"`
}

// TrendGroup is the runs of one load, which can be compared.
type TrendGroup struct {
	Load []string `json:"load"`
	// IsCurrent is false for a load that is no longer run. Its changes fail nothing.
	IsCurrent bool       `json:"current"`
	Runs      []TrendRun `json:"runs"`
	Figures   []Figure   `json:"figures"`
	// Signatures are those of all its runs, as they stand in the latest.
	Signatures []SignatureChange `json:"signatures,omitempty"`
	// Unjudged names the figures that the latest run has, and too few others.
	Unjudged []string `json:"unjudged,omitempty"`
	// Stored has each run's summary.
	Stored []StoredRun `json:"-"`
}

// TrendRun identifies a run of a group.
type TrendRun struct {
	RunID     string    `json:"runId"`
	Folder    string    `json:"folder"`
	StartedAt time.Time `json:"startedAt"`
	Verdict   Verdict   `json:"verdict"`
}

// StoredRun is a run as it was loaded, with its shards merged.
type StoredRun struct {
	Folder string
	*Summary
}

// Figure is one number of each run.
type Figure struct {
	Name string     `json:"name"`
	Unit FigureUnit `json:"unit"`
	// Noise is the standard deviation from run to run, at the latest level.
	Noise  float64       `json:"noise"`
	Points []FigurePoint `json:"points"`
}

// FigureUnit is what a figure is measured in.
type FigureUnit string

// The units.
const (
	UnitMilliseconds FigureUnit = "ms"
	UnitShare        FigureUnit = "share"
	UnitPerPod       FigureUnit = "per-pod"
	UnitPerNode      FigureUnit = "per-node"
	UnitMiBPerNode   FigureUnit = "MiB-per-node"
	UnitPerHour      FigureUnit = "per-hour"
	UnitMiBPerHour   FigureUnit = "MiB-per-hour"
)

// FigurePoint is a figure in one run, which is an index into its group's.
type FigurePoint struct {
	Run     int     `json:"run"`
	Value   float64 `json:"value"`
	Samples int     `json:"samples"`
	// Level is the fitted value.
	Level float64 `json:"level"`
}

// ChangeKind is the shape of a change.
type ChangeKind string

// The kinds.
const (
	StepChange  ChangeKind = "step"
	CreepChange ChangeKind = "creep"
)

// TrendChange is a step or a creep (a gradual change) in one figure.
type TrendChange struct {
	Figure string     `json:"figure"`
	Unit   FigureUnit `json:"unit"`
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
	// Stands says that it is a rise which persists in the group's latest run, and Regression that it fails the trend.
	Stands      bool         `json:"stands"`
	Regression  bool         `json:"regression"`
	Environment []FactChange `json:"environment"`

	// FirstIndex and LastIndex are indexes into the group's runs.
	FirstIndex int `json:"-"`
	LastIndex  int `json:"-"`
}

// FactChange is a setting, or a part of the environment, that a run has and the one before it did not.
type FactChange struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
	Run    string `json:"run"`
}
