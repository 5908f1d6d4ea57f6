package grammar

import (
	"fmt"
	"slices"
	"strings"
)

// Keys is a set of keys.
type Keys uint32

func (s Keys) has(key Key) bool { return s&(1<<key) != 0 }

// MarshalText implements encoding.TextMarshaler.
func (s Keys) MarshalText() ([]byte, error) {
	var names []string
	for key := range keys {
		if s.has(key) {
			names = append(names, key.String())
		}
	}
	return []byte(strings.Join(names, " ")), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Keys) UnmarshalText(text []byte) error {
	for name := range strings.FieldsSeq(string(text)) {
		key := slices.Index(keyNames[:], name)
		if key < 0 {
			return fmt.Errorf("no key is called %q", name)
		}
		*s |= 1 << key
	}
	return nil
}

// Pattern describes the pods that have all that a minimal pod needs.
type Pattern struct {
	Case Case `json:"case"`
	// AnyChoice has the keys for which another choice has been seen to do as well.
	AnyChoice Keys `json:"anyChoice,omitempty"`
}

// alike has, for each trait's number, the traits that differ from it only in their choice.
var alike = func() (all [MaxTraits]Traits) {
	for t, number := range traitNumbers {
		for other := range traitNumbers {
			if t.standsFor(other) {
				all[number].add(other)
			}
		}
	}
	return all
}()

// standsFor reports whether a pod with the other trait can shrink to one with this one.
func (t trait) standsFor(other trait) bool {
	switch {
	case other == t:
		return true
	case other.role != t.role || other.key != t.key || t.isDerived():
		return false
	case t.key != Run:
		return true
	default:
		return t.choice == runChoices[t.role][0] || slices.Contains(simplerRuns[other.choice], t.choice)
	}
}

// isDerived holds for the traits that follow from several features. They have the zero key, which no pod has.
func (t trait) isDerived() bool { return t.role == Pod && t.key == Run }

func (p Pattern) String() string {
	text := p.Case.String()
	if names, _ := p.AnyChoice.MarshalText(); len(names) > 0 {
		text += " (or another choice of " + string(names) + ")"
	}
	return text
}

// Matches reports whether a pod with these traits has the pattern's features, on any of its containers. It ignores the delete.
func (p Pattern) Matches(traits Traits) bool {
	needed := p.Case.Kept().Traits()
	for _, f := range p.Case.Features() {
		number := traitNumbers[traitOf(f)]
		if p.AnyChoice.has(f.Key) && traits.And(alike[number]) != (Traits{}) {
			traits.add(traitOf(f))
		}
	}
	return traits.Includes(needed)
}

// Widened returns the pattern that also matches a pod which shrank to its case.
func (p Pattern) Widened(c Case) Pattern {
	traits := c.Traits()
	needed := p.Case.Kept().Traits()
	for _, f := range p.Case.Kept().Features() {
		var own Traits
		own.add(traitOf(f))
		if needed.Includes(own) && !traits.Includes(own) && traits.And(alike[traitNumbers[traitOf(f)]]) != (Traits{}) {
			p.AnyChoice |= 1 << f.Key
		}
	}
	return p
}
