package explore

import (
	"podchurn/internal/grammar"
	"podchurn/internal/model"
)

// knownCauses learns which features bring on each known violation, so that no boot is spent on shrinking one.
type knownCauses struct {
	// pods has the traits of each pod of this run.
	pods        []grammar.Traits
	bySignature map[model.Signature]*knownCause
}

type knownCause struct {
	// common are the traits of all the pods that showed it, and shown counts those. alike counts all pods with these traits.
	common       grammar.Traits
	shown, alike int
}

func (k *knownCauses) add(p *Pod, isAccepted func(model.Signature) bool) {
	traits := p.Case.Traits()
	k.pods = append(k.pods, traits)
	for _, cause := range k.bySignature {
		if traits.Includes(cause.common) {
			cause.alike++
		}
	}
	for _, finding := range p.Findings {
		for _, signature := range finding.Signatures {
			if finding.Severity == model.Violation && isAccepted(signature) {
				k.addShown(withoutStage(signature), traits)
			}
		}
	}
}

func (k *knownCauses) addShown(signature model.Signature, traits grammar.Traits) {
	if k.bySignature == nil {
		k.bySignature = map[model.Signature]*knownCause{}
	}
	cause := k.bySignature[signature]
	if cause == nil {
		cause = &knownCause{common: traits}
		k.bySignature[signature] = cause
	}
	cause.common = cause.common.And(traits)
	cause.shown++
	cause.alike = 0
	for _, other := range k.pods {
		if other.Includes(cause.common) {
			cause.alike++
		}
	}
}

// isLikely is false where the pods have nothing in common, or only what many clean pods have too.
func (c *knownCause) isLikely() bool {
	const leastShown, mostAlikePerShown = 3, 3
	return c.shown >= leastShown && c.alike <= mostAlikePerShown*c.shown && c.common != grammar.Traits{}
}

// explain reports whether a pod with these traits is likely to show a known violation.
func (k *knownCauses) explain(traits grammar.Traits) bool {
	for _, cause := range k.bySignature {
		if cause.isLikely() && traits.Includes(cause.common) {
			return true
		}
	}
	return false
}
