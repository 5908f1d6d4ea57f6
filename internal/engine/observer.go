package engine

import (
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// Observer is notified of what happens in a run. Each function is optional. They are called on the loop, so
// they must not block, and must leave the disk to another goroutine.
type Observer struct {
	// Observed must not keep the pointer.
	Observed func(*model.Observation)
	// Reached must not keep the state past the milestone Recorded, where it is the record of the pod.
	Reached func(model.Milestone, *model.PodState)
	// Requested is told what the judge needs done for a pod, control pods included.
	Requested func(model.JudgeRequest, *model.PodState)
	// Covered is told a pod's outcome under a rule, each time that it changes. The last one is that in the coverage ledger.
	Covered func(rule string, state *model.PodState, outcome model.RuleOutcome)
	// WithControls says that Reached and Covered are called for the control pods too.
	WithControls bool
	// Tripped is called for every finding as soon as it is decided, and Found for the first few, once their evidence is complete.
	Tripped func(*model.Finding)
	Found   func(model.Finding)
	// Checkpoint is called at the start, at each window's end and at an interrupt. The window may be
	// nil. The function builds the result so far, which is slow; one goroutine may call it.
	Checkpoint func(*stats.Window, func() *result.Result)
	// Unrecorded comes just before each Checkpoint, with a function that visits the pods not yet Recorded.
	Unrecorded func(each func(visit func(*model.PodState)))
	// Ticked returns true to stop the load and delete every pod.
	Ticked func(Status) (stop bool)
}

func (o *Observer) follows(state *model.PodState) bool { return o.WithControls || !state.Plan.Control }

// Status is the state of a load at a tick.
type Status struct {
	stats.Reader
	// Elapsed restarts from zero when the background pods are up.
	Elapsed            time.Duration
	StartingBackground bool
	Loading            bool
}
