package explore

import (
	"slices"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
	"podchurn/internal/shrink"
)

// This file tries one finding again, shrinks its pod, and asks whose fault it is.

const (
	// A finding gets firstRetries pods, and mostRetries in all unless each of those shows it.
	firstRetries, mostRetries = 3, 12
	// maxTopUps is how often the pods of a stored finding that were not judged are made up for.
	maxTopUps = 3
	// missChance is that of giving up a smaller pod which does show the finding.
	missChance     = 0.1
	maxShrinkTries = 15
	// Findings on the class under test, and none in as many pods on the default runtime, tell the two apart at 1%.
	// That takes comparedSure of them if every pod shows it, or else comparedRacy.
	comparedSure, comparedRacy = 5, 8
	maxCompared                = 50
	maxAlone                   = 5
)

// investigation has the counts of each form of one finding's pod.
type investigation struct {
	*Explorer
	finding *Finding
	// alone has those of counts that had no other pod beside them.
	counts, alone map[grammar.Case]Count
	examples      map[grammar.Case]*Pod
	// checked counts the clean pods that came far enough to trip the rule.
	checked int
	// leavesPods says that a pod which shows the finding stays on its node.
	leavesPods bool
}

// investigate sends up to that many pods to see the finding again. It returns how many were checked for it, and clean.
func (e *Explorer) investigate(f *Finding, retries int) (checked int) {
	i := &investigation{
		Explorer: e,
		finding:  f,
		counts:   map[grammar.Case]Count{},
		alone:    map[grammar.Case]Count{},
		examples: map[grammar.Case]*Pod{},
	}
	if f.Example != nil {
		i.examples[f.Case] = f.Example
		i.leavesPods = !f.Example.State.Removed
	}
	i.repeat(retries)
	if count := i.counts[f.Case]; count.Shown > 0 && !f.IsShrunk {
		shrinker := shrink.Shrinker[grammar.Case]{
			Tiers: append(slices.Clone(grammar.Steps), i.pinDelete),
			Tries: min(shrink.TriesFor(count.Shown, count.Of, missChance), maxShrinkTries),
			Shows: i.shows,
		}
		f.Case, f.IsShrunk = shrinker.Shrink(f.Case)
	}
	if i.counts[f.Case].Shown > 0 {
		i.compareWithDefault()
		i.tryAlone()
	}
	f.Again = i.counts[f.Case]
	f.Alone = i.alone[f.Case]
	f.Example = i.examples[f.Case]
	return i.checked
}

// repeat also tries the delete at the moment when it really came, timed from the last trigger before it.
func (i *investigation) repeat(retries int) {
	f := i.finding
	forms := []grammar.Case{f.Case}
	if f.Example != nil && !f.Case.Delete().IsKept() {
		retimed, ok := f.Example.retimed()
		if ok && retimed.Delete().After != f.Case.Delete().After {
			forms = []grammar.Case{retimed, f.Case}
		}
	}
	best := func() grammar.Case {
		return slices.MaxFunc(forms, func(a, b grammar.Case) int { return i.counts[a].Shown - i.counts[b].Shown })
	}
	i.sendForms("trying again", triesOf(forms, firstRetries, ""))
	if i.counts[best()].Shown < firstRetries {
		i.sendForms("trying again", triesOf(forms, retries-firstRetries, ""))
	}
	for range maxTopUps {
		if count := i.counts[f.Case]; f.Example == nil && count.Shown == 0 {
			i.sendForms("trying again", triesOf(forms, retries-count.Of, ""))
		}
	}
	if i.counts[best()].Shown > 0 {
		f.Case = best()
	}
}

// pinDelete finds the features that matter only for the moment of the delete. Each is dropped with the delete held in its place.
func (i *investigation) pinDelete(c grammar.Case) (steps []shrink.Step[grammar.Case]) {
	for _, at := range i.examples[c].sameMoments(i.finding.Signature) {
		for _, drop := range grammar.Reductions(c) {
			steps = append(steps, func(c grammar.Case) grammar.Case {
				smaller, ok := drop(c).DeletedAt(at.After, time.Duration(at.Delay))
				if ok && smaller.Size() < c.Size() {
					return smaller
				}
				return c
			})
		}
	}
	return steps
}

