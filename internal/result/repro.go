package result

import (
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// Repro is what podchurn repro found out about one rule of a stored run.
type Repro struct {
	Rule        string         `json:"rule"`
	StoredRunID string         `json:"storedRunId"`
	Budget      model.Duration `json:"budget"`
	// Unit is what Stored and Tried count. Tried is under the stored run's own load, so that the two compare.
	Unit   string     `json:"unit"`
	Stored stats.Rate `json:"stored"`
	Tried  stats.Rate `json:"tried"`
	// TriedInReplay counts those of Tried that were replayed, for a finding that every pod had.
	TriedInReplay int `json:"triedInReplay,omitempty"`
	// Replayed counts the pods that repeated the plans of the stored run's failed pods.
	Replayed   Count      `json:"replayed"`
	Reproduced bool       `json:"reproduced"`
	Questions  []Question `json:"questions,omitempty"`
	// Removed names the parts of the pod that the finding does not need.
	Removed []string `json:"removed,omitempty"`
}

// Factor is something that an anomaly may depend on.
type Factor string

// The factors, in the order in which they are narrowed.
const (
	NodeFactor     Factor = "node"
	ScenarioFactor Factor = "scenario"
	StageFactor    Factor = "stage"
	CompanyFactor  Factor = "company"
	RuntimeFactor  Factor = "runtime"
)

// The names of the counts that are not those of a node, a scenario, a stage or a class.
const (
	LeftAlone    = "left-alone"
	Alone        = "alone"
	BesideOthers = "beside-others"
)

// Answer says whether an anomaly depends on a factor.
type Answer string

// The answers.
const (
	// Confined means that the counts with no finding differ from the others beyond chance.
	Confined Answer = "confined"
	Spread   Answer = "spread"
	Unknown  Answer = "unknown"
)

// Question is one factor, and the evidence on it.
type Question struct {
	Factor Factor `json:"factor"`
	Answer Answer `json:"answer"`
	// Counts has the highest rate first. Chosen is the one that the later trials used.
	Counts []Count `json:"counts"`
	Chosen string  `json:"chosen,omitempty"`
	// IsStored says that the counts are the stored run's.
	IsStored bool `json:"stored,omitempty"`
}

// Count is how many pods of a kind tripped the rule.
type Count struct {
	Name string `json:"name,omitempty"`
	Pods int    `json:"pods"`
	Of   int    `json:"of"`
}

// Rate is zero for no pods.
func (c Count) Rate() float64 { return float64(c.Pods) / float64(max(c.Of, 1)) }

// Showing names the counts that have a finding.
func (q *Question) Showing() (names []string) {
	for _, count := range q.Counts {
		if count.Pods > 0 {
			names = append(names, count.Name)
		}
	}
	return names
}

// Asked returns the question on a factor, which has no answer if it was not tested.
func (r *Repro) Asked(factor Factor) *Question {
	for i := range r.Questions {
		if r.Questions[i].Factor == factor {
			return &r.Questions[i]
		}
	}
	return &Question{Factor: factor}
}

// ReproKit is what a maintainer needs to reproduce an anomaly, with no secret in it.
type ReproKit struct {
	// Manifest is the pod and its ConfigMaps. It is empty for a rule on nodes or the whole run.
	Manifest, Script string
	// Scenario is a scenario file of the pod, with the moment of its delete. It is empty where it could hold a secret.
	Scenario string
	// Expect is the scenario's expectations, as YAML.
	Expect string
	// Command reproduces it with podchurn. WhyNoScript says why that is needed, where it is.
	Command, WhyNoScript string
	// Steps say what to do with the pod.
	Steps []string
	// IsBusybox says that the pod needs no particular image.
	IsBusybox bool
}
