package grammar

import (
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/shrink"
)

// Steps are the ways to simplify a case, from the coarse to the fine. Expectations follow from the features, so
// each step gives a scenario that a healthy cluster passes.
var Steps = []shrink.Tier[Case]{dropParts, dropFeatures, moveToMain, simplifyChoices}

type step = shrink.Step[Case]

// change returns a step that edits a case, and then makes it valid again.
func change(edit func(*Case)) step {
	return func(c Case) Case {
		edited := c
		edit(&edited)
		edited.normalise()
		// A container that needs its volume gets a new one when that is moved away.
		if edited.Size() > c.Size() {
			return c
		}
		return edited
	}
}

// dropParts drops each container, and all of a container's or the pod's own features at once.
func dropParts(c Case) (steps []step) {
	steps = append(steps, func(c Case) Case { return c.Kept().WithChaos(model.FaultPlan{}) })
	for _, slot := range slices.Backward(c.startOrder()) {
		if slot != Main {
			steps = append(steps, change(func(c *Case) { c.keepOnly(slot) }))
		}
	}
	for _, slot := range c.startOrder() {
		steps = append(steps, change(func(c *Case) { c.keepOnly(slot, Run) }))
	}
	return append(steps, change(func(c *Case) { c.keepOnly(Pod, Delete) }))
}

func dropFeatures(c Case) (steps []step) {
	for _, f := range c.Features() {
		steps = append(steps, change(func(c *Case) { c.chosen[f.Slot][f.Key] = "" }))
	}
	return steps
}

// moveToMain finds out whether it matters which container has a feature.
func moveToMain(c Case) (steps []step) {
	for _, slot := range c.startOrder() {
		if slot == Main {
			continue
		}
		target := Main
		if slot == SecondInit {
			target = Init
		}
		steps = append(steps, change(func(c *Case) { c.merge(slot, target) }))
		if slot == Second {
			steps = append(steps, change(func(c *Case) {
				c.chosen[Main] = c.chosen[Second]
				c.keepOnly(Second)
			}))
		}
		if slot == Sidecar && c.run(Second) == "" {
			steps = append(steps, change(func(c *Case) { c.merge(slot, Second) }))
		}
	}
	for _, f := range c.Features() {
		if f.Slot != Main && f.Slot != Pod && f.Key != Run {
			steps = append(steps, change(func(c *Case) { c.move(f.Slot, Main, f.Key) }))
		}
	}
	return steps
}

// merge removes a container, and gives its features to another.
func (c *Case) merge(from, to Slot) {
	// An init container that only succeeds would end the main one.
	if c.run(from) == runChoices[from][0] && c.run(to) != "" {
		c.chosen[from][Run] = ""
	}
	for key := range keys {
		c.move(from, to, key)
	}
	c.keepOnly(from)
}

func (c *Case) move(from, to Slot, key Key) {
	if choice := c.chosen[from][key]; slices.Contains(choicesOf(to, key), choice) {
		c.chosen[to][key] = choice
		c.chosen[from][key] = ""
	}
}

// simplerRuns has the programs that are like each one, and do less.
var simplerRuns = map[Choice][]Choice{
	succeedsIn: {succeeds},
	failsIn:    {fails},
	failsOnce:  {fails, failsIn},
	oom:        {fails},
	badMount:   {missing},
}

// simplifyChoices finds out whether it matters which choice a key has.
func simplifyChoices(c Case) (steps []step) {
	for _, f := range c.Features() {
		simpler := []Choice{choicesOf(f.Slot, f.Key)[0]}
		if f.Key == Run {
			simpler = append(simpler, simplerRuns[f.Choice]...)
		}
		for _, choice := range simpler {
			steps = append(steps, change(func(c *Case) {
				if c.has(f) && f.Key != Delete && slices.Contains(choicesOf(f.Slot, f.Key), choice) {
					c.chosen[f.Slot][f.Key] = choice
				}
			}))
		}
	}
	return append(steps, change(func(c *Case) { c.delay = 0 }))
}

// Reductions are the steps that may lower a case's Size by one.
func Reductions(c Case) []shrink.Step[Case] {
	steps := dropFeatures(c.Kept())
	for _, slot := range c.startOrder() {
		steps = append(steps, change(func(c *Case) {
			if c.run(slot) != "" {
				c.chosen[slot][Run] = runChoices[slot][0]
			}
		}))
	}
	return steps
}

// Size counts a case's containers and features, but for its delete. Any but the simplest program is a feature.
func (c Case) Size() int {
	size := len(c.startOrder())
	for _, f := range c.Kept().Features() {
		if f.Key != Run || f.Choice != runChoices[f.Slot][0] {
			size++
		}
	}
	return size
}
