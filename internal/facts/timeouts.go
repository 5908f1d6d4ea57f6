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

// Overdue says which of a pod's time-outs have expired.
type Overdue struct{ Start, Expectations, Delete bool }

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// TimeoutStart is when a time-out that began at from counts from.
func (p *Pod) TimeoutStart(from time.Time) time.Time { return Later(from, p.timeoutsResetAt) }

// Expired reports whether limit has passed since from, with the watch known to have worked
// beyond that moment. A dead watch thus expires nothing.
func (p *Pod) Expired(from time.Time, limit time.Duration) bool {
	w := &p.Run.podWatch
	return !w.isLost && w.aliveAt.Sub(p.TimeoutStart(from)) > limit+w.lag
}

// directRead is the latest read of a pod that went round the watch.
type directRead struct {
	askedAt time.Time
	// watchVersion is the version that the watch had shown by then, and version the one that was read.
	watchVersion, version string
	answered, failed      bool
}

// confirmTimeout is Expired, once a direct read has shown that the watch is not behind on this pod: one
// that still answers can lag by minutes. It asks for that read.
func (p *Pod) confirmTimeout(from time.Time, limit time.Duration) bool {
	if !p.Expired(from, limit) || p.isGone || p.Has(model.Abandoned) {
		return false
	}
	r, read, seen := p.Run, &p.read, p.Latest.ResourceVersion
	isFresh := read.askedAt.After(p.TimeoutStart(from).Add(limit))
	switch waited := r.Now.Sub(read.askedAt); {
	case r.Config.Lacks.Reads, isFresh && read.answered && !read.failed && read.version == seen:
		return true
	case read.failed && p.Expired(from, 2*limit+time.Minute):
		p.giveUp(model.WatchBehind, "pod "+p.Name+" could not be read", model.Abandoned)
	case !isFresh || read.answered && (read.watchVersion != seen || read.failed && waited > WatchSkew):
		p.read = directRead{askedAt: r.Now, watchVersion: seen}
		r.listener.Requested(model.ReadPod, p)
	case read.answered && waited > max(limit, time.Minute):
		p.giveUp(model.WatchBehind, "the watch did not show what a read of pod "+p.Name+" did", model.Abandoned)
	}
	return false
}

// extendTimeouts starts the timeouts of the pod's expectations and of its fault again.
func (p *Pod) extendTimeouts() {
	p.extendedAt = p.Run.Now
	p.Overdue.Expectations = false
	p.Fault.Overdue = false
	p.addStep("given more time, since its node is behind")
}

// giveUp notes why the pod cannot be judged, and reaches a milestone that ends the wait for it.
func (p *Pod) giveUp(problem model.Problem, detail string, then model.Milestone) {
	if p.Problem == "" {
		p.Problem, p.ProblemDetail = problem, detail
		p.addStep("cannot be judged: " + string(problem))
		p.reach(model.Troubled)
	}
	p.reach(then)
}

// tick notes the expired time-outs. It gives up by itself only where no runtime is involved.
func (p *Pod) tick() {
	config, d := &p.Run.Config, &p.Deletion
	switch {
	case p.Has(model.Abandoned):
	case p.Latest == nil:
		p.checkNeverSeen()
	case p.IsDeleted():
		p.checkDeleteTimeout()
	case p.Has(model.DeleteBegun):
		if expired := p.Expired(d.firstSentAt, time.Duration(config.DeleteTimeout)); expired && d.AnsweredAt.IsZero() {
			p.giveUp(model.NotRemovable, d.lastError, model.Abandoned)
		} else if expired {
			p.giveUp(model.WatchBehind, "the watch did not show the delete of pod "+p.Name, model.Abandoned)
		}
	case p.Has(model.Settled):
	case !p.Has(model.Started):
		p.checkStartTimeout()
	default:
		p.Overdue.Expectations = !p.Has(model.ReadyForActions) && p.confirmTimeout(Later(p.StartedAt, p.extendedAt), p.ExpectationTimeout())
	}
	p.checkDeathTimeout()
	p.checkForStall()
	p.changed()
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
	blocker := model.Blocker(p.Latest)
	if blocker == "" || p.blockedSince.IsZero() {
		p.blockedSince = p.Run.Now
	}
	expired := p.confirmTimeout(p.LastStartProgress(), time.Duration(p.Run.Config.StartTimeout))
	if expired && p.Kept && !p.Overdue.Start && !p.Fault.MayHaveHit() {
		p.sample(model.StartLatency, p.Run.Now.Sub(p.TimeoutStart(p.CreateSentAt)))
		p.measureUnfinishedStages()
	}
	switch p.Overdue.Start = p.Overdue.Start || expired; {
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
	if p.Overdue.Delete = true; p.Host == nil || hasZeroGracePeriod(p.Latest) {
		p.giveUp(model.NotRemovable, "held by the finalizers "+strings.Join(p.Latest.Finalizers, ", "), model.Abandoned)
	}
}
