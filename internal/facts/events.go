package facts

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"podchurn/internal/model"
)

const maxEvents = 20

// eventSeen keeps a pod's latest Events, and with them at least one of each reason.
func (r *Run) eventSeen(e model.Event) {
	p := r.byUID[e.Pod]
	if p != nil {
		e.Node = cmp.Or(e.Node, p.Node)
	}
	if e.Node != "" {
		n := r.nodeNamed(e.Node)
		if n.LatestEvent = Later(n.LatestEvent, e.Time); IsRuntimeConnectionError(e.Message) {
			n.RuntimeLost = Evidence{r.eventWatch.earliestChange(r.Now), e.Reason + ": " + e.Message}
		}
	}
	if p == nil {
		return
	}
	if p.Name == r.Config.Trace {
		p.addStep("event " + e.Reason + ": " + e.Message)
	}
	// The status tells all else that Started does.
	if p.noteArrival(&e); e.Reason == "Started" {
		return
	}
	e.Pod, e.Node = "", ""
	repeats := func(old model.Event) bool {
		return old.Reason == e.Reason && (old.Message == e.Message || len(p.Events) >= maxEvents)
	}
	if i := slices.IndexFunc(p.Events, repeats); i >= 0 {
		p.Events[i] = e
	} else if len(p.Events) < 2*maxEvents {
		p.Events = append(p.Events, e)
	}
	switch e.Reason {
	case "SandboxChanged":
		p.SandboxReplaced = true
		p.confirmSandboxDeaths()
	case "Unhealthy":
		p.noteProbeError(&e)
	case "NodeNotReady":
		p.NodeLostAt = r.Now
	case "Pulling":
		p.PendingPull = e.Message
	case "Pulled", "Failed":
		// The pull's time is not the runtime's.
		if p.PendingPull != "" && !p.Has(model.Started) {
			p.timeoutsResetAt = r.Now
		}
		p.PendingPull = ""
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

// runtimeConnectionError matches what gRPC tells the kubelet when the runtime's own socket breaks.
var runtimeConnectionError = regexp.MustCompile(`(^Error: |code = Unavailable desc = )(error reading from server|connection error|transport is closing)`)

// IsRuntimeConnectionError reports whether a message says that the kubelet lost the runtime. The same words
// inside an error that the runtime returned are about a link further down, such as to Kata's agent.
func IsRuntimeConnectionError(message string) bool {
	if !strings.Contains(message, "error") && !strings.Contains(message, "transport") {
		return false
	}
	outermost, _, _ := strings.Cut(message, "code = Unknown")
	return runtimeConnectionError.MatchString(outermost)
}
