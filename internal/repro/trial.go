package repro

import (
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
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
	// Form, where set, replaces the scenario of its name. It may be broken in itself, so other rules do not count.
	Form *scenario.Scenario
	// Alone sends one pod at a time, and no background pods.
	Alone bool
	// Nodes, where set, get all the pods, at their share of the rate.
	Nodes []string
	// Pods is the least to send, where it is set. The Runner adds what the stored load needs to build up.
	Pods int
	// Length, where set, is the time that a ramp takes.
	Length time.Duration

	Observer engine.Observer
	// IsEnough and Count may be called only on the engine's loop.
	IsEnough func() bool
	Count    func() result.Count
}

// Pod is the outcome of one pod of a trial.
type Pod struct {
	Plan model.Plan
	Node string
	// DeletedAt is the stage at its delete, which came SinceBinding after its binding.
	DeletedAt    model.Stage
	SinceBinding time.Duration
	// FaultSinceBinding is when its fault hit, if one did.
	FaultSinceBinding time.Duration
	// Finding is set if it tripped the rule, and BeforeDelete if it did so before its delete.
	Finding      *model.Finding
	BeforeDelete bool
	// ViolatesOther says that it violated another rule.
	ViolatesOther bool
	// WasAlone says that no other pod of the run was there, and Met that it had met its expectations at its delete.
	WasAlone, Met bool

	deleteSentAt time.Time
	// isExposed says that the pod is counted in trialLog.exposed.
	isExposed bool
	// isUnchecked says that it was excused or unobserved. A pod that was never exposed to the rule is neither.
	isUnchecked bool
}

// isLeftAlone holds for the pods that are given time to trip the rule with no delete.
func (p *Pod) isLeftAlone() bool {
	return p.Plan.Delete.After == model.AfterSettled && p.Plan.Delete.Delay > 0
}

// stage names the count that a pod is in when stages are compared. It is empty if the pod tripped the rule before the
// delete that was meant to cause that.
func (p *Pod) stage() (name string, tripped bool) {
	switch {
	case p.isLeftAlone():
		return result.LeftAlone, p.BeforeDelete
	case p.BeforeDelete:
		return "", true
	}
	return string(p.DeletedAt), p.Finding != nil
}