func triesOf(forms []grammar.Case, times int, variants ...string) (tries []Try) {
	for range times {
		for _, form := range forms {
			for _, variant := range variants {
				tries = append(tries, Try{Case: form, Variant: variant})
			}
		}
	}
	return tries
}

func (i *investigation) shows(forms []grammar.Case, times int) []bool {
	runnable := slices.DeleteFunc(slices.Clone(forms), func(c grammar.Case) bool { return !i.canRun(c.Traits()) })
	i.sendForms("shrinking", triesOf(runnable, times, ""))
	if i.isStopped {
		return nil
	}
	showed := make([]bool, len(forms))
	for k, form := range forms {
		showed[k] = i.counts[form].Shown > 0
	}
	return showed
}

func (i *investigation) compareWithDefault() {
	f := i.finding
	for missing := i.podsToCompare(); missing > 0 && !i.isStopped; missing = i.podsToCompare() {
		judged := i.counts[f.Case].Of
		i.sendForms("comparing", triesOf([]grammar.Case{f.Case}, missing, ""))
		if i.counts[f.Case].Of == judged {
			break
		}
	}
	// The default runtime has no VM for a fault to hit.
	if i.TriesDefault && f.Case.Chaos().Fault == "" {
		i.sendForms("comparing", triesOf([]grammar.Case{f.Case}, max(i.counts[f.Case].Of, comparedSure), model.NoRuntimeClass))
	}
}

// podsToCompare is how many more pods the class under test needs, at the rate so far.
func (i *investigation) podsToCompare() int {
	count := i.counts[i.finding.Case]
	if count.Shown == count.Of {
		return comparedSure - count.Of
	}
	missing := comparedRacy - count.Shown
	return min(missing*count.Of/count.Shown, maxCompared-count.Of)
}

// tryAlone finds out whether one pod is enough, as a script needs it to be.
func (i *investigation) tryAlone() {
	f := i.finding
	for sent := 0; sent < maxAlone && i.alone[f.Case].Shown == 0 && !i.isStopped; sent++ {
		i.sendForms("one pod alone", []Try{{Case: f.Case}})
	}
}

// sendForms never lets pods that stay on their nodes hold up the rest of their load.
func (i *investigation) sendForms(title string, tries []Try) {
	for len(tries) > 0 && !i.isStopped {
		n := len(tries)
		if i.leavesPods {
			n = min(n, i.InFlight())
		}
		for _, p := range i.send(title+" "+i.finding.Signature.Rule, tries[:n]) {
			i.count(p)
		}
		tries = tries[n:]
	}
}

func (i *investigation) count(p *Pod) {
	f := i.finding
	showed := p.FindingOf(f.Signature) != nil
	if !showed {
		i.suspect(p, i.Generated)
	}
	switch {
	case !p.wasJudged():
		return
	case p.Variant != "":
		f.OnDefault = f.OnDefault.plus(showed)
		return
	case p.WasAlone:
		i.alone[p.Case] = i.alone[p.Case].plus(showed)
	}
	i.counts[p.Case] = i.counts[p.Case].plus(showed)
	// A new violation of another kind ends its pod early.
	_, wasEnded := i.suspectOf(p)
	if p.wasCheckedFor(f.Signature.Rule) && !wasEnded {
		i.checked++
	}
	// A finding has its evidence only if it was one of the first in its load.
	if earlier := i.examples[p.Case]; showed && (earlier == nil || p.WasAlone || len(earlier.FindingOf(f.Signature).Timeline) == 0) {
		i.examples[p.Case] = p
	}
	i.leavesPods = i.leavesPods || showed && !p.State.Removed
}
