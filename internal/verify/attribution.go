package verify

import (
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// symptom is a candidate of one rule against one pod, from when it is raised until it is excused or becomes a finding.
type symptom struct {
	candidate
	rule *Rule
	pod  *facts.Pod
	at   time.Time
	// wasSignalled is the container's MayBeSignalled at that time.
	wasSignalled bool
	draft        draft
}

// symptomKey identifies a symptom, so that one that lasts over several statuses is raised once.
type symptomKey struct {
	rule      *Rule
	container *facts.Container
	detail    string
	since     time.Time
}

// podVerdicts is the judge's state for one pod.
type podVerdicts struct {
	// exposed has a bit for each of Rules, and outcomes has the outcome under each.
	exposed  uint64
	outcomes [maxRules]model.RuleOutcome

	violated bool
	// invalidated is true once something has happened to the pod that would excuse any missed expectation.
	invalidated bool
	// cutShortBy is the explanation that ended the wait for the pod's expectations, or nil.
	cutShortBy *explanation
	raised     []symptomKey
	// held are the symptoms that wait for evidence that may still arrive.
	held []*symptom
	// provisional is the excuse for the timeout that was last extended, or nil.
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
func explain(s *symptom, among func(*explanation) bool) (*explanation, facts.Evidence) {
	for i := range explanations {
		e := &explanations[i]
		if !among(e) || !e.covers(s.rule) {
			continue
		}
		evidence := e.evidence(s)
		if evidence.Text == "" || evidence.At.After(s.at.Add(facts.WatchSkew)) {
			continue
		}
		if e.followsRestart && plannedRestartOf(s, model.Daemons...).Text != "" {
			return &restartEcho, evidence
		}
		return e, evidence
	}
	return nil, facts.Evidence{}
}

// raise excuses a new candidate, makes it a finding, or holds it for evidence that may still arrive.
func (j *Judge) raise(found candidate, rule *Rule, p *facts.Pod, v *podVerdicts) {
	key := symptomKey{rule: rule, container: found.container, detail: found.detail, since: found.since}
	if found.end != nil {
		key.since = found.end.FinishedAt.Time
	}
	if slices.Contains(v.raised, key) {
		return
	}
	s := &symptom{candidate: found, rule: rule, pod: p, at: j.facts.Now}
	s.wasSignalled = found.container != nil && found.container.MayBeSignalled()
	e, evidence := explain(s, func(*explanation) bool { return true })
	if e != nil && e.provisional && j.extendTimeout(s, v, e, evidence.Text) {
		return
	}
	v.raised = append(v.raised[max(len(v.raised)-maxRaised, 0):], key)
	if e != nil {
		j.excuse(s, v, e, evidence.Text)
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

// conclude decides a symptom that nothing has explained. It is a finding, unless a watch may have lost its explanation.
func (j *Judge) conclude(s *symptom, v *podVerdicts) {
	watch := j.missingWatch(s)
	if watch == "" || s.rule.Severity != model.Violation {
		j.trip(s, v)
		return
	}
	j.excuseForMissing(watch, s, v)
}

func (j *Judge) excuseForMissing(watch model.Watch, s *symptom, v *podVerdicts) {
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
	// A pod that is stuck in Terminating gets another timeout only while its node removes others.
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
	kept := j.countFinding(s.rule, &s.draft.Finding, p.Class)
	j.listener.Tripped(&s.draft.Finding, &p.PodState)
	if kept != keepNothing {
		v.drafts = append(v.drafts, s.draft)
	}
}

// anyCheck stands for any of a pod's expectations. It is not among Rules, and so has no row in the ledger.
var anyCheck = &Rule{Name: "check-failed", Severity: model.Violation, group: expectationRules}

// settleIfInvalidated ends the wait for a pod once any expectation that it went on to miss would be excused.
func (j *Judge) settleIfInvalidated(p *facts.Pod, v *podVerdicts) {
	unchecked := candidate{detail: "its expectations were not checked"}
	j.scratch = symptom{candidate: unchecked, rule: anyCheck, pod: p, at: j.facts.Now}
	e, evidence := explain(&j.scratch, func(e *explanation) bool { return e.invalidatesPod })
	if e == nil {
		return
	}
	v.invalidated = true
	if !p.Has(model.Settled) && !p.Has(model.DeleteBegun) {
		v.cutShortBy = e
		j.excuse(&j.scratch, v, e, evidence.Text)
	}
	j.facts.Settle(p)
}
