package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
)

// slowGuest applies where an action timed out in a guest that needs that long just to start its processes.
func slowGuest(s *symptom) string {
	timeout := s.pod.Actions.TimedOut
	perProcess, _ := containerStartTime(s.pod)
	if timeout.After == 0 || perProcess*time.Duration(timeout.Copies) < time.Duration(timeout.After) {
		return ""
	}
	return fmt.Sprintf("its guest took over %s to start a container, so %d execs at once need more than %s; raise the action's within",
		perProcess, timeout.Copies, timeout.After)
}

// guestSpeedIsUnknown reports whether an action timed out in a pod whose Pulled Event has not come.
func guestSpeedIsUnknown(s *symptom) bool {
	_, isKnown := containerStartTime(s.pod)
	return s.pod.Actions.TimedOut.After > 0 && !isKnown
}

// containerStartTime is a lower bound on the time from a container's Pulled Event until it ran. It uses the node's
// own timestamps, which are whole seconds, so that the order in which the watches deliver does not matter.
func containerStartTime(p *facts.Pod) (longest time.Duration, isKnown bool) {
	for _, event := range p.Events {
		for _, c := range p.Containers {
			if event.Reason != "Pulled" || event.Container != c.Spec.Name || event.Time.IsZero() || !c.IsRunning() {
				continue
			}
			isKnown = true
			longest = max(longest, c.Status.State.Running.StartedAt.Sub(event.Time)-time.Second)
		}
	}
	return longest, isKnown
}
