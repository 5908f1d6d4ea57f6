package model

// RuleOutcome is what became of one pod under one rule that it was exposed to.
type RuleOutcome int

// The outcomes. A later one overrules an earlier one.
const (
	// Clean means that the rule was checked with all of its inputs, and did not fire.
	Clean RuleOutcome = iota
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
}

// With returns the counts with n more of an outcome. n may be negative.
func (c Coverage) With(outcome RuleOutcome, n int) Coverage {
	c.Exposed += n
	switch outcome {
	case Clean:
		c.Clean += n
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
	return c.With(Clean, more.Clean).With(Tripped, more.Tripped).With(Excused, more.Excused).With(Unobserved, more.Unobserved)
}

// Checked counts the pods that the rule's rate is over.
func (c Coverage) Checked() int { return c.Clean + c.Tripped }
