package grammar

import (
	"slices"
	"strings"
)

// Samples returns one small case for each trait. A preflight tries these, and a trait
// whose sample cannot run on the cluster is not generated.
func Samples() (samples []Sample) {
	var seen Traits
	// Features of the main container come first, so that a sample needs no other container.
	mainFirst := slices.Concat(featuresOn(Main), allFeatures)
	for _, f := range mainFirst {
		var own Traits
		own.add(traitOf(f))
		c := Case{delay: delayStep}.with(f)
		if !seen.Includes(own) && c.has(f) && f.Key != Delete && f.Slot != Second {
			seen = seen.Or(own)
			samples = append(samples, Sample{Case: c, Feature: f, Trait: own})
		}
	}
	return samples
}

// Sample is the smallest case with one feature.
type Sample struct {
	Case    Case
	Feature Feature
	Trait   Traits
}

// Name is that of the sample's scenario.
func (s Sample) Name() string {
	return strings.ToLower(strings.NewReplacer(".", "-", "=", "-").Replace(s.Feature.String()))
}

// Largest returns the case that needs the most of a node.
func Largest() (c Case) {
	for _, slot := range []Slot{Sidecar, Main, Second} {
		c = c.with(Feature{Slot: slot, Key: Limits, Choice: usual})
	}
	return c.with(Feature{Slot: Pod, Key: MoreContainers, Choice: twoMore})
}

func featuresOn(slot Slot) []Feature {
	return slices.DeleteFunc(slices.Clone(allFeatures), func(f Feature) bool { return f.Slot != slot })
}
