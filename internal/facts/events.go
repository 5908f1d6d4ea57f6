package facts

import (
	"cmp"
	"slices"

	"podchurn/internal/model"
)

const maxEvents = 20

// eventSeen keeps a pod's latest Events, and with them at least one of each reason.
func (r *Run) eventSeen(e model.Event) {
	p := r.byUID[e.Pod]
	if p == nil {
		return
	}
	e.Pod = ""
	repeats := func(old model.Event) bool {
		return old.Reason == e.Reason && (old.Message == e.Message || len(p.Events) >= maxEvents)
	}
	if i := slices.IndexFunc(p.Events, repeats); i >= 0 {
		p.Events[i] = e
	} else if len(p.Events) < 2*maxEvents {
		p.Events = append(p.Events, e)
	}
	p.NewSandbox = p.NewSandbox || e.Reason == "SandboxChanged"
	if e.Reason == "NodeNotReady" {
		// It is all that a user who may not read nodes gets to see of a lost one.
		p.Disruption = cmp.Or(p.Disruption, "node "+p.Node+" is not ready")
	}
	p.changed()
}

// Event returns the pod's first Event with one of these reasons, or nil.
func (p *Pod) Event(reasons ...string) *model.Event {
	if i := slices.IndexFunc(p.Events, func(e model.Event) bool { return slices.Contains(reasons, e.Reason) }); i >= 0 {
		return &p.Events[i]
	}
	return nil
}
