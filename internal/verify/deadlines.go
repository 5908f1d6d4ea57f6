package verify

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// blockedTimeout is how long a pod may fail to pull its image. The first pulls on a new node
// are throttled, and succeed on a second try.
const blockedTimeout = 30 * time.Second

// deadlines is the state of a pod's time-outs.
type deadlines struct {
	// clockFrom is the earliest start of any time-out. An outage moves it forward.
	clockFrom    time.Time
	blockedSince time.Time

	startExpired, deleteExpired, goalsExpired bool
	// The stuck flags say that an expiry is the runtime's fault.
	stuckStarting, stuckTerminating, goalsMissed bool
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// expired reports whether limit has passed since from, with the watch known to have worked
// beyond that moment. A dead watch thus expires nothing.
func (t *tracked) expired(from time.Time, limit time.Duration) bool {
	j := t.judge
	return !j.outage && j.heardAt.Sub(later(from, t.clockFrom)) > limit+j.lag
}

func (j *Judge) tick(t *tracked) {
	if len(t.drafts) > 0 && j.now.Sub(t.drafts[0].at) >= documentAfter {
		j.document(t)
	}
	switch {
	case t.has(model.Abandoned):
		return
	case t.last == nil:
		j.timeUnseen(t)
		return
	case t.isDeleted():
		j.timeRemoval(t)
	case t.has(model.DeleteBegun):
		if t.expired(t.firstDeleteAt, time.Duration(j.terms.DeleteTimeout)) {
			j.trouble(t, model.NotRemovable, t.deleteError)
			j.reach(t, model.Abandoned)
		}
	case !t.has(model.Started):
		j.timeStart(t)
	case !t.has(model.Settled):
		j.timeGoals(t)
	}
	if t.rival != nil && t.expired(t.rivalSince, addressTimeout) {
		t.rivalOutlasted = true
		j.apply(t, onTick)
	}
}

func (j *Judge) trouble(t *tracked, problem model.Problem, detail string) {
	if t.Problem == "" {
		t.Problem, t.ProblemDetail = problem, detail
		t.note("timed out: " + string(problem))
		j.reach(t, model.Troubled)
	}
}

// timeUnseen ends the wait for a pod that was created and that the watch never showed: it came
// and went during a relist, or a webhook took the run's label off it.
func (j *Judge) timeUnseen(t *tracked) {
	switch {
	case t.UID == "" || !t.expired(t.existedAt, time.Duration(j.terms.StartTimeout)):
	case !t.deletion.answeredAt.IsZero():
		j.goneUnseen(t)
	default:
		j.trouble(t, model.NotRemovable, "the watch never showed pod "+t.Name+"; does a webhook change its labels?")
		j.reach(t, model.Abandoned)
	}
}

// ownFault says why a workload of which nothing is known has not started, if the runtime has
// done all that it was asked to.
func (t *tracked) ownFault() string {
	for i := range t.containers {
		c := &t.containers[i]
		for _, end := range c.ends() {
			if end != nil && failedToStart(end) && !c.knowsExit() {
				return "its command does not start" + withMessage(end)
			}
		}
		if c.role != regular && !c.knowsExit() && (c.isRunning() || c.exit != nil && !c.succeeded) {
			return "its init containers did not finish"
		}
	}
	return ""
}

func (j *Judge) timeStart(t *tracked) {
	if t.startExpired {
		return
	}
	timeout := time.Duration(j.terms.StartTimeout)
	blocked := model.Blocker(t.last)
	if blocked == "" || t.blockedSince.IsZero() {
		t.blockedSince = j.now
	}
	asked := later(t.firstSeen, t.BoundAt)
	timedOut := t.expired(asked, timeout)
	if !timedOut && !t.expired(t.blockedSince, blockedTimeout) {
		return
	}
	t.startExpired = true
	if t.Kept && timedOut {
		j.listener.Measured(model.StartLatency, &t.PodState, j.now.Sub(later(t.CreateSentAt, t.clockFrom)))
	}
	mount := t.event("FailedMount", "FailedAttachVolume")
	switch {
	case t.node == nil:
		j.trouble(t, model.NeverScheduled, schedulerMessage(t.last))
	case blocked != "":
		j.trouble(t, model.CannotStart, blocked)
	case mount != nil:
		j.trouble(t, model.CannotStart, mount.Message)
	case t.ownFault() != "":
		j.trouble(t, model.CannotStart, t.ownFault())
	default:
		t.stuckStarting = j.blameRuntime(t, asked, timeout)
	}
	j.apply(t, onTick)
	j.settle(t)
}

func (j *Judge) timeRemoval(t *tracked) {
	timeout, asked := time.Duration(j.terms.DeleteTimeout), t.deletion.seenAt
	if !t.expired(asked, t.grace()+timeout) {
		return
	}
	if t.timeTermination && !t.deleteExpired {
		j.listener.Measured(model.TerminateLatency, &t.PodState, j.now.Sub(later(t.deleteSentAt, t.clockFrom)))
	}
	t.deleteExpired = true
	switch {
	case t.node == nil || isReleased(t.last):
		j.trouble(t, model.NotRemovable, "held by the finalizers "+strings.Join(t.last.Finalizers, ", "))
	case j.blameRuntime(t, asked, timeout):
		t.stuckTerminating = true
		j.apply(t, onTick)
	case !t.node.down:
		// The node is getting on with its queue, so the pod is given another term.
		t.clockFrom = j.now
		return
	}
	j.reach(t, model.Abandoned)
}

// blameRuntime decides an expiry. Where the node is down or only busy, it notes that instead.
func (j *Judge) blameRuntime(t *tracked, asked time.Time, timeout time.Duration) bool {
	n, since := t.node, later(asked, t.clockFrom)
	switch {
	case n.down:
		j.trouble(t, model.NodeDown, t.Node)
	// A delete does not cancel a start, so a pod that has not started can be in either queue.
	case n.stops.isQueue(asked, since, timeout), !t.has(model.Started) && n.starts.isQueue(t.BoundAt, since, timeout):
		j.trouble(t, model.Overloaded, t.Node)
	default:
		return true
	}
	return false
}

func (j *Judge) timeGoals(t *tracked) {
	within := time.Duration(t.expect.Within)
	if within == 0 {
		within = time.Duration(j.terms.StartTimeout + t.expect.Observe)
	}
	if !t.has(model.ReadyForActions) && t.expired(t.StartedAt, within) {
		t.goalsExpired = true
		t.goalsMissed = !t.nodeIsBehind(within)
		j.apply(t, onTick)
	}
	j.settle(t)
}

func schedulerMessage(p *corev1.Pod) string {
	if c := condition(p, corev1.PodScheduled); c != nil && c.Message != "" {
		return c.Message
	}
	return "the scheduler gave no reason"
}
