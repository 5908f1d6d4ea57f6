package verify

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// This file holds the rules that need nothing but a pod's statuses. Each returns what is
// wrong, or "".

func terminalPhaseChanged(t *tracked) string {
	if was, now := t.before.Status.Phase, t.last.Status.Phase; model.IsTerminal(was) && now != was {
		return fmt.Sprintf("phase %s was followed by %s", was, now)
	}
	return ""
}

func phaseRegressed(t *tracked) string {
	if t.before.Status.Phase == corev1.PodRunning && t.last.Status.Phase == corev1.PodPending && !t.anyContainer((*container).isLost) {
		return "phase Running was followed by Pending"
	}
	return ""
}

func containerRevived(t *tracked, c *container) string {
	if c.was == nil || c.now == nil || c.now.State.Terminated != nil {
		return ""
	}
	if end := c.was.State.Terminated; ranAndEnded(end) && !c.mayRestart(t, end.ExitCode) {
		return fmt.Sprintf("after %s it is %s", describeExit(end), describeState(c.now))
	}
	return ""
}

func ranTwice(t *tracked, c *container) string {
	if c.firstID == "" || c.now == nil || c.now.ContainerID == "" || c.now.ContainerID == c.firstID {
		return ""
	}
	// An exit that was not seen may have been a failure, which OnFailure restarts.
	code := int32(1)
	if c.succeeded && c.exitID != c.now.ContainerID {
		code = 0
	}
	if c.mayRestart(t, code) {
		return ""
	}
	return fmt.Sprintf("it ran as %s and again as %s", c.firstID, c.now.ContainerID)
}

func exitCodeChanged(_ *tracked, c *container) string {
	if c.exit == nil || c.exitID == "" || c.now == nil {
		return ""
	}
	end := c.now.State.Terminated
	if c.now.ContainerID != c.exitID || end == nil {
		if end = lastEnd(c.now); end == nil || end.ContainerID != c.exitID {
			return ""
		}
	}
	if end.ExitCode == c.exit.ExitCode || isUnknown(end) {
		return ""
	}
	return fmt.Sprintf("exit code %d became %d", c.exit.ExitCode, end.ExitCode)
}

func statusVanished(t *tracked, c *container) string {
	if c.was != nil && c.now == nil && !t.wasRejected() {
		return "its status is gone; it was " + describeState(c.was)
	}
	return ""
}

func restartCountDecreased(t *tracked, c *container) string {
	// A gap can hide the new sandbox that resets the count.
	if c.was != nil && c.now != nil && c.now.RestartCount < c.was.RestartCount && !t.newSandbox && !t.PartlyObserved {
		return fmt.Sprintf("restartCount fell from %d to %d", c.was.RestartCount, c.now.RestartCount)
	}
	return ""
}

func successWithoutRun(t *tracked, c *container) string {
	if t.last.Status.Phase != corev1.PodSucceeded || c.role != regular || c.succeeded {
		return ""
	}
	for _, end := range c.ends() {
		if (ranAndEnded(end) || t.startWasForgotten(end)) && end.ExitCode == 0 || isUnknown(end) && t.PartlyObserved {
			return ""
		}
	}
	if c.now != nil && c.now.State.Terminated != nil && c.now.State.Terminated.ExitCode == 0 {
		return "the pod Succeeded, but the container has no start time"
	}
	return "the pod Succeeded, but the container is " + describeState(c.now)
}

func readyWhileTerminal(t *tracked) string {
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		if t.isTerminal() && isTrue(condition(t.last, kind)) {
			return fmt.Sprintf("%s is True in phase %s", kind, t.last.Status.Phase)
		}
	}
	return ""
}

func runningWhileTerminal(t *tracked, c *container) string {
	if t.isTerminal() && c.isRunning() {
		return "it is running in phase " + string(t.last.Status.Phase)
	}
	return ""
}

