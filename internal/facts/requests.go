package facts

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// WriteCall is a create or delete of ours. Its answer and its watch event can come in either order.
type WriteCall struct {
	SentAt, AnsweredAt, SeenAt time.Time
	isUnanswered               bool
}

// Deletion is a pod's delete. Its SentAt is that of the last try before the watch showed it.
type Deletion struct {
	WriteCall
	// Grace is the first grace period seen: the last event of a pod always says 0.
	Grace time.Duration
	// Early says that the pod had not met its expectations, and Done that Last came with DELETED.
	Early, Removed bool

	firstSentAt time.Time
	lastError   string
	// isTimed says that the pod was bound and unfinished, so that it is a sample of terminate.
	isSeen, isTimed bool
}

// Actions is the outcome of a scenario's actions.
type Actions struct {
	Done bool
	// Mismatch is what was wrong with an answer, Flake how a try failed before one worked, and
	// Failure why an action could not be tried.
	Mismatch, Flake string
	Failure         *model.Failure
	TimedOut        model.ActionTimeout
}

// noteCall gives a pod the times of its own calls, which the tally samples. It may be gone before they are answered.
func (r *Run) noteCall(o *model.Observation) {
	p := cmp.Or(r.byName[o.Request.Name], r.byUID[o.Request.UID])
	if p == nil {
		return
	}
	if latency, ok := o.CallLatency(); ok {
		p.Took.Set(latency, o.At.Sub(o.Since))
	}
	switch o.Kind {
	case model.CreateSent, model.CreateAnswered:
		p.creation.isUnanswered = o.Kind == model.CreateSent
	case model.DeleteSent, model.DeleteAnswered:
		p.Deletion.isUnanswered = o.Kind == model.DeleteSent
	default:
	}
}

// awaitsAnswer passes over a pod whose create failed.
func (p *Pod) awaitsAnswer() bool {
	return p.UID != "" && p.creation.isUnanswered || p.Deletion.isUnanswered
}

func (r *Run) requestSeen(o *model.Observation) {
	switch p := r.byName[o.Request.Name]; {
	case o.Kind == model.CreateSent:
		if p == nil {
			p = r.track(o.Request.Name, o.Request.Scenario)
			p.Kept, p.Plan = o.Request.Kept, *cmp.Or(o.Request.Plan, &model.Plan{})
			p.Class = r.classOfPlan(p.Plan)
			p.RuntimeClass = p.Class
		}
		// A repeat after a refusal starts the clock again: being throttled is not the runtime's time.
		p.CreateSentAt = r.Now
		p.addStep("create sent")
	case o.Kind == model.FaultAnswered && r.byUID[o.Request.UID] != nil:
		// The pod may be gone by now.
		r.byUID[o.Request.UID].faultAnswered(o.Request.Injection)
	case p == nil:
	case o.Kind == model.FaultSent:
		p.Fault = Fault{SentAt: r.Now}
	case o.Kind == model.CreateAnswered && o.Failure == nil:
		r.confirmCreated(p, o.Request.UID)
		p.noteWrite(&p.creation, &p.creation.AnsweredAt)
	case o.Kind == model.CreateAnswered && p.UID == "":
		// Should the pod appear after all, find takes it in as a late one.
		r.remove(p, model.CreateFailed)
	case o.Kind == model.DeleteSent:
		p.deleteSent(o.Request.Early)
	case o.Kind == model.DeleteAnswered && o.Failure == nil:
		p.noteWrite(&p.Deletion.WriteCall, &p.Deletion.AnsweredAt)
	case o.Kind == model.DeleteAnswered && o.Failure.Cause == model.NotFound && p.AwaitsRelist:
		p.goneUnseen()
	case o.Kind == model.DeleteAnswered:
		p.Deletion.lastError = o.Failure.Message
	case o.Kind == model.PodRead:
		p.read.answered, p.read.version, p.read.failed = true, o.Request.ResourceVersion, o.Failure != nil
	case o.Kind == model.ActionsDone && o.Request.Early:
		p.addStep("actions cut short by the delete")
	case o.Kind == model.ActionsDone:
		p.Actions = Actions{Done: true, Mismatch: o.Request.Mismatch, Flake: o.Request.Flake, TimedOut: o.Request.TimedOut, Failure: o.Failure}
		p.addStep("actions done")
		p.changed()
	}
}

func (p *Pod) deleteSent(early bool) {
	d := &p.Deletion
	if !d.isSeen {
		d.SentAt = p.Run.Now
	}
	if !p.Has(model.DeleteBegun) {
		d.firstSentAt, d.Early, d.isTimed = p.Run.Now, early, p.Node != "" && !p.IsTerminal() && !p.Plan.Background
		p.addStep("delete sent")
		p.noteNeverReady()
		p.DeletedAtStage = p.Stage
		p.reach(model.DeleteBegun)
		p.requestFaultAt(model.WhileStopping)
	}
}

// noteWrite stamps one of w's times, and measures the watch's lag once it has both.
func (p *Pod) noteWrite(w *WriteCall, stamp *time.Time) {
	if *stamp = p.Run.Now; !w.AnsweredAt.IsZero() && !w.SeenAt.IsZero() && !p.SawOutage && !p.PartlyObserved {
		p.Run.podWatch.lag = max(w.SeenAt.Sub(w.AnsweredAt), 0)
		p.sample(model.WatchLag, p.Run.podWatch.lag)
	}
}
