package verify

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// symptom is a candidate of one rule against one pod, from when it is raised until it is decided.
type symptom struct {
	candidate
	rule *Rule
	pod  *facts.Pod
	at   time.Time
	// wasSignalled is the container's MayBeSignalled at that time.
	wasSignalled bool
	draft        draft
}

// symptomKey tells candidates apart, so that one that lasts is raised once.
type symptomKey struct {
	rule      *Rule
	container *facts.Container
	detail    string
	since     time.Time
}

// podVerdicts is what the judge has made of one pod.
type podVerdicts struct {
	// exposed has a bit for each of Rules, and outcomes has the outcome under each.
	exposed  uint64
	outcomes [maxRules]model.RuleOutcome

	violated, invalidated bool
	raised                []symptomKey
	held                  []*symptom
	// provisional is the timeout that was last extended because the node was behind, or nil.
	provisional *provisionalExcuse
	excusedBy   []*explanation
	drafts      []draft
}

// maxRaised bounds the memory of a pod that is excused again and again, as in a crash loop.
const maxRaised = 32

func (e *explanation) covers(rule *Rule) bool {
	return slices.Contains(e.groups, rule.group) || slices.Contains(e.rules, rule.Name)
}

// explain returns the first explanation that has evidence. What began after the symptom does not explain it.
func explain(s *symptom, among func(*explanation) bool) (*explanation, string) {
	for i := range explanations {
		e := &explanations[i]
		if !among(e) || !e.covers(s.rule) {
			continue
		}
		evidence := e.evidence(s)
		if evidence.Text != "" && !evidence.At.After(s.at.Add(facts.WatchSkew)) {
			return e, evidence.Text
		}
	}
	return nil, ""
}

// raise excuses a new candidate, or holds it for an explanation that may be on its way.
func (j *Judge) raise(found candidate, rule *Rule, p *facts.Pod, v *podVerdicts) {
	key := symptomKey{rule, found.container, found.detail, found.since}
	if found.end != nil {
		key.since = found.end.FinishedAt.Time
	}
	if slices.Contains(v.raised, key) {
		return
	}
	s := &symptom{candidate: found, rule: rule, pod: p, at: j.facts.Now}
	s.wasSignalled = found.container != nil && found.container.MayBeSignalled()
	e, evidence := explain(s, func(*explanation) bool { return true })
	if e != nil && e.provisional && j.extendTimeout(s, v, e, evidence) {
		return
	}
	v.raised = append(v.raised[max(len(v.raised)-maxRaised, 0):], key)
	if e != nil {
		j.excuse(s, v, e, evidence)
		return
	}
	s.draft = j.draft(s)
	if j.mustWait(s) {
		v.held = append(v.held, s)
		j.heldUntil = s.at.Add(facts.WatchSkew)
	} else {
		j.conclude(s, v)
	}
}

// provisionalExcuse is an excuse for lateness that stands only if the pod is never judged again.
type provisionalExcuse struct {
	symptom     *symptom
	explanation *explanation
	evidence    string
}

// extendTimeout gives a pod whose node is behind another term, at the end of which the rule judges it again.
// It reports whether the pod can have one.
func (j *Judge) extendTimeout(s *symptom, v *podVerdicts, e *explanation, evidence string) bool {
	if !s.extendable || j.facts.Over || s.at.Sub(s.since) > s.limit+time.Duration(j.facts.Config.StartTimeout) {
		return false
	}
	v.provisional = &provisionalExcuse{s, e, evidence}
	j.facts.ExtendTimeouts(s.pod)
	return true
}

// finaliseProvisionalExcuse makes a provisional excuse final. A pod that met its expectations in the end needs none.
func (j *Judge) finaliseProvisionalExcuse(p *facts.Pod, v *podVerdicts) {
	overdue := v.provisional
	v.provisional = nil
	if overdue == nil || v.hasTripped(slices.Index(Rules, overdue.symptom.rule)) {
		return
	}
	if !p.Met || overdue.symptom.rule.group != expectationRules {
		j.excuse(overdue.symptom, v, overdue.explanation, overdue.evidence)
	}
}

