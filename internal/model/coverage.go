package model

// RuleOutcome is what became of one pod under one rule that it was exposed to.
type RuleOutcome uint8

// The outcomes. A later one overrules an earlier one.
const (
	// Clean means that the rule was checked with all of its inputs, and did not fire.
	Clean RuleOutcome = iota
	// Exempt is excused by what podchurn did itself, or by what Kubernetes allows. It counts towards no bound.
	Exempt
	// Unobserved means that an input was missing when the rule needed it.
	Unobserved
	// Excused means that the pod had the rule's symptom, or would have, and something else explains that.
	Excused
	// Tripped means that the rule fired.
	Tripped
)

// Coverage counts the outcomes of one rule: Exposed = Clean + Tripped + Excused + Unobserved.
type Coverage struct {
	Exposed    int `json:"exposed"`
	Clean      int `json:"clean"`
	Tripped    int `json:"tripped"`
	Excused    int `json:"excused"`
	Unobserved int `json:"unobserved"`
	// Exempt counts those of the excused that count towards no bound.
	Exempt int `json:"exempt,omitempty"`
}

// With returns the counts with n more of an outcome. n may be negative.
func (c Coverage) With(outcome RuleOutcome, n int) Coverage {
	c.Exposed += n
	switch outcome {
	case Clean:
		c.Clean += n
	case Exempt:
		c.Excused += n
		c.Exempt += n
	case Unobserved:
		c.Unobserved += n
	case Excused:
		c.Excused += n
	case Tripped:
		c.Tripped += n
	}
	return c
}

// Plus adds two counts.
func (c Coverage) Plus(more Coverage) Coverage {
	return Coverage{
		Exposed:    c.Exposed + more.Exposed,
		Clean:      c.Clean + more.Clean,
		Tripped:    c.Tripped + more.Tripped,
		Excused:    c.Excused + more.Excused,
		Unobserved: c.Unobserved + more.Unobserved,
		Exempt:     c.Exempt + more.Exempt,
	}
}

// Checked counts the pods that the rule's rate is over.
func (c Coverage) Checked() int { return c.Clean + c.Tripped }

// Unchecked counts the pods that count towards the bound on unchecked pods.
func (c Coverage) Unchecked() int { return c.Excused - c.Exempt + c.Unobserved }

// IsChecked reports whether a pod with this outcome is in the rule's rate.
func (o RuleOutcome) IsChecked() bool { return o == Clean || o == Tripped }

// CoverageChange adds to one count of the ledger. A pod whose outcome changes is taken out of one count, with
// a Count of -1, and added to another.
type CoverageChange struct {
	Rule, Class string
	Outcome     RuleOutcome
	Count       int
}
