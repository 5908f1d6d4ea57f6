package explore

import (
	"maps"

	"podchurn/internal/grammar"
)

type traitRows = [grammar.MaxTraits]grammar.Traits

// coverage has the combinations of traits that pods have had. Row a has the traits that came with trait a.
type coverage struct {
	// inPod has the pairs anywhere in one pod, and onContainer those on one container.
	inPod, onContainer traitRows
	// triples has what came in one pod with each pair in it, and withContainer with each pair on one container.
	triples, withContainer [grammar.MaxTraits]traitRows
	// atMoment has the traits of the pods that were deleted at each moment.
	atMoment map[Moment]grammar.Traits
}

func newCoverage() *coverage { return &coverage{atMoment: map[Moment]grammar.Traits{}} }

func (c *coverage) clone() *coverage {
	clone := *c
	clone.atMoment = maps.Clone(c.atMoment)
	return &clone
}

// gain is what a pod would add. Each pair is counted from both sides.
type gain struct{ pairs, triples int }

// pairWeight puts a new pair before any number of triples that one more feature could add.
const pairWeight = 100

func (g gain) score() int { return pairWeight*g.pairs + g.triples }

// eachRow visits the rows that a pod adds to. A pod with a mask tests only its combinations with that mask.
func (c *coverage) eachRow(p *grammar.Profile, pair, triple func(row *grammar.Traits, traits grammar.Traits)) {
	all := p.Pod.Numbers()
	if masks := p.Masks.Numbers(); len(masks) > 0 {
		for _, a := range masks {
			pair(&c.inPod[a], p.Pod)
			for _, b := range all {
				pair(&c.inPod[b], p.Masks)
				triple(&c.triples[a][b], p.Pod)
			}
		}
		return
	}
	for i, a := range all {
		pair(&c.inPod[a], p.Pod)
		for _, b := range all[:i] {
			triple(&c.triples[a][b], p.Pod)
		}
	}
	for _, own := range p.Containers {
		numbers := own.Numbers()
		for i, a := range numbers {
			pair(&c.onContainer[a], own)
			for _, b := range numbers[:i] {
				triple(&c.withContainer[a][b], p.Pod)
			}
		}
	}
}

func (c *coverage) gainOf(pod grammar.Case) (g gain) {
	c.eachRow(new(pod.Profile()),
		func(row *grammar.Traits, traits grammar.Traits) { g.pairs += traits.CountOutside(*row) },
		func(row *grammar.Traits, traits grammar.Traits) { g.triples += traits.CountOutside(*row) })
	return g
}

// gainAt counts the traits that would be deleted at these moments for the first time.
func (c *coverage) gainAt(moments []Moment, traits grammar.Traits) (gain int) {
	for _, moment := range moments {
		gain += moment.weight() * traits.CountOutside(c.atMoment[moment])
	}
	return gain
}

// add reports whether the pod had a combination that none had before.
func (c *coverage) add(pod grammar.Case, moments []Moment) (isNew bool) {
	add := func(row *grammar.Traits, traits grammar.Traits) {
		isNew = isNew || !row.Includes(traits)
		*row = row.Or(traits)
	}
	c.eachRow(new(pod.Profile()), add, add)
	for _, moment := range moments {
		row := c.atMoment[moment]
		add(&row, pod.Kept().Profile().Pod)
		c.atMoment[moment] = row
	}
	return isNew
}

// pairs counts the pairs of different traits that have been in one pod.
func (c *coverage) pairs() int {
	n := 0
	for a := range c.inPod {
		for _, b := range c.inPod[a].Numbers() {
			if b > a {
				n++
			}
		}
	}
	return n
}
