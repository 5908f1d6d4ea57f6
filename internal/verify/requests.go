package verify

import (
	"time"

	"podchurn/internal/model"
)

// write is a create or delete of ours. Its answer and its event can come in either order.
type write struct {
	answeredAt, seenAt time.Time
}

func (j *Judge) requestSeen(o model.Observation) {
	t := j.byName[o.Request.Name]
	if o.Kind == model.CreateSent {
		j.createSent(t, o)
		return
	}
	if t == nil {
		return
	}
	switch o.Kind {
	case model.CreateAnswered:
		j.createAnswered(t, o)
	case model.DeleteSent:
		j.deleteSent(t, o.Request.Early)
	case model.DeleteAnswered:
		if o.Failure == nil {
			t.deletion.answeredAt = j.now
			j.measureLag(t, t.deletion)
		} else if o.Failure.Cause == model.NotFound && t.unconfirmed {
			j.goneUnseen(t)
		} else {
			t.deleteError = o.Failure.Message
		}
	case model.ActionsDone:
		t.actionsDone, t.actionMismatch = true, o.Request.Mismatch
		// Actions that the API server did not pass on show nothing either way.
		t.void = t.void || o.Failure != nil
		t.note("actions done")
		if t.last != nil {
			j.apply(t, onTick)
			j.settle(t)
		}
	default:
	}
}

// createSent starts a pod's clock. A repeat after a refusal starts it again, since the time
// spent being throttled is not the runtime's.
func (j *Judge) createSent(t *tracked, o model.Observation) {
	if t == nil {
		t = j.track(o.Request.Name, o.Request.Scenario)
		t.Kept = o.Request.Kept
	}
	t.CreateSentAt = j.now
	t.note("create sent")
}

func (j *Judge) createAnswered(t *tracked, o model.Observation) {
	switch {
	case o.Failure == nil:
		j.confirm(t, o.Request.UID)
		t.creation.answeredAt = j.now
		j.measureLag(t, t.creation)
	case t.UID == "":
		// Should the pod appear after all, find takes it in as a late one.
		j.reach(t, model.CreateFailed)
		t.dropped = true
		j.forget(t)
	}
}

func (j *Judge) deleteSent(t *tracked, early bool) {
	if t.deletion.seenAt.IsZero() {
		t.deleteSentAt = j.now
	}
	if t.has(model.DeleteBegun) {
		return
	}
	t.firstDeleteAt, t.deletedEarly = j.now, early
	t.timeTermination = t.Node != "" && !t.isTerminal()
	t.note("delete sent")
	j.reach(t, model.DeleteBegun)
}

func (j *Judge) writeSeen(t *tracked, w *write) {
	if w.seenAt.IsZero() {
		w.seenAt = j.now
		j.measureLag(t, *w)
	}
}

func (j *Judge) measureLag(t *tracked, w write) {
	if !w.answeredAt.IsZero() && !w.seenAt.IsZero() && !t.delayed && !t.PartlyObserved {
		j.lag = max(w.seenAt.Sub(w.answeredAt), 0)
		j.listener.Measured(model.WatchLag, &t.PodState, j.lag)
	}
}
