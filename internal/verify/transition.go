package verify

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// maxLingering bounds the memory of a stream that never says that a pod is gone.
const maxLingering = 256

// podSeen judges one status of a pod.
func (j *Judge) podSeen(kind model.ObservationKind, p *corev1.Pod) {
	t := j.find(p)
	if kind == model.Added && t.last != nil && !j.driven {
		// The watch that was saved started over, and lists what it finds.
		if kind = model.Modified; !t.unconfirmed {
			j.gap()
		}
	}
	if t.unconfirmed {
		t.unconfirmed = false
		unchanged := t.last != nil && p.ResourceVersion != "" && p.ResourceVersion == t.last.ResourceVersion
		if kind != model.Added && !unchanged {
			t.PartlyObserved = true
			t.note("gap in the watch")
		}
	}
	t.before, t.last, t.removed = t.last, p, kind == model.Deleted
	t.Stage = model.StageOf(p)
	t.loadContainers()
	j.noteMetadata(t)
	for i := range t.containers {
		c := &t.containers[i]
		c.lost = c.lost || c.exitWasForgotten(t)
	}
	t.newSandbox = t.newSandbox || t.sandboxWasReplaced()
	if t.disruption == "" {
		t.disruption = t.findDisruption()
	}
	t.noteTransition()
	j.claimAddress(t)

	j.apply(t, onStatus)
	for i := range t.containers {
		t.containers[i].remember(t)
	}
	// Only the rules above look back, and holding two statuses would double a pod's memory.
	t.before = nil
	j.noteStart(t)
	j.settle(t)

	switch {
	case t.removed:
		j.podGone(t)
	case kind == model.Snapshot && !t.lingers && isReleased(p):
		t.lingers = true
		j.lingering = append(j.lingering, t)
		if len(j.lingering) > maxLingering {
			oldest := j.lingering[0]
			j.lingering = j.lingering[1:]
			if !oldest.has(model.Gone) {
				j.podGone(oldest)
			}
		}
	}
}

// isReleased reports whether the kubelet is done with a deleted pod.
func isReleased(p *corev1.Pod) bool {
	return p.DeletionGracePeriodSeconds != nil && *p.DeletionGracePeriodSeconds == 0
}

func (j *Judge) noteMetadata(t *tracked) {
	p := t.last
	if t.before == nil {
		j.writeSeen(t, &t.creation)
		t.bornBound = p.Spec.NodeName != "" && p.Status.Phase == corev1.PodPending && len(p.Status.Conditions) == 0
	}
	if t.Node == "" && p.Spec.NodeName != "" {
		t.Node, t.node, t.BoundAt = p.Spec.NodeName, j.nodeNamed(p.Spec.NodeName), j.now
		j.measure(t, model.ScheduleLatency, t.CreateSentAt)
		j.reach(t, model.Bound)
	}
	if t.firstGrace == nil && (p.DeletionTimestamp != nil || t.removed) {
		t.firstGrace = new(int64)
		if p.DeletionGracePeriodSeconds != nil {
			*t.firstGrace = *p.DeletionGracePeriodSeconds
		}
		j.writeSeen(t, &t.deletion)
	}
}

// noteStart reaches Started when all containers that are waited for have, or the pod has ended.
func (j *Judge) noteStart(t *tracked) {
	if t.has(model.Started) || t.node == nil {
		return
	}
	isAwaited := func(c *container) bool { return !c.started && !c.expect.MayNotStart }
	endedByItself := t.isTerminal() && !t.isDeleted()
	if !endedByItself && t.anyContainer(isAwaited) {
		return
	}
	t.StartedAt = j.now
	if t.Ran && t.isDeleted() {
		// Its delete has been waiting for this start, and only now has its turn.
		t.clockFrom = j.now
	}
	if t.Ran {
		t.node.starts.served(t.BoundAt, j.now, j.now.Sub(t.BoundAt))
	}
	if t.Kept && !t.startExpired && !t.void && t.isLeftAlone() {
		j.measure(t, model.StartLatency, t.CreateSentAt)
	}
	j.reach(t, model.Started)
}

func (j *Judge) podGone(t *tracked) {
	if t.timeTermination && !t.deleteExpired {
		j.measure(t, model.TerminateLatency, t.deleteSentAt)
	}
	if t.node != nil && t.isDeleted() && *t.firstGrace > 0 {
		asked := t.deletion.seenAt
		t.node.stops.served(asked, j.now, max(j.now.Sub(asked)-t.grace(), 0))
	}
	t.Decided = t.violated || t.wasPutToTheTest()
	j.reach(t, model.Gone)
	j.forget(t)
}

func (t *tracked) grace() time.Duration { return time.Duration(*t.firstGrace) * time.Second }

// sandboxWasReplaced reports whether a live pod shows the marks of a new sandbox.
func (t *tracked) sandboxWasReplaced() bool {
	if t.before == nil || t.isDeleted() || t.isTerminal() {
		return false
	}
	was, now := condition(t.before, corev1.PodReadyToStartContainers), condition(t.last, corev1.PodReadyToStartContainers)
	if isTrue(was) && now != nil && !was.LastTransitionTime.Equal(&now.LastTransitionTime) {
		return true
	}
	return t.before.Status.PodIP != "" && t.last.Status.PodIP != "" && t.before.Status.PodIP != t.last.Status.PodIP
}

func (t *tracked) findDisruption() string {
	status := &t.last.Status
	if c := condition(t.last, corev1.DisruptionTarget); isTrue(c) {
		return strings.TrimSpace(c.Reason + ": " + c.Message)
	}
	switch status.Reason {
	case "Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated", "NodeLost":
		return strings.TrimSpace(status.Reason + ": " + status.Message)
	}
	if t.judge.driven && t.isDeleted() && !t.has(model.DeleteBegun) {
		return "someone else deleted the pod"
	}
	return ""
}

func (j *Judge) eventSeen(e *model.Event) {
	t := j.byUID[e.Pod]
	if t == nil {
		return
	}
	t.addEvent(*e)
	t.newSandbox = t.newSandbox || e.Reason == "SandboxChanged"
	if e.Reason == "NodeNotReady" && t.disruption == "" {
		// It is all that a user who may not read nodes gets to see of a lost one.
		t.disruption = "node " + t.Node + " is not ready"
	}
	if t.last != nil {
		j.apply(t, onTick)
		j.settle(t)
	}
}
