package repro

import (
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Runner sends the pods of trials.
type Runner interface {
	// Run returns nil if no more can be sent.
	Run(Trial) *result.Summary
	Answered(*result.Question)
}

// Trial is one load, with the stored run's rate and shape unless it says otherwise.
type Trial struct {
	Title string
	// Plans are sent in turn. WithMix adds the stored run's mix: all the pods if there is no plan, or else every other one.
	Plans   []model.Plan
	WithMix bool
	// Alone sends one pod at a time, and no background pods.
	Alone bool
	// Nodes, where set, get all the pods, at their share of the rate.
	Nodes []string
	// Pods is the least to send, where it is set. The Runner adds what the stored load needs to build up.
	Pods int
	// Length, where set, is the time that a ramp takes.
	Length time.Duration

	Observer engine.Observer
	// IsEnough and Count belong to the engine's loop.
	IsEnough func() bool
	Count    func() result.Count
}

// Pod is what became of one pod of a trial.
type Pod struct {
	Plan model.Plan
	Node string
	// DeletedAt is the stage at its delete, which came SinceBinding after its binding.
	DeletedAt    model.Stage
	SinceBinding time.Duration
	// Finding is set if it showed the fault, and BeforeDelete if it did so by itself.
	Finding      *model.Finding
	BeforeDelete bool
	// WasAlone says that no other pod of the run was there, and Met that it had met its expectations at its delete.
	WasAlone, Met bool

	deleteSentAt time.Time
	isExposed    bool
}

// isLeftAlone holds for the pods that are given time to show the fault with no delete.
func (p *Pod) isLeftAlone() bool {
	return p.Plan.Delete.After == model.AfterSettled && p.Plan.Delete.Delay > 0
}

// stage names the count that a pod is in when stages are compared, which is none if it showed the fault before a delete that was meant to cause it.
func (p *Pod) stage() (name string, shows bool) {
	switch {
	case p.isLeftAlone():
		return result.LeftAlone, p.BeforeDelete
	case p.BeforeDelete:
		return "", true
	}
	return string(p.DeletedAt), p.Finding != nil
}

// podLog follows the pods of one trial.
type podLog struct {
	fault    *Anomaly
	isLeak   bool
	wasAlone bool
	// countsBackground says that those pods are tries too.
	countsBackground bool
	now              time.Time
	byName           map[string]*Pod
	pods             []*Pod
	// cases and exposed count the pods of the class under test.
	cases, exposed int
	sent           int
}

func (l *podLog) isTry(p *Pod) bool { return !p.Plan.Background || l.countsBackground }

func (l *podLog) observer() engine.Observer {
	return engine.Observer{
		Observed: func(o *model.Observation) { l.now = o.At },
		Reached:  l.reached,
		Covered:  l.covered,
		// Only the first few findings are Found, and of a leak only each node's first is Tripped.
		Tripped: func(finding *model.Finding) { l.found(*finding) },
		Found:   l.found,
	}
}

func (l *podLog) reached(milestone model.Milestone, state *model.PodState) {
	if milestone == model.Created {
		p := &Pod{Plan: state.Plan, WasAlone: l.wasAlone}
		if l.byName[state.Name], l.pods = p, append(l.pods, p); l.isTry(p) {
			l.sent++
		}
	}
	switch p := l.byName[state.Name]; {
	case p == nil:
	case milestone == model.Bound:
		if p.Node = state.Node; l.isLeak {
			l.expose(p)
		}
	case milestone == model.DeleteBegun:
		if p.DeletedAt, p.deleteSentAt, p.Met = state.DeletedAtStage, l.now, state.Met; p.Node != "" {
			p.SinceBinding = l.now.Sub(state.BoundAt)
		}
	}
}

// covered follows the ledger, so that an excused pod rules nothing out.
func (l *podLog) covered(rule string, state *model.PodState, outcome model.RuleOutcome) {
	p := l.byName[state.Name]
	switch {
	case p == nil || rule != l.fault.Rule.Name:
	case outcome.IsChecked():
		l.expose(p)
	case p.isExposed:
		p.isExposed = false
		l.exposed--
	}
}

func (l *podLog) expose(p *Pod) {
	if p != nil && !p.isExposed && p.Plan.Variant == "" && (l.isTry(p) || p.Finding != nil) {
		p.isExposed = true
		l.exposed++
	}
}

func (l *podLog) found(finding model.Finding) {
	p := l.byName[finding.Pod]
	if p == nil || finding.Rule != l.fault.Rule.Name {
		return
	}
	if p.Finding == nil && p.Plan.Variant == "" {
		if l.cases++; !l.isTry(p) {
			l.sent++
		}
	}
	p.Finding, p.BeforeDelete = &finding, p.deleteSentAt.IsZero() || !finding.Time.After(p.deleteSentAt)
	l.expose(p)
}
