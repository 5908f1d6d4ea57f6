package facts

import (
	"time"

	"podchurn/internal/model"
)

// Wear is what --wear has found of a background pod.
type Wear struct {
	// Tried is true once an action has reached the runtime.
	Tried bool
	// Latest is set only while that result is being judged. Its action began at BeganAt.
	Latest  *model.WearResult
	BeganAt time.Time
	// failingSince has, by action, when the first of those began that have failed in a row.
	failingSince map[model.WearAction]time.Time
}

// FailingFor is how long every action of the latest one's kind has failed.
func (p *Pod) FailingFor() time.Duration {
	since, isFailing := p.Wear.failingSince[p.Wear.Latest.Action]
	if !isFailing {
		return 0
	}
	return p.Run.Now.Sub(p.TimeoutStart(since))
}

func (p *Pod) wearDone(o *model.Observation) {
	// A pod that is being deleted does not have to respond.
	if o.Failure != nil || p.Host == nil || p.DeleteRequested() {
		return
	}
	w := &p.Wear
	result := o.Wear
	if w.failingSince == nil {
		w.failingSince = map[model.WearAction]time.Time{}
	}
	_, isFailing := w.failingSince[result.Action]
	if result.Error == "" {
		delete(w.failingSince, result.Action)
	} else if !isFailing {
		w.failingSince[result.Action] = o.Since
	}
	if result.Took > 0 && p.Host.PlannedRestart(o.Since, o.At, model.Daemons...).Text == "" {
		p.sample(model.Latency(result.Action), time.Duration(result.Took))
	}
	w.Tried = true
	w.Latest = result
	w.BeganAt = o.Since
	p.changed()
	w.Latest = nil
}
