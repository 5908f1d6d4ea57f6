package stats

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/model"
)

// SignatureStatus says how a signature stands against what was known before the run.
type SignatureStatus string

// The statuses.
const (
	NewSignature   SignatureStatus = "new"
	KnownSignature SignatureStatus = "known"
	GoneSignature  SignatureStatus = "gone"
)

// Signature counts the findings that have one signature. A gone one is an entry of --known that no finding matched.
type Signature struct {
	model.Signature
	// Pods counts nodes for a signature with no stage.
	Pods    int              `json:"pods"`
	FirstAt time.Time        `json:"firstAt,omitzero"`
	Groups  []SignatureGroup `json:"groups,omitempty"`

	// The rest is set with the verdict. Note says why it has its status.
	Status SignatureStatus `json:"status"`
	Note   string          `json:"note,omitempty"`
	Link   string          `json:"link,omitempty"`
	// Bound is set for a gone one: 0 of the pods on which it could have shown.
	Bound *Rate `json:"bound,omitempty"`
}

// SignatureGroup is the findings of one signature in one scenario and class.
type SignatureGroup struct {
	Scenario   string `json:"scenario,omitempty"`
	Class      string `json:"class"`
	Pods       int    `json:"pods"`
	Violations int    `json:"violations"`
	// AcceptedBy is empty unless something keeps these findings from failing the run.
	AcceptedBy Acceptance `json:"acceptedBy,omitempty"`
}

// Acceptance is why findings fail nothing.
type Acceptance string

// The acceptances.
const (
	AcceptedAsKnown       Acceptance = "known"
	AcceptedByAllow       Acceptance = "allow"
	AcceptedAsUnsupported Acceptance = "unsupported"
)

// Fails reports whether the group has a violation that nothing accepts.
func (g SignatureGroup) Fails() bool { return g.Violations > 0 && g.AcceptedBy == "" }

// Fails reports whether the signature fails the run.
func (s *Signature) Fails() bool { return slices.ContainsFunc(s.Groups, SignatureGroup.Fails) }

// Signed counts a finding under each of its signatures. Unlike Tripped, it hears of each pod that leaks on a node.
func (t *Tally) Signed(finding *model.Finding, class string) {
	isViolation := oneIf(finding.Severity == model.Violation)
	t.violations += isViolation
	t.warnings += 1 - isViolation
	group := SignatureGroup{Scenario: finding.Scenario, Class: class, Pods: 1, Violations: isViolation}
	for _, signature := range finding.Signatures {
		more := Signature{Signature: signature, Pods: 1, Groups: []SignatureGroup{group}}
		if !t.now.IsZero() {
			more.FirstAt = finding.Time
		}
		t.counts.addSignature(&more)
	}
}

// Signatures returns the counts so far. The caller must not keep or change them.
func (t *Tally) Signatures() []Signature { return t.counts.Signatures }

func (c *Counts) addSignature(more *Signature) {
	if more.Pods == 0 {
		return
	}
	i := slices.IndexFunc(c.Signatures, func(s Signature) bool { return s.Signature == more.Signature })
	if i < 0 {
		i = len(c.Signatures)
		c.Signatures = append(c.Signatures, Signature{Signature: more.Signature})
	}
	sum := &c.Signatures[i]
	sum.Pods += more.Pods
	if sum.FirstAt.IsZero() || !more.FirstAt.IsZero() && more.FirstAt.Before(sum.FirstAt) {
		sum.FirstAt = more.FirstAt
	}
	for _, group := range more.Groups {
		k, isThere := slices.BinarySearchFunc(sum.Groups, group, compareGroups)
		if !isThere {
			sum.Groups = slices.Insert(sum.Groups, k, SignatureGroup{Scenario: group.Scenario, Class: group.Class})
		}
		sum.Groups[k].Pods += group.Pods
		sum.Groups[k].Violations += group.Violations
	}
}

func compareGroups(a, b SignatureGroup) int {
	return cmp.Or(cmp.Compare(a.Scenario, b.Scenario), cmp.Compare(a.Class, b.Class))
}
