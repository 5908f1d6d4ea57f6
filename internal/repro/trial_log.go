package repro

import (
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
)

// trialLog follows the pods of one trial.
type trialLog struct {
	anomaly  *Anomaly
	isLeak   bool
	wasAlone bool
	// countsBackground says that those pods are tries too.
	countsBackground bool
	now              time.Time
	byName           map[string]*Pod
	pods             []*Pod
	// findings and exposed count the pods of the class under test that tripped the rule, and that it was checked on.
	findings, exposed int
	sent              int
}

func (l *trialLog) countsAsTry(p *Pod) bool { return !p.Plan.Background || l.countsBackground }

func (l *trialLog) observer() engine.Observer {
	return engine.Observer{
		Observed: func(o *model.Observation) { l.now = o.At },
		Reached:  l.reached,
		Covered:  l.covered,
		// Only the first few findings are Found, and of a leak only each node's first is Tripped.
		Tripped: func(finding *model.Finding) { l.found(*finding) },
		Found:   l.found,
	}
}

func (l *trialLog) reached(milestone model.Milestone, state *model.PodState) {
	if milestone == model.Created {
		p := &Pod{Plan: state.Plan, WasAlone: l.wasAlone}
		l.byName[state.Name] = p
		l.pods = append(l.pods, p)
		if l.countsAsTry(p) {
			l.sent++
		}
	}
	switch p := l.byName[state.Name]; {
	case p == nil:
	case milestone == model.Bound:
		p.Node = state.Node
		if l.isLeak {
			l.expose(p)
		}
	case milestone == model.Injected:
		p.FaultSinceBinding = l.now.Sub(state.BoundAt)
	case milestone == model.DeleteBegun:
		p.DeletedAt = state.DeletedAtStage
		p.deleteSentAt = l.now
		p.Met = state.Met
		if p.Node != "" {
			p.SinceBinding = l.now.Sub(state.BoundAt)
		}
	}
}

// covered follows the coverage ledger, so that an excused or unobserved pod rules nothing out.
func (l *trialLog) covered(rule string, state *model.PodState, outcome model.RuleOutcome) {
	p := l.byName[state.Name]
	if p == nil || rule != l.anomaly.Rule.Name {
		return
	}
	p.isUnchecked = !outcome.IsChecked()
	if !p.isUnchecked {
		l.expose(p)
	} else if p.isExposed {
		p.isExposed = false
		l.exposed--
	}
}

// markUnobserved does the same for a leak, whose coverage is known only by node.
func (l *trialLog) markUnobserved(agents []model.AgentReport) {
	for _, p := range l.pods {
		p.isUnchecked = p.Node != "" && l.anomaly.podsCheckedForLeak(agents, p.Node) == 0
	}
}

func (l *trialLog) expose(p *Pod) {
	if p != nil && !p.isExposed && p.Plan.Variant == "" && (l.countsAsTry(p) || p.Finding != nil) {
		p.isExposed = true
		l.exposed++
	}
}

func (l *trialLog) found(finding model.Finding) {
	p := l.byName[finding.Pod]
	if p == nil {
		return
	}
	if finding.Rule != l.anomaly.Rule.Name {
		p.ViolatesOther = p.ViolatesOther || finding.Severity == model.Violation
		return
	}
	if p.Finding == nil && p.Plan.Variant == "" {
		l.findings++
		if !l.countsAsTry(p) {
			l.sent++
		}
	}
	p.Finding = &finding
	p.BeforeDelete = p.deleteSentAt.IsZero() || !finding.Time.After(p.deleteSentAt)
	l.expose(p)
}