func initOrder(t *tracked, c *container) string {
	for i := range t.containers {
		init := &t.containers[i]
		if init == c {
			break
		}
		switch {
		case init.role != plainInit:
		case init.isRunning() && c.isRunning():
			return fmt.Sprintf("it is running beside init container %s", init.name)
		case c.isUp() && !c.started && !init.mayHaveSucceeded(t):
			return fmt.Sprintf("it started while init container %s is %s", init.name, describeState(init.now))
		}
	}
	return ""
}

func (c *container) mayHaveSucceeded(t *tracked) bool {
	for _, end := range c.ends() {
		if end != nil && end.ExitCode == 0 {
			return true
		}
	}
	// Its success may have come and gone unseen, unless it shows a failure of its own.
	unseen := t.PartlyObserved || t.before == nil
	return c.succeeded || c.isLost() || unseen && (c.now == nil || c.now.State.Terminated == nil || isUnknown(c.now.State.Terminated))
}

const (
	clockSkew = 5 * time.Minute
	// longestLife stands in for a pod's age where the stream does not give it.
	longestLife = 10 * 365 * 24 * time.Hour
)

func implausibleTime(t *tracked, c *container) string {
	created := t.last.CreationTimestamp.Time
	if !c.isUp() || created.IsZero() {
		return ""
	}
	// The pod's startTime is on the node's clock, like the container's times.
	earliest, latest := created, created
	if start := t.last.Status.StartTime; start != nil && start.Time.Before(created) {
		earliest = start.Time
	} else if start != nil {
		latest = start.Time
	}
	age := longestLife
	if !t.CreateSentAt.IsZero() {
		age = t.judge.now.Sub(t.CreateSentAt)
	}
	earliest, latest = earliest.Add(-clockSkew), latest.Add(age+clockSkew)

	var started, finished time.Time
	if end := c.now.State.Terminated; end != nil {
		started, finished = end.StartedAt.Time, end.FinishedAt.Time
	} else {
		started = c.now.State.Running.StartedAt.Time
	}
	stamp := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
	switch {
	case !started.IsZero() && (started.Before(earliest) || started.After(latest)):
		return fmt.Sprintf("it started at %s, in a pod created at %s", stamp(started), stamp(created))
	case !finished.IsZero() && (finished.Before(started.Add(-clockSkew)) || finished.After(latest)):
		return fmt.Sprintf("it finished at %s, having started at %s", stamp(finished), stamp(started))
	}
	return ""
}

func removedBeforeTerminal(t *tracked) string {
	// A gap can hide that the grace period was cut short.
	if t.isTerminal() || t.PartlyObserved {
		return ""
	}
	return "the pod was removed in phase " + string(t.last.Status.Phase)
}

func (t *tracked) wasRejected() bool {
	status := &t.last.Status
	if status.Phase != corev1.PodFailed {
		return false
	}
	switch status.Reason {
	case "UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "NodeName", "TopologyAffinityError", "SMTAlignmentError":
		return true
	}
	return strings.HasPrefix(status.Reason, "OutOf")
}

func rejectedByKubelet(t *tracked) string {
	if t.wasRejected() {
		return strings.TrimSpace(t.last.Status.Reason + ": " + t.last.Status.Message)
	}
	return ""
}

func containerLost(_ *tracked, c *container) string {
	if c.isLost() {
		return "it had run, and is now " + describeState(c.now)
	}
	return ""
}

func disrupted(t *tracked) string {
	if t.expectedDisruption() {
		return ""
	}
	return t.disruption
}

func sandboxTrouble(t *tracked) string {
	if e := t.event("FailedCreatePodSandBox", "FailedKillPod", "SandboxChanged"); e != nil {
		return e.Reason + ": " + e.Message
	}
	return ""
}

func stuckStarting(t *tracked) string {
	if t.stuckStarting {
		return fmt.Sprintf("not started %s after it was bound", t.judge.terms.StartTimeout)
	}
	return ""
}

func stuckTerminating(t *tracked) string {
	if t.stuckTerminating {
		return fmt.Sprintf("not gone %s after its grace period of %s", t.judge.terms.DeleteTimeout, t.grace())
	}
	return ""
}
