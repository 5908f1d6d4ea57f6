package verify

import (
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// suspicion is a candidate of one rule against one pod, from when it is raised until it is decided.
type suspicion struct {
	candidate
	rule *Rule
	pod  *facts.Pod
	at   time.Time
	// wasSignalled is the container's MayBeSignalled at that time.
	wasSignalled bool
	draft        draft
}

// symptom tells candidates apart, so that one that lasts is raised once.
type symptom struct {
	rule      *Rule
	container *facts.Container
	detail    string
	since     time.Time
}

// podVerdicts is what the judge has made of one pod.
type podVerdicts struct {
	// exposed and tripped have a bit for each of Rules.
	exposed, tripped uint64
	violated, void   bool
	raised           []symptom
	held             []*suspicion
	excusedBy        []*explanation
	drafts           []draft
}

// maxRaised bounds the memory of a pod that is excused again and again, as in a crash loop.
const maxRaised = 32

func (e *explanation) covers(rule *Rule) bool {
	return slices.Contains(e.groups, rule.group) || slices.Contains(e.rules, rule.Name)
}

func explain(s *suspicion, among func(*explanation) bool) (*explanation, string) {
	for i := range explanations {
		if e := &explanations[i]; among(e) && e.covers(s.rule) {
			if evidence := e.evidence(s); evidence != "" {
				return e, evidence
			}
		}
	}
	return nil, ""
}

// raise excuses a new candidate, or holds it for an explanation that may be on its way.
func (j *Judge) raise(found candidate, rule *Rule, p *facts.Pod, v *podVerdicts) {
	key := symptom{rule, found.container, found.detail, found.since}
	if found.end != nil {
		key.since = found.end.FinishedAt.Time
	}
	if slices.Contains(v.raised, key) {
		return
	}
	v.raised = append(v.raised[max(len(v.raised)-maxRaised, 0):], key)
	s := &suspicion{candidate: found, rule: rule, pod: p, at: j.facts.Now, wasSignalled: found.container != nil && found.container.MayBeSignalled()}
	if e, evidence := explain(s, func(*explanation) bool { return true }); e != nil {
		j.excuse(s, v, e, evidence)
		return
	}
	if s.draft = j.draft(s); j.mustWait(s) {
		v.held = append(v.held, s)
		j.heldUntil = s.at.Add(facts.WatchSkew)
	} else {
		j.trip(s, v)
	}
}

// mustWait reports whether an explanation can still arrive. A stream with no times has only one watch.
func (j *Judge) mustWait(s *suspicion) (must bool) {
	isFresh := !s.at.IsZero() && j.facts.Now.Sub(s.at) < facts.WatchSkew
	for i := range explanations {
		if e := &explanations[i]; e.late && e.covers(s.rule) && !j.facts.Over {
			isPending := e.pending != nil && e.pending(s)
			if must = must || isFresh || isPending; isPending && e.holdsDrain {
				j.heldUntil = j.facts.Now.Add(facts.WatchSkew)
			}
		}
	}
	return must
}

// decideHeld looks again at a pod's held candidates.
func (j *Judge) decideHeld(v *podVerdicts) {
	v.held = slices.DeleteFunc(v.held, func(s *suspicion) bool {
		e, evidence := explain(s, func(e *explanation) bool { return e.late })
		switch {
		case e != nil:
			j.excuse(s, v, e, evidence)
		case j.mustWait(s):
			return false
		default:
			j.trip(s, v)
		}
		return true
	})
}

func (j *Judge) excuse(s *suspicion, v *podVerdicts, e *explanation, evidence string) {
	p := s.pod
	excuse := model.Excuse{
		Explanation: e.name, Pod: p.Name, Rule: s.rule.Name, Symptom: s.detail, Evidence: evidence,
		// A warning would have failed nothing.
		Bounded: !e.unbounded && s.rule.Severity == model.Violation, First: !slices.Contains(v.excusedBy, e),
	}
	if excuse.First {
		v.excusedBy = append(v.excusedBy, e)
	}
	j.listener.Excused(excuse, &p.PodState)
	p.Excused = p.Excused || excuse.Bounded
	if e.problem != "" {
		p.GiveUp(e.problem, evidence, model.Settled)
	}
	// A pod that will not go is worth another term only while its node removes others.
	if e.problem != model.Overloaded && e.problem != model.NodeStalled {
		abandonIfStuck(s)
	}
	if e.warning != nil {
		warning := *s
		warning.rule, _ = RuleNamed(e.warning(s))
		warning.detail = s.detail + ", which is explained by: " + evidence
		warning.draft = j.draft(&warning)
		j.trip(&warning, v)
	}
}

func abandonIfStuck(s *suspicion) {
	if s.rule.Name == "stuck-terminating" {
		s.pod.Reach(model.Abandoned)
	}
}

func (j *Judge) trip(s *suspicion, v *podVerdicts) {
	p, i := s.pod, slices.Index(Rules, s.rule)
	if abandonIfStuck(s); v.tripped&(1<<i) != 0 {
		return
	}
	j.expose(i, p, v)
	v.tripped |= 1 << i
	v.violated = v.violated || s.draft.Severity == model.Violation
	p.Rules = append(p.Rules, s.rule.Name)
	if j.listener.Tripped(&s.draft.Finding, &p.PodState); j.keepsEvidence(s.rule) {
		v.drafts = append(v.drafts, s.draft)
	}
}

var anyCheck = &Rule{Name: "check-failed", Severity: model.Violation, group: expectationRules}

// settleIfVoid ends the wait for a pod of which anything that it went on to miss would be excused.
func (j *Judge) settleIfVoid(p *facts.Pod, v *podVerdicts) {
	j.probe = suspicion{candidate: candidate{detail: "it was not waited for"}, rule: anyCheck, pod: p, at: j.facts.Now}
	if e, evidence := explain(&j.probe, func(e *explanation) bool { return e.voids }); e != nil {
		if v.void = true; !p.Has(model.Settled) && !p.Has(model.DeleteBegun) {
			j.excuse(&j.probe, v, e, evidence)
		}
		p.Reach(model.Settled)
	}
}
