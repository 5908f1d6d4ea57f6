package verify

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// EvidencePerRule is how many findings of a rule keep their evidence. The rest are only
// counted, so that a runtime that fails every pod fills neither memory nor disk.
const EvidencePerRule = 20

// documentAfter bounds what a killed run loses by waiting for a timeline to end.
const documentAfter = 10 * time.Second

// suspicion is a candidate of one rule against one pod.
type suspicion struct {
	candidate
	rule     *Rule
	pod      *facts.Pod
	verdicts *podVerdicts
}

// podVerdicts is what the judge has made of one pod.
type podVerdicts struct {
	// exposed and tripped have a bit for each of Rules.
	exposed, tripped uint64
	// violation is the first rule that was violated.
	violation string
	// excused keeps a symptom that lasts from being raised again.
	excused []symptom
	drafts  []draft
}

type symptom struct {
	rule      *Rule
	container *facts.Container
	detail    string
	since     time.Time
}

// draft is a finding that waits for the rest of its pod's timeline.
type draft struct {
	model.Finding
	steps int
}

func explain(s *suspicion, among func(*explanation) bool) (*explanation, string) {
	for i := range explanations {
		e := &explanations[i]
		if among(e) && (slices.Contains(e.groups, s.rule.group) || slices.Contains(e.rules, s.rule.Name)) {
			if evidence := e.evidence(s); evidence != "" {
				return e, evidence
			}
		}
	}
	return nil, ""
}

// attribute turns a candidate into an excuse or a finding, and reports whether it is a finding.
func (j *Judge) attribute(s *suspicion) bool {
	p, v, key := s.pod, s.verdicts, symptom{s.rule, s.container, s.detail, s.since}
	if slices.Contains(v.excused, key) {
		return false
	}
	e, evidence := explain(s, func(*explanation) bool { return true })
	if e == nil {
		j.trip(s)
	} else {
		v.excused = append(v.excused, key)
		j.listener.Excused(model.Excuse{Explanation: e.name, Rule: s.rule.Name, Detail: s.detail, Evidence: evidence}, &p.PodState)
		if e.problem != "" {
			p.GiveUp(e.problem, evidence, model.Settled)
		}
	}
	// A pod that will not go is worth another term only in a queue that moves.
	if s.rule.group == timeoutRules && p.IsDeleted() && (e == nil || e.problem != model.Overloaded) {
		p.Reach(model.Abandoned)
	}
	return e == nil
}

var anyCheck = &Rule{Name: "check-failed", group: expectationRules}

// isVoid reports whether whatever the pod went on to miss would be explained.
func (j *Judge) isVoid(p *facts.Pod, v *podVerdicts) bool {
	j.probe = suspicion{rule: anyCheck, pod: p, verdicts: v}
	e, _ := explain(&j.probe, func(e *explanation) bool { return e.voids })
	return e != nil
}

func (j *Judge) trip(s *suspicion) {
	p, v := s.pod, s.verdicts
	finding := model.Finding{
		Rule: s.rule.Name, Severity: s.rule.Severity, Detail: s.detail, Time: cmp.Or(j.facts.Now, latestTimestamp(p.Last)).UTC(),
		Pod: p.Name, UID: p.UID, Node: p.Node, Scenario: p.Scenario, Status: &p.Last.Status, Simulated: j.facts.Config.Simulated,
	}
	if s.container != nil {
		finding.Container = s.container.Spec.Name
	}
	if p.KubeletBefore(s.rule.violationSince) {
		finding.Severity = model.Warning
	}
	if finding.Severity == model.Violation {
		v.violation = cmp.Or(v.violation, s.rule.Name)
	}
	p.Rules = append(p.Rules, s.rule.Name)
	j.listener.Tripped(finding.Rule, finding.Severity, &p.PodState)
	if j.documented[finding.Rule]++; j.documented[finding.Rule] <= EvidencePerRule {
		marked := p.Mark(s.detail)
		finding.Timeline = marked.Steps
		v.drafts = append(v.drafts, draft{finding, marked.Total})
	}
}

// document completes a pod's findings with what has happened since.
func (j *Judge) document(p *facts.Pod, v *podVerdicts) {
	for _, d := range v.drafts {
		steps := p.Timeline.Steps
		d.Timeline, d.Events = append(d.Timeline, steps[max(len(steps)-(p.Timeline.Total-d.steps), 0):]...), slices.Clone(p.Events)
		j.listener.Documented(d.Finding)
	}
	v.drafts = nil
}

// latestTimestamp dates a status from a stream that has no times of its own.
func latestTimestamp(object *corev1.Pod) time.Time {
	latest := object.CreationTimestamp.Time
	for _, c := range object.Status.Conditions {
		latest = facts.Later(latest, c.LastTransitionTime.Time)
	}
	return latest
}
