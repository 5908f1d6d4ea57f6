package facts

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// maxPresumedGone bounds the memory of a stream that never says that a pod is gone.
const maxPresumedGone = 256

// podSeen folds one status in. The listener hears of it before the containers' Past does.
func (r *Run) podSeen(kind model.ObservationKind, object *corev1.Pod) {
	p := r.findOrTrack(object)
	if kind == model.Added && p.Latest != nil && !r.IsOwnRun {
		// The watch that was saved started over, and lists what it finds.
		if kind = model.Modified; !p.AwaitsRelist {
			r.podWatchGap()
		}
	}
	unchanged := p.Latest != nil && object.ResourceVersion != "" && object.ResourceVersion == p.Latest.ResourceVersion
	if p.AwaitsRelist && kind != model.Added && !unchanged {
		p.PartlyObserved = true
		p.addStep("gap in the watch")
	}

	p.Previous, p.Latest, p.Stage = p.Latest, object, model.StageOf(object)
	p.AwaitsRelist, p.Deletion.Removed = false, kind == model.Deleted
	if p.Deletion.Removed {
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
		c.updatePast()
	}
	// Holding two statuses would double a pod's memory.
	p.Previous = nil
	if p.Stage != model.Unscheduled && p.Stage != model.Scheduled {
		p.reach(model.Accepted)
	}
	p.noteStart()
	p.noteReady()
	p.noteExpectations()
	p.followFault()

	if p.Deletion.Removed {
		p.gone()
	} else if kind == model.Snapshot && !p.isPresumedGone && hasZeroGracePeriod(object) {
		p.isPresumedGone, r.presumedGone = true, append(r.presumedGone, p)
		if len(r.presumedGone) > maxPresumedGone {
			r.presumedGone[0].gone()
			r.presumedGone = r.presumedGone[1:]
		}
	}
}

// hasZeroGracePeriod reports whether the kubelet is done with a deleted pod.
func hasZeroGracePeriod(object *corev1.Pod) bool {
	return object.DeletionGracePeriodSeconds != nil && *object.DeletionGracePeriodSeconds == 0
}

// leftSelector reports whether the pod only stopped matching the watch's selector. It then arrives as
// DELETED, as it last was. The API server sets the grace period of one that it removes to zero first.
func (p *Pod) leftSelector() bool {
	return p.Deletion.Removed && p.Host != nil && !hasZeroGracePeriod(p.Latest)
}

func classOf(object *corev1.Pod) string {
	return ptr.Deref(object.Spec.RuntimeClassName, model.NoRuntimeClass)
}

func (p *Pod) noteMetadata() {
	object, d := p.Latest, &p.Deletion
	if p.Previous == nil {
		if p.RuntimeClass = classOf(object); p.CreateSentAt.IsZero() {
			p.CreatedAt = object.CreationTimestamp.Time
		}
		p.noteWrite(&p.creation, &p.creation.SeenAt)
		p.CreatedBound = object.Spec.NodeName != "" && object.Status.Phase == corev1.PodPending && len(object.Status.Conditions) == 0
	}
	if object.Spec.NodeName == "" && p.Condition(corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable {
		p.wasUnschedulable = true
	}
	if p.Node == "" && object.Spec.NodeName != "" {
		p.Node, p.Host, p.BoundAt = object.Spec.NodeName, p.Run.nodeNamed(object.Spec.NodeName), p.Run.Now
		p.Stats, p.Host.HasPods = p.Host.statsOf(p.Plan.Variant), true
		p.measure(model.ScheduleLatency, p.CreateSentAt)
		p.reach(model.Bound)
		p.requestFaultAt(model.WhileStarting)
	}
	if !d.isSeen && (object.DeletionTimestamp != nil || d.Removed) {
		d.isSeen, d.Grace = true, time.Duration(ptr.Deref(object.DeletionGracePeriodSeconds, 0))*time.Second
		p.DeletedAtStage = cmp.Or(p.DeletedAtStage, model.StageOf(cmp.Or(p.Previous, object)))
		p.noteWrite(&d.WriteCall, &d.SeenAt)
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
	if p.Ran && p.isRepresentative() {
		took := p.StartedAt.Sub(p.BoundAt)
		p.Stats.Starts.add(p.BoundAt, p.StartedAt, took)
		p.Run.peers[p.Plan.Variant] = p.Run.peers[p.Plan.Variant].with(peerStart{p.Stats, took})
	}
	if p.Ran && !p.Plan.Control {
		if p.IsDeleted() {
			// Its delete has been waiting for this start, and only now has its turn.
			p.timeoutsResetAt = p.StartedAt
		} else if p.Kept && !p.Has(model.Settled) && !p.DeleteRequested() && p.measure(model.StartLatency, p.CreateSentAt) {
			p.beginStages()
		}
	}
	p.reach(model.Started)
	p.requestFaultAt(model.WhileRunning)
}

// isRepresentative reports whether the pod's times say what is usual on its node. A control pod starts sooner than
// a user's, and the victim of a fault later.
func (p *Pod) isRepresentative() bool { return !p.Plan.Control && !p.Fault.MayHaveHit() }

func (p *Pod) gone() {
	if p.isGone {
		return
	}
	d, now := &p.Deletion, p.Run.Now
	p.checkForStall()
	p.noteFailedStart()
	if d.isTimed && !p.Overdue.Delete && !p.leftSelector() {
		p.measure(model.TerminateLatency, d.SentAt)
	}
	if p.Host != nil && d.Grace > 0 && !p.Fault.MayHaveHit() {
		p.Stats.Stops.add(d.SeenAt, now, max(now.Sub(d.SeenAt)-d.Grace, 0))
	}
	p.noteWaits()
	p.Decided = p.allExpectationsChecked() && !p.Fault.MayHaveHit()
	p.Run.remove(p, model.Gone)
}

func (p *Pod) findDisruption() string {
	if c := p.Condition(corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return strings.TrimSpace(c.Reason + ": " + c.Message)
	}
	switch status := &p.Latest.Status; status.Reason {
	case "Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated", "NodeLost":
		return strings.TrimSpace(status.Reason + ": " + status.Message)
	}
	if p.leftSelector() {
		return "it left the watch without being removed, so someone took its label off; it may still be on the cluster"
	}
	if p.Run.IsOwnRun && p.IsDeleted() && !p.Has(model.DeleteBegun) {
		return "someone else deleted the pod"
	}
	return ""
}
