package facts

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// WriteCall is one of podchurn's creates or deletes. Its response and its watch event can come in either order.
type WriteCall struct {
	SentAt, AnsweredAt, SeenAt time.Time
	isUnanswered               bool
}

// Deletion is a pod's delete. Its SentAt is that of the last attempt before the watch showed it.
type Deletion struct {
	WriteCall
	// Grace is the first grace period seen: the last event of a pod always says 0.
	Grace time.Duration
	// Early is true if the delete was sent before the pod had met its expectations.
	Early bool
	// Removed is true once the watch has delivered DELETED.
	Removed bool

	firstSentAt time.Time
	lastError   string
	isSeen      bool
	// isTimed is true if the pod was bound and not terminal, so that it is a sample of the terminate latency.
	isTimed bool
}

// Actions is the outcome of a scenario's actions.
type Actions struct {
	Done bool
	// Mismatch is what was wrong with an action's result.
	Mismatch string
	// Flake is how an attempt failed, where a later one worked.
	Flake string
	// Failure is why an action could not be attempted.
	Failure  *model.Failure
	TimedOut model.ActionTimeout
}

// noteCall records the latency of a pod's own API calls. The pod may be gone before they return.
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

// awaitsAnswer reports whether a create or a delete of a pod that exists, or did, has yet to return.
func (p *Pod) awaitsAnswer() bool {
	return p.UID != "" && p.creation.isUnanswered || p.Deletion.isUnanswered
}

func (r *Run) requestSeen(o *model.Observation) {
	request := o.Request
	if o.Kind == model.CreateSent {
		r.createSent(request)
		return
	}
	if o.Kind == model.FaultAnswered {
		// The pod may be gone by now, and then only its UID finds it.
		if p := r.byUID[request.UID]; p != nil {
			p.faultAnswered(request.Injection)
		}
		return
	}
	p := r.byName[request.Name]
	if p == nil {
		return
	}
	switch o.Kind {
	case model.CreateAnswered:
		p.createAnswered(request.UID, o.Failure)
	case model.DeleteSent:
		p.deleteSent(request.Early)
	case model.DeleteAnswered:
		p.deleteAnswered(o.Failure)
	case model.FaultSent:
		p.Fault = Fault{SentAt: r.Now}
	case model.PodRead:
		p.read.answered = true
		p.read.version = request.ResourceVersion
		p.read.failed = o.Failure != nil
	case model.ActionsDone:
		p.actionsDone(request, o.Failure)
	case model.WearDone:
		p.wearDone(o)
	default:
	}
}

func (r *Run) createSent(request *model.Request) {
	p := r.byName[request.Name]
	if p == nil {
		p = r.track(request.Name, request.Scenario)
		p.Kept = request.Kept
		if request.Plan != nil {
			p.Plan = *request.Plan
		}
		p.Class = r.classOfPlan(p.Plan)
		p.RuntimeClass = p.Class
	}
	// A retry after a refusal restarts the clock: time spent throttled is not the runtime's.
	p.CreateSentAt = r.Now
	p.addStep("create sent")
}

func (p *Pod) createAnswered(uid types.UID, failure *model.Failure) {
	switch {
	case failure == nil:
		p.Run.confirmCreated(p, uid)
		p.noteWrite(&p.creation, &p.creation.AnsweredAt)
	case p.UID == "":
		// If the pod appears after all, findOrTrack tracks it as a late one.
		p.Run.remove(p, model.CreateFailed)
	}
}

func (p *Pod) deleteSent(early bool) {
	d := &p.Deletion
	if !d.isSeen {
		d.SentAt = p.Run.Now
	}
	if !p.Has(model.DeleteBegun) {
		d.firstSentAt = p.Run.Now
		d.Early = early
		d.isTimed = p.Node != "" && !p.IsTerminal() && !p.Plan.Background
		p.addStep("delete sent")
		p.noteNeverReady()
		p.DeletedAtStage = p.Stage
		p.reach(model.DeleteBegun)
		p.requestFaultAt(model.WhileStopping)
	}
}

func (p *Pod) deleteAnswered(failure *model.Failure) {
	switch {
	case failure == nil:
		p.noteWrite(&p.Deletion.WriteCall, &p.Deletion.AnsweredAt)
	case failure.Cause == model.NotFound && p.AwaitsRelist:
		p.goneUnseen()
	default:
		p.Deletion.lastError = failure.Message
	}
}

func (p *Pod) actionsDone(request *model.Request, failure *model.Failure) {
	if request.Early {
		p.addStep("actions cut short by the delete")
		return
	}
	p.Actions = Actions{
		Done:     true,
		Mismatch: request.Mismatch,
		Flake:    request.Flake,
		Failure:  failure,
		TimedOut: request.TimedOut,
	}
	p.addStep("actions done")
	p.changed()
}

// noteWrite sets one of w's times to now, and measures the watch's lag once it has both.
func (p *Pod) noteWrite(w *WriteCall, stamp *time.Time) {
	*stamp = p.Run.Now
	if w.AnsweredAt.IsZero() || w.SeenAt.IsZero() || p.SawOutage || p.PartlyObserved {
		return
	}
	p.Run.podWatch.lag = max(w.SeenAt.Sub(w.AnsweredAt), 0)
	p.sample(model.WatchLag, p.Run.podWatch.lag)
}
