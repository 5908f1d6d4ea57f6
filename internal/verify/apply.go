package verify

import "podchurn/internal/model"

// ruleSet has a bit for each entry of Rules.
type ruleSet uint64

// occasion is why the rules are being applied.
type occasion int

const (
	onStatus occasion = iota
	// onTick is anything but a new status: time, an Event, a node, an action.
	onTick
)

// apply runs the rules that the pod can trip and has not tripped yet.
func (j *Judge) apply(t *tracked, when occasion) {
	t.noted = t.noted && when == onStatus
	for i := range Rules {
		rule, bit := &Rules[i], ruleSet(1)<<i
		if rule.canTrip == nil || t.fired&bit != 0 || t.disruption != "" && !rule.despiteDisruption {
			continue
		}
		if t.exposed&bit == 0 {
			if !rule.canTrip(t) {
				continue
			}
			t.exposed |= bit
			j.listener.Exposed(rule.Name, &t.PodState)
		}
		if when == onTick && !rule.timed {
			continue
		}
		if detail, culprit := rule.check(t); detail != "" {
			t.fired |= bit
			j.trip(t, rule, detail, culprit)
		}
	}
}

func (r *Rule) check(t *tracked) (detail, culprit string) {
	if r.container != nil {
		for i := range t.containers {
			// A lost container is container-lost, and nothing more.
			c := &t.containers[i]
			if c.isLost() && r.Name != containerLostRule {
				continue
			}
			if detail := r.container(t, c); detail != "" {
				return detail, c.name
			}
		}
	}
	if r.pod != nil {
		return r.pod(t), ""
	}
	return "", ""
}

func (j *Judge) trip(t *tracked, rule *Rule, detail, culprit string) {
	severity := rule.Severity
	if t.kubeletBefore(rule.violationSince) {
		severity = model.Warning
	}
	t.violated = t.violated || severity == model.Violation
	t.void = t.void || rule.voids
	t.Anomalies++
	j.listener.Tripped(rule.Name, severity, &t.PodState)
	j.draft(t, model.Finding{Rule: rule.Name, Severity: severity, Detail: detail, Container: culprit})
}
