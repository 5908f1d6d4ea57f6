package grammar

import (
	"math/rand/v2"
	"time"
)

// This file draws cases at random.

// MaxFeatures keeps a pod light enough for a small VM, and quick to shrink.
const MaxFeatures = 20

// keyChance is how often a key has another choice than its default. It fills most pods of several containers.
const keyChance = 0.6

// containerChance is how often each slot has a container.
var containerChance = [slots]float64{Sidecar: 0.4, Init: 0.4, SecondInit: 0.25, Main: 1, Second: 0.5}

// Dice draws cases.
type Dice struct {
	*rand.Rand
	// Boot is the usual time from a pod's binding to its first container's start.
	Boot time.Duration
}

func (d Dice) chance(share float64) bool { return d.Float64() < share }

func (d Dice) oneOf(all []Choice) Choice { return all[d.IntN(len(all))] }

func (d Dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(d.Float64() * float64(longest))
}

// Case draws one with no regard to any other.
func (d Dice) Case() (c Case) {
	for slot := range slots {
		if slot != Pod && !d.chance(containerChance[slot]) {
			continue
		}
		for key := range keys {
			all := choicesOf(slot, key)
			switch {
			case len(all) == 0:
			case key == Run && d.chance(0.5):
				// Most programs that are not the simplest leave the other features little to do.
				c.chosen[slot][key] = all[0]
			case key == Run, d.chance(keyChance):
				c.chosen[slot][key] = d.oneOf(all)
			}
		}
		d.supportHandler(&c, slot)
	}
	d.drawDelay(&c)
	c.normalise()
	return d.trimmed(c)
}

// Neighbour draws a case that differs from c in one feature, and in what that one needs or rules out.
func (d Dice) Neighbour(c Case) Case {
	for {
		next := c
		if len(c.Features()) > 0 && d.chance(0.2) {
			next = d.Smaller(c)
		} else {
			f := allFeatures[d.IntN(len(allFeatures))]
			if f.Key == Delete {
				next.chosen[Pod][Delete] = f.Choice
				d.drawDelay(&next)
			}
			next = next.with(f)
			if f.Key == Term {
				d.supportHandler(&next, f.Slot)
				next.normalise()
			}
		}
		if next != c {
			return d.trimmed(next)
		}
	}
}

// supportHandler mostly adds what it takes to demand that a SIGTERM handler runs: a probe, and a long grace period.
func (d Dice) supportHandler(c *Case, slot Slot) {
	own := &c.chosen[slot]
	if own[Term] == "" || slot.isInit() || !d.chance(0.7) {
		return
	}
	c.chosen[Pod][Grace] = long
	if own[Readiness] == "" && own[Startup] == "" {
		own[Readiness] = tcp
	}
}

func (d Dice) drawDelay(c *Case) {
	switch trigger := c.chosen[Pod][Delete]; {
	case trigger == afterBinding:
		c.delay = d.upTo(d.Boot * 5 / 4)
	case trigger == afterSettled:
		c.delay = time.Second + d.upTo(5*time.Second)
	case d.chance(0.25):
		c.delay = 0
	case trigger == afterSandbox:
		c.delay = d.upTo(d.Boot / 4)
	default:
		c.delay = d.upTo(3 * time.Second)
	}
}

// Smaller removes one of a case's features, unless another needs it.
func (d Dice) Smaller(c Case) Case {
	features := c.Features()
	f := features[d.IntN(len(features))]
	f.Choice = ""
	return c.with(f)
}

func (d Dice) trimmed(c Case) Case {
	for len(c.Features()) > MaxFeatures {
		c = d.Smaller(c)
	}
	return c
}
