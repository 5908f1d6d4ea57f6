package repro

import (
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/shrink"
)

// This file takes parts out of the example's pod, for as long as it still shows its finding.

// form has a bit for each part that is taken out.
type form uint64

const (
	maxParts = 64
	// missChance is that of keeping a part which the finding does not need.
	missChance     = 0.1
	maxShrinkTries = 100
)

// shrinking is the state of one shrink.
type shrinking struct {
	*Search
	whole    *scenario.Scenario
	parts    []scenario.Part
	deadline time.Time
	// hasControl says that the default runtime is clean with the whole pod, so it can show that a smaller one is broken in itself.
	hasControl bool
	examples   map[form]*Pod
}

func (s *Search) shrinkExample(share time.Duration) {
	s.pickExample()
	if s.Example == nil || s.scenario(s.Example.Plan.Scenario) == nil {
		return
	}
	k := &shrinking{Search: s, whole: s.scenario(s.Example.Plan.Scenario).Scenario, deadline: time.Now().Add(share), examples: map[form]*Pod{}}
	k.parts = k.whole.Parts()
	k.parts = k.parts[:min(len(k.parts), maxParts)]
	runtimes := s.Asked(result.RuntimeFactor)
	k.hasControl = runtimes.Answer == result.Confined && !slices.Contains(runtimes.Showing(), model.NoRuntimeClass)
	if !k.hasControl && s.Rule.TripsOnBrokenPod() {
		return
	}
	seen := sum(s.count(s.pods, underTest(concurrencyOf)))
	shrinker := shrink.Shrinker[form]{
		Tiers: []shrink.Tier[form]{k.steps},
		Tries: min(shrink.TriesFor(seen.Pods, seen.Of, missChance), maxShrinkTries),
		Shows: k.shows,
	}
	least, _ := shrinker.Shrink(0)
	if least == 0 {
		return
	}
	s.Shrunk = k.whole.Without(k.partsOf(least))
	s.Example = k.examples[least]
	s.Finding = s.Example.Finding
	for _, part := range k.partsOf(least) {
		s.Removed = append(s.Removed, part.Name)
	}
}

func (k *shrinking) steps(form) (steps []shrink.Step[form]) {
	for i := range k.parts {
		steps = append(steps, func(f form) form { return f | 1<<i })
	}
	return steps
}

func (k *shrinking) partsOf(f form) (parts []scenario.Part) {
	for i, part := range k.parts {
		if f&(1<<i) != 0 {
			parts = append(parts, part)
		}
	}
	return parts
}

// shows gives each form a trial of its own, since all have the scenario's name.
func (k *shrinking) shows(forms []form, tries int) []bool {
	showed := make([]bool, len(forms))
	for i, f := range forms {
		if k.stopped || !time.Now().Before(k.deadline) {
			break
		}
		if smaller := k.whole.Without(k.partsOf(f)); smaller != nil {
			k.examples[f] = k.try(smaller, tries)
			showed[i] = k.examples[f] != nil
		}
	}
	return showed
}

// try returns a pod of the smaller scenario with the example's signature, or nil.
func (k *shrinking) try(smaller *scenario.Scenario, tries int) (example *Pod) {
	plans := []model.Plan{k.Example.Plan}
	if k.hasControl {
		plans = append(plans, k.Example.Plan)
		plans[1].Variant = model.NoRuntimeClass
	}
	trial := Trial{Title: "a smaller pod", Plans: plans, Form: smaller, Pods: tries * len(plans), Alone: k.Example.WasAlone}
	trial.WithMix = k.NeedsMix && !trial.Alone
	log, _ := k.send(trial, k.deadline, func(*trialLog) bool { return false })
	isControlled := !k.hasControl
	for _, p := range log.pods {
		switch {
		case p.Plan.Scenario != smaller.Name:
		case p.Plan.Variant == model.NoRuntimeClass && (p.Finding != nil || p.ViolatesOther):
			return nil
		case p.ViolatesOther && !k.Example.ViolatesOther:
			return nil
		case p.Plan.Variant == model.NoRuntimeClass:
			isControlled = true
		case example == nil && p.Finding != nil && sharesMessage(p.Finding, k.Example.Finding):
			example = p
		}
	}
	if !isControlled {
		return nil
	}
	return example
}

func sharesMessage(a, b *model.Finding) bool {
	return slices.ContainsFunc(a.Signatures, func(s model.Signature) bool {
		return slices.ContainsFunc(b.Signatures, func(other model.Signature) bool { return other.Message == s.Message })
	})
}
