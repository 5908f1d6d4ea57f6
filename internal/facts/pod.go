package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// Pod is what is known of one pod.
type Pod struct {
	model.PodState
	Run    *Run
	Expect model.Expect
	// Host and Lane are nil until the pod is bound.
	Host  *Node
	Stats *RuntimeStats
	// Latest is the latest status. Before is the one before it, and is set only while Last is new.
	Previous, Latest *corev1.Pod
	Containers       []*Container
	Timeline         Timeline
	Events           []model.Event
	Deletion         Deletion
	Actions          Actions
	Overdue          Overdue
	Fault            Fault
	// Disruption is what the cluster did to the pod, if anything.
	Disruption string
	// PendingPull is the Event of a pull that has not ended.
	PendingPull string
	// RebootedAt is when its node was seen to have restarted under it. NodeLostAt is when an Event
	// said that its node is not ready, which is all that a user who may not read nodes gets to see.
	RebootedAt, NodeLostAt time.Time

	// FromTemplate says that the pod is a user's own, whose programs no scenario describes.
	FromTemplate bool
	// HasControls says that control pods are sent beside it.
	HasControls bool

	CreatedBound    bool // created with a nodeName
	SandboxReplaced bool // its sandbox has been replaced
	SawOutage       bool // in flight during an outage
	SawGap          bool // in flight during a gap in the pod watch
	AwaitsRelist    bool // not seen since a gap in the pod watch
	GoneUnseen      bool // removed during a gap in the pod watch
	EventsLost      bool // in flight during a gap in the Event watch

	resources            *PodResources
	stages               stages
	creation             WriteCall
	firstSeen, existedAt time.Time
	// timeoutsResetAt is the earliest start of any time-out. An outage moves it forward.
	timeoutsResetAt, blockedSince time.Time
	// initStartedAt is the latest first start of an init container, and extendedAt the latest extendTimeouts.
	initStartedAt, extendedAt time.Time
	read                      directRead
	// countedInStall is the Stall of its lane that the pod has been counted in.
	countedInStall                           int
	milestones                               uint32
	isPresumedGone, isGone, wasUnschedulable bool
}

// Has reports whether the pod has reached a milestone.
func (p *Pod) Has(m model.Milestone) bool { return p.milestones&(1<<m) != 0 }

// reach announces a milestone, once.
func (p *Pod) reach(m model.Milestone) {
	if !p.Has(m) {
		p.milestones |= 1 << m
		p.Run.listener.Reached(m, p)
	}
}

// IsTerminal reports whether the pod is Succeeded or Failed.
func (p *Pod) IsTerminal() bool { return p.Latest != nil && model.IsTerminal(p.Latest.Status.Phase) }

// IsDeleted reports whether the watch has shown the pod's delete.
func (p *Pod) IsDeleted() bool { return p.Deletion.isSeen }

// DeleteRequested reports whether podchurn has sent a delete, or the watch has shown anyone's.
func (p *Pod) DeleteRequested() bool { return p.IsDeleted() || p.Has(model.DeleteBegun) }

// Any reports whether test holds for one of the pod's containers.
func (p *Pod) Any(test func(*Container) bool) bool { return slices.ContainsFunc(p.Containers, test) }

// Condition returns a condition of the latest status, which is zero if the pod lacks it.
func (p *Pod) Condition(kind corev1.PodConditionType) corev1.PodCondition {
	return condition(p.Latest, kind)
}

func condition(object *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for i := range object.Status.Conditions {
		if object.Status.Conditions[i].Type == kind {
			return object.Status.Conditions[i]
		}
	}
	return corev1.PodCondition{}
}

// measure reports the time since from, unless an outage, a gap or our own fault has made it meaningless.
func (p *Pod) measure(latency model.Latency, from time.Time) (wasMeasured bool) {
	if wasMeasured = !from.IsZero() && !p.SawOutage && !p.PartlyObserved && !p.Fault.MayHaveHit(); wasMeasured {
		p.sample(latency, p.Run.Now.Sub(from))
	}
	return wasMeasured
}

func (p *Pod) sample(latency model.Latency, took time.Duration) {
	if p.Plan.Control {
		return
	}
	p.Took.Set(latency, took)
	p.Run.listener.Measured(latency, p, max(took, 0))
}

// changed announces anything but a new status.
func (p *Pod) changed() {
	if p.Latest != nil {
		p.Timeline.isCurrent = false
		p.Run.listener.Changed(p, false)
		if !p.isGone {
			p.noteExpectations()
		}
		p.followFault()
	}
}

func (p *Pod) goneUnseen() {
	p.PartlyObserved = true
	p.GoneUnseen = true
	p.addStep("gone during a gap in the watch")
	p.Run.remove(p, model.Gone)
}
