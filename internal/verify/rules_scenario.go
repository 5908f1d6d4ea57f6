package verify

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules,
	Rule{
		Name:     "readiness-mismatch",
		Needs:    needsScenario,
		Expected: "A container is ready when its readiness probe passes, and only then.",
		Summary:  "A container was ready too early, too late, or when it never should be.",
		Cause:    "The runtime got a readiness probe's result or timeout wrong.",
		checks: checks{
			check:   eachContainer(readinessMismatch),
			timed:   true,
			exposed: anyContainer(hasReadinessChecks),
			isOpen:  anyContainer((*facts.Container).AwaitsReadiness),
		},
	},
	Rule{
		Name:             "check-failed",
		ShowsLimitations: true,
		Needs:            needsScenario,
		Expected:         "The pod sees and does what its spec asks for.",
		Summary:          "A scenario's own check saw a wrong value, or timed out.",
		Cause:            "What the container sees differs from what the API promises. The finding shows both.",
		Signal:           SignalCheckExit,
		readsEventsOf:    hasEventChecks,
		checks:           checks{check: checkFailed, timed: true, exposed: anyContainer(hasChecks)},
	},
)

// timestampSlack allows for the node's timestamps, which are whole seconds.
const timestampSlack = time.Second

// missedExpectation is the candidate for an unmet expectation, once its timeout has expired or the pod has ended.
func missedExpectation(p *facts.Pod, detail string) candidate {
	switch {
	case p.DeleteRequested() || p.Met:
	case p.IsTerminal():
		return candidate{detail: detail, followsExit: true}
	case p.Overdue.Expectations:
		return candidate{detail: detail, limit: p.ExpectationTimeout(), since: p.StartedAt, extendable: true}
	}
	return candidate{}
}

func readinessMismatch(c *facts.Container) candidate {
	p := c.Pod
	want := c.Expect.Ready
	if want == nil || c.Status == nil {
		return candidate{}
	}
	isReady := c.IsRunning() && c.Status.Ready
	if all := p.Condition(corev1.ContainersReady); want.NotBefore > 0 && isReady && all.Status == corev1.ConditionTrue {
		after := all.LastTransitionTime.Sub(c.Status.State.Running.StartedAt.Time)
		if after >= 0 && after+timestampSlack < time.Duration(want.NotBefore) {
			return candidate{detail: fmt.Sprintf("expected not to be ready for %s, but it was after %s", want.NotBefore, after)}
		}
	}
	switch d := &p.Deletion; {
	case want.Never && isReady:
		return candidate{detail: "expected never to be ready, but it is"}
	case p.Overdue.Expectations && c.AwaitsReadiness():
		return missedExpectation(p, fmt.Sprintf("expected to be ready, but it is not %s after its start", p.ExpectationTimeout()))
	case want.DropsOnShutdown && d.Removed && c.Past.ReadyBeforeDelete && !d.Early && !c.Past.UnreadyInShutdown:
		return candidate{
			detail: "expected to turn unready while it shut down, but it stayed ready to the end",
			// A limit lets node-behind explain it: a slow node can miss the whole shutdown.
			limit: max(p.GoneAt.Sub(d.SeenAt), 1),
		}
	}
	return candidate{}
}

func hasReadinessChecks(c *facts.Container) bool { return c.Expect.Ready != nil && c.HasStarted() }

func hasEventChecks(p *facts.Pod) bool { return p.Expect.NeedsEvents() }

func hasChecks(c *facts.Container) bool {
	pod := &c.Pod.Expect
	own := &c.Expect
	if own.FailsToStart {
		return hasLeftStart(c)
	}
	hasPodChecks := pod.Phase != "" || hasEventChecks(c.Pod) || len(pod.Actions) > 0 || pod.GoneWithin > 0
	hasOwnChecks := own.Report != "" || own.Reason != "" || own.ExitOnFailedCheck != nil || own.ExitOnFailedShutdown != nil
	return (hasPodChecks || hasOwnChecks || c.Pod.Overdue.Expectations) && (c.HasStarted() || c.HasExited())
}

func checkFailed(p *facts.Pod) []candidate {
	found := append(containerCheck(containerCheckFailed)(p), eachContainer(shutdownFailed)(p)...)
	if c := podCheckFailed(p); c.detail != "" {
		found = append(found, c)
	}
	if len(found) == 0 && p.Overdue.Expectations {
		found = eachContainer(neverEnds)(p)
	}
	for i := range found {
		found[i].remark = cmp.Or(p.Expect.KnownIssue, found[i].remark)
	}
	return found
}

