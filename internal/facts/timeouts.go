package facts

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// blockedTimeout is how long a pod may fail to pull its image. The first pulls on a new node
// are throttled, and succeed on a second try.
const blockedTimeout = 30 * time.Second

// Overdue says which of a pod's timeouts have expired.
type Overdue struct{ Start, Expectations, Delete bool }

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// TimeoutStart returns from, or the last reset of the pod's timeouts if that is later.
func (p *Pod) TimeoutStart(from time.Time) time.Time { return Later(from, p.timeoutsResetAt) }

// Expired reports whether limit has passed since from, and the pod watch is known to have worked
// after that moment. So nothing expires while the watch is down.
func (p *Pod) Expired(from time.Time, limit time.Duration) bool {
	w := &p.Run.podWatch
	return !w.isLost && w.aliveAt.Sub(p.TimeoutStart(from)) > limit+w.lag
}

// directRead is the latest GET of a pod, which bypasses the watch.
type directRead struct {
	askedAt time.Time
	// watchVersion is the resourceVersion that the watch had shown by then, and version is the one that the GET returned.
	watchVersion, version string
	answered, failed      bool
}

// confirmTimeout is Expired, once a GET has shown that the watch is not behind on this pod: a watch that is
// still connected can lag by minutes. It requests that GET.
func (p *Pod) confirmTimeout(from time.Time, limit time.Duration) bool {
	if !p.Expired(from, limit) || p.isGone || p.Has(model.Abandoned) {
		return false
	}
	r := p.Run
	read := &p.read
	watchVersion := p.Latest.ResourceVersion
	isFresh := read.askedAt.After(p.TimeoutStart(from).Add(limit))
	waited := r.Now.Sub(read.askedAt)
	switch {
	case r.Config.Lacks.Reads, isFresh && read.answered && !read.failed && read.version == watchVersion:
		return true
	case read.failed && p.Expired(from, 2*limit+time.Minute):
		p.giveUp(model.WatchBehind, "pod "+p.Name+" could not be read", model.Abandoned)
	case !isFresh || read.answered && (read.watchVersion != watchVersion || read.failed && waited > WatchSkew):
		p.read = directRead{askedAt: r.Now, watchVersion: watchVersion}
		r.listener.Requested(model.ReadPod, p)
	case read.answered && waited > max(limit, time.Minute):
		p.giveUp(model.WatchBehind, "the watch did not catch up with a GET of pod "+p.Name, model.Abandoned)
	}
	return false
}

// extendTimeouts restarts the timeouts of the pod's expectations and of its fault.
func (p *Pod) extendTimeouts() {
	p.extendedAt = p.Run.Now
	p.Overdue.Expectations = false
	p.Fault.Overdue = false
	p.addStep("given more time, since its node is behind")
}

// giveUp notes why the pod cannot be judged, and reaches a milestone that ends the wait for it.
func (p *Pod) giveUp(problem model.Problem, detail string, then model.Milestone) {
	if p.Problem == "" {
		p.Problem = problem
		p.ProblemDetail = detail
		p.addStep("cannot be judged: " + string(problem))
		p.reach(model.ProblemFound)
	}
	p.reach(then)
}

// tick checks the pod's timeouts. It gives up on the pod only where the runtime cannot be the cause.
func (p *Pod) tick() {
	switch {
	case p.Has(model.Abandoned):
	case p.Latest == nil:
		p.checkNeverSeen()
	case p.IsDeleted():
		p.checkDeleteTimeout()
	case p.Has(model.DeleteBegun):
		p.checkDeleteNeverSeen()
	case p.Has(model.Settled):
	case !p.Has(model.Started):
		p.checkStartTimeout()
	default:
		from := Later(p.StartedAt, p.extendedAt)
		p.Overdue.Expectations = !p.Has(model.ReadyForActions) && p.confirmTimeout(from, p.ExpectationTimeout())
	}
	p.checkDeathTimeout()
	p.checkForStall()
	p.changed()
}

// checkDeleteNeverSeen ends the wait for a delete that was sent, and that the watch has not shown.
func (p *Pod) checkDeleteNeverSeen() {
	d := &p.Deletion
	if !p.Expired(d.firstSentAt, time.Duration(p.Run.Config.DeleteTimeout)) {
		return
	}
	if d.AnsweredAt.IsZero() {
		p.giveUp(model.NotRemovable, d.lastError, model.Abandoned)
	} else {
		p.giveUp(model.WatchBehind, "the watch did not show the delete of pod "+p.Name, model.Abandoned)
	}
}

// checkNeverSeen ends the wait for a pod that was created and that the watch never showed: it came
// and went during a relist, or a webhook took the run's label off it.
func (p *Pod) checkNeverSeen() {
	switch {
	case p.UID == "" || !p.Expired(p.existedAt, time.Duration(p.Run.Config.StartTimeout)):
	case !p.Deletion.AnsweredAt.IsZero():
		p.goneUnseen()
	default:
		p.giveUp(model.NotRemovable, "the watch never showed pod "+p.Name+"; does a webhook change its labels?", model.Abandoned)
	}
}

// LastStartProgress is when the start timeout counts from. Each init container that starts is progress.
func (p *Pod) LastStartProgress() time.Time {
	return Later(Later(p.firstSeen, p.BoundAt), p.initStartedAt)
}

func (p *Pod) checkStartTimeout() {
	blocker := model.ImageOrConfigError(p.Latest)
	if blocker == "" || p.blockedSince.IsZero() {
		p.blockedSince = p.Run.Now
	}
	expired := p.confirmTimeout(p.LastStartProgress(), time.Duration(p.Run.Config.StartTimeout))
	if expired && p.Kept && !p.Overdue.Start && !p.Fault.MayHaveHit() {
		p.sample(model.StartLatency, p.Run.Now.Sub(p.TimeoutStart(p.CreateSentAt)))
		p.measureUnfinishedStages()
	}
	p.Overdue.Start = p.Overdue.Start || expired
	switch {
	case expired && p.Host == nil:
		p.giveUp(model.NeverScheduled, cmp.Or(p.Condition(corev1.PodScheduled).Message, "the scheduler gave no reason"), model.Settled)
	case blocker != "" && p.Expired(p.blockedSince, blockedTimeout):
		p.giveUp(model.CannotStart, blocker, model.Settled)
	}
}

func (p *Pod) checkDeleteTimeout() {
	d := &p.Deletion
	if !p.confirmTimeout(d.SeenAt, d.Grace+time.Duration(p.Run.Config.DeleteTimeout)) {
		return
	}
	if d.isTimed && !p.Overdue.Delete {
		p.sample(model.TerminateLatency, p.Run.Now.Sub(p.TimeoutStart(d.SentAt)))
	}
	p.Overdue.Delete = true
	if p.Host == nil || hasZeroGracePeriod(p.Latest) {
		p.giveUp(model.NotRemovable, "held by the finalizers "+strings.Join(p.Latest.Finalizers, ", "), model.Abandoned)
	}
}
