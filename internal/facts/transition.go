package facts

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// maxLingering bounds the memory of a stream that never says that a pod is gone.
const maxLingering = 256

// podSeen folds one status in. The listener hears of it before the containers' Past does.
func (r *Run) podSeen(kind model.ObservationKind, object *corev1.Pod) {
	p := r.find(object)
	if kind == model.Added && p.Last != nil && !r.Driven {
		// The watch that was saved started over, and lists what it finds.
		if kind = model.Modified; !p.Unconfirmed {
			r.gap()
		}
	}
	unchanged := p.Last != nil && object.ResourceVersion != "" && object.ResourceVersion == p.Last.ResourceVersion
	if p.Unconfirmed && kind != model.Added && !unchanged {
		p.PartlyObserved = true
		p.note("gap in the watch")
	}

	p.Before, p.Last, p.Stage = p.Last, object, model.StageOf(object)
	p.Unconfirmed, p.Deletion.Done = false, kind == model.Deleted
	if p.Deletion.Done {
		p.GoneAt = r.Now
	}
	p.loadContainers()
	p.noteMetadata()
	p.followSandbox()
	if p.Disruption == "" {
		p.Disruption = p.findDisruption()
	}
	p.noteTransition()
	r.listener.Changed(p, true)

	for _, c := range p.Containers {
		c.remember()
	}
	// Holding two statuses would double a pod's memory.
	p.Before = nil
	if p.Stage != model.Unscheduled && p.Stage != model.Scheduled {
		p.reach(model.Accepted)
	}
	p.noteStart()
	p.noteReady()
	p.noteGoals()
	p.followFault()

	if p.Deletion.Done {
		p.gone()
	} else if kind == model.Snapshot && !p.lingers && isReleased(object) {
		p.lingers, r.lingering = true, append(r.lingering, p)
		if len(r.lingering) > maxLingering {
			r.lingering[0].gone()
			r.lingering = r.lingering[1:]
		}
	}
}

// isReleased reports whether the kubelet is done with a deleted pod.
func isReleased(object *corev1.Pod) bool {
	return object.DeletionGracePeriodSeconds != nil && *object.DeletionGracePeriodSeconds == 0
}

// leftTheWatch reports whether the pod only stopped matching the watch's selector. It then arrives as
// DELETED, as it last was. The API server sets the grace period of one that it removes to zero first.
func (p *Pod) leftTheWatch() bool { return p.Deletion.Done && p.Host != nil && !isReleased(p.Last) }

func classOf(object *corev1.Pod) string {
	return ptr.Deref(object.Spec.RuntimeClassName, model.NoRuntimeClass)
}

func (p *Pod) noteMetadata() {
	object, d := p.Last, &p.Deletion
	if p.Before == nil {
		if p.RuntimeClass = classOf(object); p.CreateSentAt.IsZero() {
			p.CreatedAt = object.CreationTimestamp.Time
		}
		p.noteWrite(&p.creation, &p.creation.SeenAt)
		p.BornBound = object.Spec.NodeName != "" && object.Status.Phase == corev1.PodPending && len(object.Status.Conditions) == 0
	}
	if object.Spec.NodeName == "" && p.Condition(corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable {
		p.foundNoRoom = true
	}
	if p.Node == "" && object.Spec.NodeName != "" {
		p.Node, p.Host, p.BoundAt = object.Spec.NodeName, p.Run.nodeNamed(object.Spec.NodeName), p.Run.Now
		p.Lane, p.Host.Used = p.Host.laneOf(p.Plan.Variant), true
		p.measure(model.ScheduleLatency, p.CreateSentAt)
		p.reach(model.Bound)
		p.stageBegan(model.WhileStarting)
	}
	if !d.isSeen && (object.DeletionTimestamp != nil || d.Done) {
		d.isSeen, d.Grace = true, time.Duration(ptr.Deref(object.DeletionGracePeriodSeconds, 0))*time.Second
		p.DeletedAtStage = cmp.Or(p.DeletedAtStage, model.StageOf(cmp.Or(p.Before, object)))
		p.noteWrite(&d.Write, &d.SeenAt)
	}
}

// noteStart reaches Started when all containers that are waited for have, or the pod has ended.
func (p *Pod) noteStart() {
	isAwaited := func(c *Container) bool { return !c.Past.Started && !c.Expect.MayNotStart }
	endedByItself := p.IsTerminal() && !p.IsDeleted()
	if p.Has(model.Started) || p.Host == nil || !endedByItself && p.Any(isAwaited) {
		return
	}
	p.StartedAt = p.Run.Now
	if p.Ran && p.isTypical() {
		took := p.StartedAt.Sub(p.BoundAt)
		p.Lane.Starts.served(p.BoundAt, p.StartedAt, took)
		p.Run.peers[p.Plan.Variant] = p.Run.peers[p.Plan.Variant].with(peerStart{p.Lane, took})
	}
	if p.Ran && !p.Plan.Control {
		if p.IsDeleted() {
			// Its delete has been waiting for this start, and only now has its turn.
			p.clockFrom = p.StartedAt
		} else if p.Kept && !p.Has(model.Settled) && p.IsLeftAlone() && p.measure(model.StartLatency, p.CreateSentAt) {
			p.beginStages()
		}
	}
	p.reach(model.Started)
	p.stageBegan(model.WhileRunning)
}

// isTypical reports whether the pod's times say what is usual on its node. A control pod starts sooner than
// a user's, and the victim of a fault later.
func (p *Pod) isTypical() bool { return !p.Plan.Control && !p.Fault.MayHaveHit() }

func (p *Pod) gone() {
	if p.isGone {
		return
	}
	d, now := &p.Deletion, p.Run.Now
	p.noteStarving()
	p.noteFailedStart()
	if d.isTimed && !p.Overdue.Delete && !p.leftTheWatch() {
		p.measure(model.TerminateLatency, d.SentAt)
	}
	if p.Host != nil && d.Grace > 0 && !p.Fault.MayHaveHit() {
		p.Lane.Stops.served(d.SeenAt, now, max(now.Sub(d.SeenAt)-d.Grace, 0))
	}
	p.noteWaits()
	p.Decided = p.wasPutToTheTest() && !p.Fault.MayHaveHit()
	p.Run.remove(p, model.Gone)
}

func (p *Pod) findDisruption() string {
	if c := p.Condition(corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return strings.TrimSpace(c.Reason + ": " + c.Message)
	}
	switch status := &p.Last.Status; status.Reason {
	case "Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated", "NodeLost":
		return strings.TrimSpace(status.Reason + ": " + status.Message)
	}
	if p.leftTheWatch() {
		return "it left the watch without being removed, so someone took its label off; it may still be on the cluster"
	}
	if p.Run.Driven && p.IsDeleted() && !p.Has(model.DeleteBegun) {
		return "someone else deleted the pod"
	}
	return ""
}