func neverEnds(c *facts.Container) candidate {
	if !c.IsRunning() || !c.AwaitsExit() {
		return candidate{}
	}
	timeout := model.Duration(c.Pod.ExpectationTimeout())
	found := missedExpectation(c.Pod, fmt.Sprintf("expected it to end by itself, but it still runs %s after its start", timeout))
	// The end that it was due to have may have been reported with another code, before a restart.
	found.followsExit = c.Past.Exit != nil
	return found
}

func shutdownFailed(c *facts.Container) candidate {
	d := &c.Pod.Deletion
	_, end := c.Terminations()
	if !d.Removed || !c.HadFullShutdown() || !facts.RanAndEnded(end) || !isCode(c.Expect.ExitOnFailedShutdown, end.ExitCode) {
		return candidate{}
	}
	found := candidate{detail: "its own check of its shutdown failed" + withMessage(end), duringShutdown: true}
	if c.Pod.GoneAt.Sub(d.SeenAt) >= d.Grace {
		// Only then can a slow node have used up the grace period before the hook had run.
		found.limit = d.Grace
	}
	return found
}

func containerCheckFailed(c *facts.Container) string {
	e := &c.Expect
	if e.FailsToStart && c.HasStarted() {
		return "expected its start to fail, but it ran"
	}
	// A container that restarts at once shows its exit only as its lastState.
	isFailedCheck := func(end *facts.Termination) bool {
		return facts.RanAndEnded(end) && isCode(e.ExitOnFailedCheck, end.ExitCode)
	}
	if failed := c.FindTermination(isFailedCheck); failed != nil {
		return "its own check failed" + withMessage(failed)
	}
	if hasWrongReason(c) {
		return fmt.Sprintf("expected the reason %s, saw %s", e.Reason, facts.DescribeExit(c.Past.Exit))
	}
	if _, end := c.Terminations(); e.Report != "" && facts.RanAndEnded(end) {
		return model.CompareReport(e.Report, c.Pod.Latest, c.Spec, end)
	}
	return ""
}

// hasWrongReason waits for the pod's end or its timeout, since a runtime can report an OOM kill after the exit.
func hasWrongReason(c *facts.Container) bool {
	p := c.Pod
	isFinal := (p.IsTerminal() || p.Overdue.Expectations) && !p.DeleteRequested()
	return isFinal && c.Expect.Reason != "" && c.Past.Exit != nil && c.Past.Exit.Reason != c.Expect.Reason
}

func podCheckFailed(p *facts.Pod) candidate {
	e := &p.Expect
	status := &p.Latest.Status
	d := &p.Deletion
	forbidden := p.Event(e.NoEvents...)
	took := p.GoneAt.Sub(d.SeenAt)
	switch {
	case p.Actions.TimedOut.After > 0:
		// What may explain it goes back to the pod's start.
		found := candidate{detail: p.Actions.Mismatch, since: p.BoundAt}
		found.remark = "Each try timed out. If the action is only slow, raise its `within`"
		return found
	case p.Actions.Mismatch != "":
		return candidate{detail: p.Actions.Mismatch}
	case forbidden != nil:
		return candidate{detail: fmt.Sprintf("expected no %s event, saw %q", forbidden.Reason, forbidden.Message)}
	case !p.DeleteRequested() && (p.IsTerminal() || p.Overdue.Expectations) && p.AwaitsPhase():
		want := string(e.Phase) + facts.InBrackets(e.Reason)
		got := string(status.Phase) + facts.InBrackets(status.Reason)
		return missedExpectation(p, "expected phase "+want+", saw "+got)
	case d.Removed && p.Overdue.Expectations && p.MissingEvent() != "" && !p.EventsLost && p.Event("Killing") != nil:
		// Events can be dropped, so one is missing only if the kubelet's last one arrived.
		detail := fmt.Sprintf("expected a %s event, saw none though the pod's other events came", p.MissingEvent())
		return candidate{detail: detail, limit: p.ExpectationTimeout()}
	case d.Removed && e.GoneWithin > 0 && p.Met && !d.Early && took > time.Duration(e.GoneWithin):
		detail := fmt.Sprintf("expected to be gone within %s of its delete, took %s", e.GoneWithin, took.Round(time.Second))
		return candidate{detail: detail, limit: time.Duration(e.GoneWithin)}
	}
	return candidate{}
}
