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
	// Host and Stats are nil until the pod is bound.
	Host  *Node
	Stats *RuntimeStats
	// Latest is the pod as last seen. Previous is the version before, and is set only while Latest is being judged.
	Previous, Latest *corev1.Pod
	Containers       []*Container
	Timeline         Timeline
	Events           []model.Event
	Deletion         Deletion
	Actions          Actions
	Overdue          Overdue
	Fault            Fault
	Wear             Wear
	// Disruption describes an eviction, a preemption or someone else's delete. It is empty if there was none.
	Disruption string
	// PendingPull is the message of a Pulling Event whose pull has not finished.
	PendingPull string
	// RebootedAt is when its node was seen with a new boot ID.
	RebootedAt time.Time
	// NodeLostAt is when it got a NodeNotReady Event. A user who may not read nodes sees only that.
	NodeLostAt time.Time

	// RelistedAt is when the pod was last found to have changed during a gap in the watch.
	RelistedAt time.Time

	// FromTemplate is true for a user's own pod, whose programs no scenario describes.
	FromTemplate bool
	// HasControls is true if control pods are created for its template.
	HasControls bool

	CreatedBound    bool // created with a nodeName
	SandboxReplaced bool // got a new sandbox
	SawOutage       bool // in flight during an outage of the pod watch or of its node
	SawRestart      bool // on its node during a restart of --restart-every
	SawGap          bool // in flight during a gap in the pod watch
	AwaitsRelist    bool // not seen since a gap in the pod watch
	GoneUnseen      bool // removed during a gap in the pod watch
	EventsLost      bool // in flight during a gap in the Event watch

	resources *PodResources
	stages    stages
	creation  WriteCall
	read      directRead

	// firstSeen is when tracking began, and existedAt is when the pod was first known to exist.
	firstSeen, existedAt time.Time
	// timeoutsResetAt is the earliest start of any timeout. An outage moves it forward.
	timeoutsResetAt time.Time
	// blockedSince is when an image or config error began to keep the pod from starting.
	blockedSince time.Time
	// initStartedAt is when an init container last started for the first time.
	initStartedAt time.Time
	// extendedAt is when extendTimeouts was last called.
	extendedAt time.Time

	// countedInStall is one more than the generation of Stats in whose Stall the pod was counted.
	countedInStall   int
	milestones       uint32
	isPresumedGone   bool
	isGone           bool
	wasUnschedulable bool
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

// measure samples the time since from, unless an outage, a gap, a restart or an injected fault has made it meaningless.
func (p *Pod) measure(latency model.Latency, from time.Time) (wasMeasured bool) {
	if from.IsZero() || p.SawOutage || p.SawRestart || p.PartlyObserved || p.Fault.MayHaveHit() {
		return false
	}
	p.sample(latency, p.Run.Now.Sub(from))
	return true
}

func (p *Pod) sample(latency model.Latency, took time.Duration) {
	if p.Plan.Control {
		return
	}
	p.Took.Set(latency, took)
	p.Run.listener.Measured(latency, p, max(took, 0))
}

// changed notifies the listener of any change other than a new status.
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
