package facts

import (
	"time"

	"podchurn/internal/model"
)

// Writer is the only way to change the facts. The judge holds it, and gives the rules its Run, which they can only read.
type Writer struct{ *Run }

// NewWriter starts the facts of an empty stream. A Began observation replaces the config.
func NewWriter(config model.JudgeConfig, listener Listener) Writer {
	return Writer{newRun(config, listener)}
}

// Observe updates the facts with one observation.
func (w Writer) Observe(o *model.Observation) { w.observe(o) }

// ConfirmTimeout reports whether a timeout has expired, and a GET of the pod has shown that the watch is not behind.
// It requests that GET if need be.
func (Writer) ConfirmTimeout(p *Pod, from time.Time, limit time.Duration) bool {
	return p.confirmTimeout(from, limit)
}

// ExtendTimeouts restarts the timeouts of the pod's expectations and of its fault.
func (Writer) ExtendTimeouts(p *Pod) { p.extendTimeouts() }

// GiveUp notes why the pod cannot be judged, and ends the wait for its expectations.
func (Writer) GiveUp(p *Pod, problem model.Problem, detail string) {
	p.giveUp(problem, detail, model.Settled)
}

// Settle ends the wait for the pod's expectations.
func (Writer) Settle(p *Pod) { p.reach(model.Settled) }

// Abandon ends the wait for the pod's removal.
func (Writer) Abandon(p *Pod) { p.reach(model.Abandoned) }

// MarkTimeline returns the pod's timeline so far, with the step that shows a symptom marked.
func (Writer) MarkTimeline(p *Pod, symptom string) Timeline { return p.mark(symptom) }
