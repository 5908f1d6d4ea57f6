package explore

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
)

const (
	// firstBoot stands in for the boot time until pods have shown it.
	firstBoot = 2 * time.Second
	// maxSigns bounds a history on a runtime whose every message differs.
	maxSigns = 20_000
)

// History is what has been learned of one RuntimeClass. With the seed, it decides the next pods.
type History struct {
	Version int `json:"version"`
	// Pods counts all that were generated, and Seconds the time of all runs.
	Pods    int     `json:"pods"`
	Seconds float64 `json:"seconds"`
	// Boot is the latest median time from a binding to the first container's start.
	Boot model.Duration `json:"boot,omitempty"`
	// Records has only the pods that added something, so it stops growing.
	Records  []Record        `json:"records"`
	Findings []StoredFinding `json:"findings,omitempty"`

	covered *coverage
	seen    map[Sign]bool
}

// Record is a pod that had a new combination of features, or showed something new.
type Record struct {
	Case    grammar.Case `json:"case"`
	Moments []Moment     `json:"moments,omitempty"`
	// Signs are those that it was the first to show.
	Signs []Sign `json:"signs,omitempty"`
	// Timeline is set for a healthy pod that was left alone.
	Timeline *Timeline `json:"timeline,omitempty"`
}

// StoredFinding is tried again by each run, until it is gone.
type StoredFinding struct {
	Signature model.Signature `json:"signature"`
	grammar.Pattern
	// Again counts the later pods of its case on the class under test.
	Again    Count `json:"again"`
	IsShrunk bool  `json:"shrunk"`
}

// SignKind is a way in which a pod can show something new.
type SignKind string

// The kinds.
const (
	Path    SignKind = "path"
	Message SignKind = "message"
	Time    SignKind = "time"
)

// Sign is one thing that a pod has shown.
type Sign struct {
	Kind SignKind `json:"kind"`
	Text string   `json:"text"`
}

// NewHistory returns an empty one.
func NewHistory() *History {
	h := &History{Version: historyVersion}
	h.index()
	return h
}

// index works out from the records what is covered.
func (h *History) index() {
	h.covered = newCoverage()
	h.seen = map[Sign]bool{}
	for _, record := range h.Records {
		h.covered.add(record.Case, record.Moments)
		for _, sign := range record.Signs {
			h.seen[sign] = true
		}
	}
}

func (h *History) boot() time.Duration { return cmp.Or(time.Duration(h.Boot), firstBoot) }

// learn adds the pods of one round, in the order in which they were generated.
func (h *History) learn(pods []*Pod) {
	var boots []model.Duration
	for _, p := range pods {
		h.Pods++
		if boot, ran := p.Timeline.Triggers[model.AfterRun]; ran && p.Case.Chaos().Fault == "" {
			boots = append(boots, boot)
		}
		if p.wasJudged() {
			h.addRecord(p)
		}
	}
	if len(boots) > 0 {
		slices.Sort(boots)
		h.Boot = boots[len(boots)/2]
	}
}

func (h *History) addRecord(p *Pod) {
	record := Record{Case: p.Case.WithChaos(model.FaultPlan{}), Moments: p.Moments}
	// What a pod shows after a violation or a fault would only lead back to that.
	isHealthy := !p.violates() && p.Case.Chaos().Fault == ""
	for _, sign := range p.signs() {
		if isHealthy && !h.seen[sign] && len(h.seen) < maxSigns {
			h.seen[sign] = true
			record.Signs = append(record.Signs, sign)
		}
	}
	if isHealthy && p.Case.Delete().IsKept() {
		record.Timeline = new(p.Timeline)
	}
	if h.covered.add(record.Case, record.Moments) || len(record.Signs) > 0 {
		h.Records = append(h.Records, record)
	}
}

func (h *History) forget(finding StoredFinding) {
	h.Findings = slices.DeleteFunc(h.Findings, func(other StoredFinding) bool { return other == finding })
}

// Count is how many signs of a kind have been seen.
func (h *History) Count(kind SignKind) (n int) {
	for sign := range h.seen {
		if sign.Kind == kind {
			n++
		}
	}
	return n
}

// Pairs is how many pairs of features have been in one pod.
func (h *History) Pairs() int { return h.covered.pairs() }