// maxWaitForWatch is how long a suspicion is held for a watch that is down.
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
	from := cmp.Or(s.since, s.at).Add(-recoveryTime)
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

// decideHeld looks again at a pod's held candidates.
func (j *Judge) decideHeld(v *podVerdicts) {
	v.held = slices.DeleteFunc(v.held, func(s *symptom) bool {
		e, evidence := explain(s, func(e *explanation) bool { return e.mayArriveLate })
		switch {
		case e != nil:
			j.excuse(s, v, e, evidence)
		case j.mustWait(s):
			return false
		default:
			j.conclude(s, v)
		}
		return true
	})
}

// conclude decides a suspicion that nothing has explained. It is a finding, unless its explanation may have been lost.
func (j *Judge) conclude(s *symptom, v *podVerdicts) {
	watch := j.missingWatch(s)
	if watch == "" || s.rule.Severity != model.Violation {
		j.trip(s, v)
		return
	}
	j.excuse(s, v, &inputMissing, s.rule.Name+" of pod "+s.pod.Name+", while the watch of "+string(watch)+" was down")
}

func (j *Judge) excuse(s *symptom, v *podVerdicts, e *explanation, evidence string) {
	p := s.pod
	excuse := model.Excuse{
		Explanation: e.name,
		Pod:         p.Name,
		Rule:        s.rule.Name,
		Symptom:     s.detail,
		Evidence:    evidence,
		// A warning would have failed nothing.
		Bounded: !e.exempt && s.rule.Severity == model.Violation,
		First:   !slices.Contains(v.excusedBy, e),
	}
	if excuse.First {
		v.excusedBy = append(v.excusedBy, e)
	}
	if i := slices.Index(Rules, s.rule); i >= 0 {
		j.record(i, e.outcome(), p, v)
	}
	j.listener.Excused(excuse, &p.PodState)
	p.Excused = p.Excused || excuse.Bounded
	if e.problem != "" {
		j.facts.GiveUp(p, e.problem, evidence)
	}
	// A pod that is stuck in Terminating is worth another term only while its node removes others.
	if e.problem != model.Overloaded && e.problem != model.NodeStalled {
		j.abandonIfStuck(s)
	}
	if e.warning != nil {
		warning := *s
		warning.rule, _ = RuleNamed(e.warning(s))
		warning.detail = s.detail + ", which is explained by: " + evidence
		warning.draft = j.draft(&warning)
		j.trip(&warning, v)
	}
}

func (j *Judge) abandonIfStuck(s *symptom) {
	if s.rule.abandonsPod {
		j.facts.Abandon(s.pod)
	}
}

func (j *Judge) trip(s *symptom, v *podVerdicts) {
	p := s.pod
	i := slices.Index(Rules, s.rule)
	j.abandonIfStuck(s)
	if v.hasTripped(i) {
		return
	}
	j.record(i, model.Tripped, p, v)
	v.violated = v.violated || s.draft.Severity == model.Violation
	p.Rules = append(p.Rules, s.rule.Name)
	j.listener.Tripped(&s.draft.Finding, &p.PodState)
	if j.countDocumented(s.rule) {
		v.drafts = append(v.drafts, s.draft)
	}
}

var anyCheck = &Rule{Name: "check-failed", Severity: model.Violation, group: expectationRules}

// settleIfInvalidated ends the wait for a pod of which anything that it went on to miss would be excused.
func (j *Judge) settleIfInvalidated(p *facts.Pod, v *podVerdicts) {
	j.scratch = symptom{candidate: candidate{detail: "it was not waited for"}, rule: anyCheck, pod: p, at: j.facts.Now}
	e, evidence := explain(&j.scratch, func(e *explanation) bool { return e.invalidatesPod })
	if e == nil {
		return
	}
	v.invalidated = true
	if !p.Has(model.Settled) && !p.Has(model.DeleteBegun) {
		j.excuse(&j.scratch, v, e, evidence)
	}
	j.facts.Settle(p)
}
