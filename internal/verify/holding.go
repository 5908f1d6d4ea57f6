package verify

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// maxWaitForWatch is how long a symptom is held for a watch that is down.
const maxWaitForWatch = 2 * time.Minute

// mustWait reports whether an explanation can still arrive. A stream with no times has only one watch.
func (j *Judge) mustWait(s *symptom) bool {
	if j.facts.Over {
		return false
	}
	now := j.facts.Now
	isFresh := !s.at.IsZero() && now.Sub(s.at) < facts.WatchSkew
	must := false
	for i := range explanations {
		e := &explanations[i]
		if !e.mayArriveLate || !e.covers(s.rule) {
			continue
		}
		isPending := e.pending != nil && e.pending(s)
		if isPending && e.delaysDrain {
			j.heldUntil = now.Add(facts.WatchSkew)
		}
		awaitsWatch := e.needsWatch(s) && j.facts.Watch(e.input).IsBehind(now) && now.Sub(s.at) < maxWaitForWatch
		must = must || isFresh || isPending || awaitsWatch
	}
	return must
}

// needsWatch reports whether the explanation's evidence for this symptom would come on the Event or the Node watch.
func (e *explanation) needsWatch(s *symptom) bool {
	return e.input != "" && e.covers(s.rule) && (e.mayApply == nil || e.mayApply(s))
}

// missingWatch returns the watch that may have lost what explains the symptom, or "".
func (j *Judge) missingWatch(s *symptom) model.Watch {
	from := cmp.Or(s.since, s.at).Add(-recoveryTime - probeKillGrace(s))
	for i := range explanations {
		e := &explanations[i]
		if !e.needsWatch(s) {
			continue
		}
		if watch := j.facts.Watch(e.input); watch.IsBehind(j.facts.Now) || watch.HadGapSince(from) {
			return e.input
		}
	}
	return ""
}

// mayHaveBegunLater reports whether the evidence is from an outage of its watch that outlasted the symptom. It is
// then dated to the outage's start, though it may have begun after the symptom.
func (j *Judge) mayHaveBegunLater(s *symptom, e *explanation, evidence facts.Evidence) bool {
	now := j.facts.Now
	isDelayed := e.input != "" && j.facts.Watch(e.input).IsBehind(now)
	return isDelayed && !evidence.At.IsZero() && now.Sub(s.at) > facts.WatchSkew
}

// decideHeld tries the explanations again on a pod's held symptoms.
func (j *Judge) decideHeld(v *podVerdicts) {
	v.held = slices.DeleteFunc(v.held, func(s *symptom) bool {
		e, evidence := explain(s, func(e *explanation) bool { return e.mayArriveLate })
		switch {
		case e != nil && j.mayHaveBegunLater(s, e, evidence):
			j.excuseForMissing(e.input, s, v)
		case e != nil:
			j.excuse(s, v, e, evidence.Text)
		case j.mustWait(s):
			return false
		default:
			j.conclude(s, v)
		}
		return true
	})
}
