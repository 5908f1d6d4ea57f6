package facts

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"podchurn/internal/model"
)

const maxEvents = 20

// eventSeen applies an Event to its node and its pod.
func (r *Run) eventSeen(e model.Event) {
	p := r.byUID[e.Pod]
	if p != nil {
		e.Node = cmp.Or(e.Node, p.Node)
	}
	if e.Node != "" {
		n := r.nodeNamed(e.Node)
		n.LatestEvent = Later(n.LatestEvent, e.Time)
		if IsRuntimeConnectionError(e.Message) {
			n.RuntimeLost = Evidence{At: r.eventWatch.earliestChange(r.Now), Text: e.Reason + ": " + e.Message}
		}
	}
	if p == nil {
		return
	}
	if p.Name == r.Config.Trace {
		p.addStep("event " + e.Reason + ": " + e.Message)
	}
	p.noteArrival(&e)
	if e.Reason == "Started" {
		// Only its arrival time is of use. The pod's status has the rest.
		return
	}
	p.storeEvent(e)
	switch e.Reason {
	case "FailedCreatePodSandBox":
		p.noteStartFailure()
		if p.sandboxFailedAsExpected() && !p.isGone {
			p.noteStart()
		}
	case "SandboxChanged":
		p.noteStartFailure()
		p.SandboxReplaced = true
		p.confirmSandboxDeaths()
	case "Unhealthy":
		p.noteProbeError(&e)
	case "Killing":
		p.noteKilling(&e)
	case "NodeNotReady":
		p.NodeLostAt = r.Now
	case "Pulling":
		p.PendingPull = e.Message
	case "Pulled", "Failed":
		// An image pull does not count towards the start timeout.
		if p.PendingPull != "" && !p.Has(model.Started) {
			p.timeoutsResetAt = r.Now
		}
		p.PendingPull = ""
		if e.Reason == "Pulled" && !p.isGone {
			p.reach(model.SandboxUp)
		}
	}
	p.changed()
}

// storeEvent keeps a pod's Events. Beyond maxEvents, a new one replaces the first that has its reason.
func (p *Pod) storeEvent(e model.Event) {
	e.Pod = ""
	e.Node = ""
	isReplaced := func(old model.Event) bool {
		return old.Reason == e.Reason && (old.Message == e.Message || len(p.Events) >= maxEvents)
	}
	if i := slices.IndexFunc(p.Events, isReplaced); i >= 0 {
		p.Events[i] = e
	} else if len(p.Events) < 2*maxEvents {
		p.Events = append(p.Events, e)
	}
}

// Event returns the pod's first Event with one of these reasons, or nil.
func (p *Pod) Event(reasons ...string) *model.Event {
	if i := slices.IndexFunc(p.Events, func(e model.Event) bool { return slices.Contains(reasons, e.Reason) }); i >= 0 {
		return &p.Events[i]
	}
	return nil
}

// runtimeConnectionError matches what gRPC tells the kubelet when the runtime's own socket breaks.
var runtimeConnectionError = regexp.MustCompile(
	`(^Error: |code = Unavailable desc = )(error reading from server|connection error|transport is closing)`)

// IsRuntimeConnectionError reports whether a message says that the kubelet lost its connection to the CRI runtime.
// The same words inside an error that the runtime returned are about another connection, such as to kata-agent.
func IsRuntimeConnectionError(message string) bool {
	if !strings.Contains(message, "error") && !strings.Contains(message, "transport") {
		return false
	}
	outermost, _, _ := strings.Cut(message, "code = Unknown")
	return runtimeConnectionError.MatchString(outermost)
}
