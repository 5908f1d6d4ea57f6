package facts

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// maxPresumedGone bounds the memory used for a stream that has no DELETED events.
const maxPresumedGone = 256

// podSeen applies one pod event. The listener is notified before the containers' Past is updated.
func (r *Run) podSeen(kind model.ObservationKind, object *corev1.Pod) {
	p := r.findOrTrack(object)
	if kind == model.Added && p.Latest != nil && !r.IsOwnRun {
		// A second ADDED in a saved stream means that its watch relisted.
		kind = model.Modified
		if !p.AwaitsRelist {
			r.podWatchGap()
		}
	}
	unchanged := p.Latest != nil && object.ResourceVersion != "" && object.ResourceVersion == p.Latest.ResourceVersion
	if p.AwaitsRelist && kind != model.Added && !unchanged {
		p.PartlyObserved = true
		p.RelistedAt = r.Now
		p.addStep("gap in the watch")
	}
	p.AwaitsRelist = false

	p.Previous = p.Latest
	p.Latest = object
	p.Stage = model.StageOf(object)
	p.Deletion.Removed = kind == model.Deleted
	if p.Deletion.Removed {
		p.GoneAt = r.Now
	}
	p.loadContainers()
	p.noteCreation()
	p.noteBinding()
	p.noteDeletion()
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
		r.presumeGone(p)
	}
}

func (r *Run) presumeGone(p *Pod) {
	p.isPresumedGone = true
	r.presumedGone = append(r.presumedGone, p)
	if len(r.presumedGone) > maxPresumedGone {
		r.presumedGone[0].gone()
		r.presumedGone = r.presumedGone[1:]
	}
}

// hasZeroGracePeriod is true after the kubelet's final delete of a pod, and after a force delete.
func hasZeroGracePeriod(object *corev1.Pod) bool {
	return object.DeletionGracePeriodSeconds != nil && *object.DeletionGracePeriodSeconds == 0
}

// leftSelector reports whether the pod only stopped matching the watch's label selector. It then arrives as
// DELETED, unchanged. Before a real removal, the API server sets the grace period to zero.
func (p *Pod) leftSelector() bool {
	return p.Deletion.Removed && p.Host != nil && !hasZeroGracePeriod(p.Latest)
}

func (p *Pod) noteCreation() {
	if p.Previous != nil {
		return
	}
	object := p.Latest
	p.RuntimeClass = classOf(object)
	if p.CreateSentAt.IsZero() {
		p.CreatedAt = object.CreationTimestamp.Time
	}
	p.noteWrite(&p.creation, &p.creation.SeenAt)
	p.CreatedBound = object.Spec.NodeName != "" && object.Status.Phase == corev1.PodPending && len(object.Status.Conditions) == 0
}

func (p *Pod) noteBinding() {
	node := p.Latest.Spec.NodeName
	if node == "" && p.Condition(corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable {
		p.wasUnschedulable = true
	}
	if node == "" || p.Node != "" {
		return
	}
	p.Node = node
	p.BoundAt = p.Run.Now
	p.Host = p.Run.nodeNamed(node)
	p.Host.HasPods = true
	p.Stats = p.Host.statsOf(p.Plan.Variant)
	p.measure(model.ScheduleLatency, p.CreateSentAt)
	p.SawRestart = p.Host.IsRestarting()
	p.reach(model.Bound)
	p.requestFaultAt(model.WhileStarting)
}

func (p *Pod) noteDeletion() {
	d := &p.Deletion
	if d.isSeen || p.Latest.DeletionTimestamp == nil && !d.Removed {
		return
	}
	d.isSeen = true
	d.Grace = time.Duration(ptr.Deref(p.Latest.DeletionGracePeriodSeconds, 0)) * time.Second
	p.DeletedAtStage = cmp.Or(p.DeletedAtStage, model.StageOf(cmp.Or(p.Previous, p.Latest)))
	p.noteWrite(&d.WriteCall, &d.SeenAt)
}

// noteStart reaches Started when every container that must start has done so, or the pod has ended.
// A start that fails as expected counts as done.
func (p *Pod) noteStart() {
	isAwaited := func(c *Container) bool { return !c.Past.Started && !c.Past.Refused && !c.Expect.MayNotStart }
	endedByItself := p.IsTerminal() && !p.IsDeleted() || p.sandboxFailedAsExpected()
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
			// The kubelet acts on the delete only after the start, so the delete timeout begins now.
			p.timeoutsResetAt = p.StartedAt
		} else if p.Kept && !p.Has(model.Settled) && !p.DeleteRequested() && p.measure(model.StartLatency, p.CreateSentAt) {
			p.beginStages()
		}
	}
	p.reach(model.Started)
	p.requestFaultAt(model.WhileRunning)
}

// isRepresentative reports whether the pod's latencies may feed its node's averages. A control pod starts
// sooner than a user's, and the victim of a fault or a restart later.
func (p *Pod) isRepresentative() bool {
	return !p.Plan.Control && !p.Fault.MayHaveHit() && !p.SawRestart
}

func (p *Pod) gone() {
	if p.isGone {
		return
	}
	d := &p.Deletion
	now := p.Run.Now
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
		return "its label was removed, so it left the watch without being deleted; it may still be on the cluster"
	}
	if p.Run.IsOwnRun && p.IsDeleted() && !p.Has(model.DeleteBegun) {
		return "someone else deleted the pod"
	}
	return ""
}
