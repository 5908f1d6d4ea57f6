package verify

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// EvidencePerRule is how many findings of a rule keep their evidence, beside the first few of each signature. The rest are
// only counted, so that a runtime that fails every pod fills neither memory nor disk.
const EvidencePerRule = 20

// documentAfter is how long a finding waits for the rest of its timeline. It bounds what is lost if podchurn is killed.
const documentAfter = 10 * time.Second

// draft is a finding that waits for the rest of its pod's timeline.
type draft struct {
	model.Finding
	steps int
}

// draft captures the evidence of a symptom when it is raised.
func (j *Judge) draft(s *symptom) draft {
	p := s.pod
	d := draft{Finding: model.Finding{
		Rule:       s.rule.Name,
		Severity:   s.rule.Severity,
		Detail:     strings.TrimSuffix(s.detail+". "+s.remark, ". "),
		Signatures: []model.Signature{signatureOf(s)},
		Time:       cmp.Or(s.at, latestTimestamp(p.Latest)).UTC(),
		Pod:        p.Name,
		UID:        p.UID,
		Node:       p.Node,
		Scenario:   p.Scenario,
		Plan:       p.Plan,
		Status:     &p.Latest.Status,
		Simulated:  j.facts.Config.Simulated,
	}}
	if len(j.facts.Config.Versus) > 0 {
		d.RuntimeClass = p.RuntimeClass
	}
	if s.container != nil {
		d.Container = s.container.Spec.Name
	}
	if s.end != nil {
		d.ExitCode = new(s.end.ExitCode)
	}
	// Without the Node's boot ID, a reboot looks the same as a sandbox's death.
	mayBeReboot := s.diedWithSandbox && (p.Host == nil || !p.Host.Watched)
	if p.KubeletBefore(s.rule.violationSince) || mayBeReboot {
		d.Severity = model.Warning
	}
	if j.documented[d.Rule] < EvidencePerRule || j.signatures.isRare(&d.Finding) {
		marked := j.facts.MarkTimeline(p, s.detail)
		d.Timeline = marked.Steps
		d.steps = marked.Total
	}
	return d
}

// document completes a pod's findings with what has happened since.
func (j *Judge) document(p *facts.Pod, v *podVerdicts) {
	for _, d := range v.drafts {
		steps := p.Timeline.Steps
		added := min(p.Timeline.Total-d.steps, len(steps))
		d.Timeline = append(d.Timeline, steps[len(steps)-added:]...)
		d.Events = slices.Clone(p.Events)
		j.publishWithLog(d.Finding)
	}
	v.drafts = nil
}

// reportNodeResults counts the results of a rule that judges nodes or the whole run. Those with a detail are
// findings, and the rest are clean. A node counts once, however many findings it has.
func (j *Judge) reportNodeResults(rule *Rule, results []model.Finding) {
	for _, f := range results {
		if f.Detail == "" {
			j.recordNode(rule, f.Node, model.Clean)
			continue
		}
		f.Rule = rule.Name
		f.Severity = cmp.Or(f.Severity, rule.Severity)
		f.Time = j.facts.Now.UTC()
		f.Simulated = j.facts.Config.Simulated
		signNodeFinding(&f)
		kept := j.countFinding(rule, &f, cmp.Or(f.RuntimeClass, j.facts.ClassUnderTest()))
		if j.recordNode(rule, f.Node, model.Tripped) {
			j.listener.Tripped(&f, nil)
		}
		switch kept {
		case keepWithLog:
			j.publishWithLog(f)
		case keepWithoutLog:
			j.listener.Documented(f)
		case keepNothing:
		}
	}
}

// findingAbout begins a finding of a rule that judges nodes, about one of their pods.
func findingAbout(run *facts.Run, p *model.PodState) model.Finding {
	f := model.Finding{Pod: p.Name, UID: p.UID, Node: p.Node, Scenario: p.Scenario, Plan: p.Plan}
	if len(run.Config.Versus) > 0 {
		f.RuntimeClass = p.RuntimeClass
	}
	return f
}

// latestTimestamp dates a status from a stream that has no times of its own.
func latestTimestamp(object *corev1.Pod) time.Time {
	latest := object.CreationTimestamp.Time
	for _, c := range object.Status.Conditions {
		latest = facts.Later(latest, c.LastTransitionTime.Time)
	}
	return latest
}
