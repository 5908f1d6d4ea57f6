package grammar

import (
	"math/bits"
	"slices"
	"strings"
)

// This file describes a case by its traits: its features, whichever containers have them.

// trait is a feature without its slot. Only a program keeps its container's role.
type trait struct {
	role   Slot
	key    Key
	choice Choice
}

// These traits follow from several features together.
var (
	twoRegular     = trait{role: Pod, choice: "two-regular"}
	twoInits       = trait{role: Pod, choice: "two-inits"}
	podEnds        = trait{role: Pod, choice: "ends"}
	restarted      = trait{role: Pod, choice: "restarted"}
	checkedHandler = trait{role: Pod, choice: "checked-handler"}
)

func traitOf(f Feature) trait {
	t := trait{role: Pod, key: f.Key, choice: f.Choice}
	switch {
	case f.Key != Run:
	case f.Slot.isInit():
		t.role = Init
	case f.Slot.isRegular():
		t.role = Main
	default:
		t.role = f.Slot
	}
	return t
}

// MaxTraits bounds a trait's number.
const MaxTraits = 128

var traitNumbers = func() map[trait]int {
	numbers := map[trait]int{twoRegular: 0, twoInits: 1, podEnds: 2, restarted: 3, checkedHandler: 4}
	for _, f := range allFeatures {
		if _, isNumbered := numbers[traitOf(f)]; !isNumbered {
			numbers[traitOf(f)] = len(numbers)
		}
	}
	return numbers
}()

// Traits is a set of traits.
type Traits [MaxTraits / 64]uint64

func (s *Traits) add(t trait) {
	number := traitNumbers[t]
	s[number/64] |= 1 << (number % 64)
}

// And returns the traits that are in both sets.
func (s Traits) And(other Traits) Traits { return Traits{s[0] & other[0], s[1] & other[1]} }

// Or returns the traits that are in either set.
func (s Traits) Or(other Traits) Traits { return Traits{s[0] | other[0], s[1] | other[1]} }

// Includes reports whether s has every one of the other's traits.
func (s Traits) Includes(other Traits) bool { return s.And(other) == other }

// Numbers lists the traits' numbers in rising order. They may differ from one release to the next.
func (s Traits) Numbers() (numbers []int) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			numbers = append(numbers, 64*i+bits.TrailingZeros64(word))
		}
	}
	return numbers
}

// Traits returns those of the case's features. The zero case has none.
func (c Case) Traits() (traits Traits) {
	for _, f := range c.Features() {
		switch {
		case f.Key == Run && f.Slot == Second:
			traits.add(twoRegular)
		case f.Key == Run && f.Slot == SecondInit:
			traits.add(twoInits)
		}
		if t := traitOf(f); t != (trait{role: Main, choice: stays}) {
			traits.add(t)
		}
	}
	return traits
}

// Profile is what a pod puts to the test.
type Profile struct {
	// Pod has all of its traits, and Containers those of each container.
	Pod        Traits
	Containers []Traits
	// Masks has the traits that may keep the others from ever mattering: an early delete, or a VM that is too small.
	Masks Traits
}

// Profile includes the traits that follow from several features.
func (c Case) Profile() Profile {
	p := Profile{Pod: c.Traits()}
	if c.Ends() {
		p.Pod.add(podEnds)
	}
	for _, slot := range c.startOrder() {
		own := c.traitsOf(slot)
		p.Containers = append(p.Containers, own)
		p.Pod = p.Pod.Or(own)
		if limits := c.chosen[slot][Limits]; limits != "" && c.mayNotBoot() {
			p.Masks.add(traitOf(Feature{Key: Limits, Choice: limits}))
		}
	}
	if !c.Delete().IsKept() {
		p.Masks.add(traitOf(Feature{Key: Delete, Choice: c.chosen[Pod][Delete]}))
	}
	return p
}

func (c *Case) traitsOf(slot Slot) (traits Traits) {
	own := c.chosen[slot]
	own[Run] = c.run(slot)
	if c.isBlocked(slot) {
		own[Run] = ""
	}
	for key, choice := range own {
		if choice != "" {
			traits.add(traitOf(Feature{Slot: slot, Key: Key(key), Choice: choice}))
		}
	}
	if c.restarts(slot) {
		traits.add(restarted)
	}
	if c.mustHandleTerm(slot) {
		traits.add(checkedHandler)
	}
	return traits
}

// CountOutside counts the traits that other lacks.
func (s Traits) CountOutside(other Traits) int {
	return bits.OnesCount64(s[0]&^other[0]) + bits.OnesCount64(s[1]&^other[1])
}

// String names the traits as features of any container.
func (s Traits) String() string {
	var words []string
	for t, number := range traitNumbers {
		switch {
		case s[number/64]&(1<<(number%64)) == 0:
		case t.isDerived():
			words = append(words, string(t.choice))
		default:
			words = append(words, Feature{Slot: t.role, Key: t.key, Choice: t.choice}.String())
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}
