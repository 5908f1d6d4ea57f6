package verify

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// timestampSlack allows for the node's timestamps, which are whole seconds.
const timestampSlack = time.Second

// expectationsHold reports whether no earlier finding already explains what the pod does.
func (t *tracked) expectationsHold() bool { return !t.void && !t.violated }

func restartMismatch(t *tracked, c *container) string {
	want := c.expect.Restarts
	if want == nil || c.now == nil || !t.expectationsHold() {
		return ""
	}
	if want.Max != nil && c.restarts() > *want.Max {
		return fmt.Sprintf("expected at most %d restarts, saw %d", *want.Max, c.restarts())
	}
	if end := lastEnd(c.now); want.NotBefore > 0 && ranAndEnded(end) && !t.isDeleted() {
		if ran := end.FinishedAt.Sub(end.StartedAt.Time); ran+timestampSlack < time.Duration(want.NotBefore) {
			return fmt.Sprintf("expected no restart for %s, saw one after %s", want.NotBefore, ran)
		}
	}
	if c.awaitsRestart() && (t.goalsMissed || t.isTerminal() && t.isLeftAlone()) {
		return fmt.Sprintf("expected at least %d restarts, saw %d", want.Min, c.now.RestartCount)
	}
	return ""
}

func readinessMismatch(t *tracked, c *container) string {
	want := c.expect.Ready
	if want == nil || c.now == nil || !t.expectationsHold() {
		return ""
	}
	isReady := c.isRunning() && c.now.Ready
	if want.Never && isReady {
		return "expected never to be ready, but it is"
	}
	if all := condition(t.last, corev1.ContainersReady); want.NotBefore > 0 && isReady && isTrue(all) {
		after := all.LastTransitionTime.Sub(c.now.State.Running.StartedAt.Time)
		if after >= 0 && after+timestampSlack < time.Duration(want.NotBefore) {
			return fmt.Sprintf("expected not to be ready for %s, but it was after %s", want.NotBefore, after)
		}
	}
	if t.goalsMissed && c.awaitsReadiness() {
		return fmt.Sprintf("expected to be ready, but it is not %s after its start", t.sinceStart())
	}
	if want.DropsOnShutdown && t.removed && c.readyBeforeDelete && !t.deletedEarly && !c.unreadyInShutdown {
		// A late or patchy view can miss the whole shutdown.
		shutdown := t.judge.now.Sub(t.deletion.seenAt)
		if !t.PartlyObserved && !t.delayed && !t.nodeIsBehind(shutdown) {
			return "expected to turn unready while it shut down, but it stayed ready to the end"
		}
	}
	return ""
}

func (t *tracked) sinceStart() time.Duration { return t.judge.now.Sub(t.StartedAt).Round(time.Second) }

func containerCheckFailed(t *tracked, c *container) string {
	e := &c.expect
	if c.now == nil || !ranAndEnded(c.now.State.Terminated) || !t.expectationsHold() {
		return ""
	}
	switch end := c.now.State.Terminated; {
	case e.ExitOnFailedCheck != nil && end.ExitCode == *e.ExitOnFailedCheck:
		return "its own check failed" + withMessage(end)
	case e.Reason != "" && end.Reason != e.Reason && t.isTerminal() && t.isLeftAlone():
		return fmt.Sprintf("expected the reason %s, saw %s", e.Reason, describeExit(end))
	case e.Report != "" && model.IsReportCode(end.ExitCode):
		return reportMismatch(t, c, end)
	}
	return ""
}

func reportMismatch(t *tracked, c *container, end *corev1.ContainerStateTerminated) string {
	want, known := model.ExpandReport(c.expect.Report, t.last, c.spec)
	switch got := strings.TrimSpace(end.Message); {
	case !known:
		return ""
	case got != "" && got != want:
		return fmt.Sprintf("expected %q, saw %.300q", want, got)
	case end.ExitCode != model.ReportCode(want):
		return fmt.Sprintf("expected %q, which exits %d, saw exit %d", want, model.ReportCode(want), end.ExitCode)
	}
	return ""
}

func podCheckFailed(t *tracked) string {
	e, status := &t.expect, &t.last.Status
	if !t.expectationsHold() {
		return ""
	}
	if t.actionMismatch != "" {
		return t.actionMismatch
	}
	if event := t.event(e.NoEvents...); event != nil {
		return fmt.Sprintf("expected no %s event, saw %q", event.Reason, event.Message)
	}
	wrongEnd := e.Phase != "" && status.Phase != e.Phase || e.Reason != "" && status.Reason != e.Reason
	if wrongEnd && !t.Met && t.isLeftAlone() && (t.goalsMissed || t.isTerminal()) {
		return fmt.Sprintf("expected phase %s%s, saw %s%s", e.Phase, inBrackets(e.Reason), status.Phase, inBrackets(status.Reason))
	}
	if reason := t.missingEvent(); reason != "" && t.goalsMissed && t.removed && t.eventsGotThrough() {
		return fmt.Sprintf("expected a %s event, saw none though the pod's other events came", reason)
	}
	if limit := time.Duration(e.GoneWithin); limit > 0 && t.removed && t.Met && !t.deletedEarly && !t.delayed && !t.PartlyObserved {
		if took := t.judge.now.Sub(t.deletion.seenAt); took > limit && !t.nodeIsBehind(limit) {
			return fmt.Sprintf("expected to be gone within %s of its delete, took %s", e.GoneWithin, took.Round(time.Second))
		}
	}
	return ""
}

// eventsGotThrough reports whether the kubelet's last Event of the pod arrived. Events can be
// dropped, so without it the absence of an earlier one proves nothing.
func (t *tracked) eventsGotThrough() bool { return !t.eventsLost && t.event("Killing") != nil }
