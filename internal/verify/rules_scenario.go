package verify

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules,
	Rule{
		Name: "readiness-mismatch", Needs: needsScenario,
		Expected: "A container is ready when its readiness probe passes, and only then.",
		Summary:  "A container was ready too early, too late, or when it never should be.",
		Cause:    "The runtime got a readiness probe's result or time-out wrong.",
		checks:   checks{check: eachContainer(readinessMismatch), timed: true, exposed: anyContainer(func(c *facts.Container) bool { return c.Expect.Ready != nil && c.HasStarted() })},
	},
	Rule{
		Name: "check-failed", Needs: needsScenario,
		Expected: "The pod sees and does what its spec asks for.",
		Summary:  "A scenario's own check found a wrong value.",
		Cause:    "What the container sees differs from what the API promises. The finding shows both.",
		Signal:   SignalCheckExit,
		checks:   checks{check: checkFailed, timed: true, exposed: anyContainer(hasChecks)},
	},
)

// timestampSlack allows for the node's timestamps, which are whole seconds.
const timestampSlack = time.Second

// missedExpectation is the candidate for a goal that is still open, once its time is up or the pod has ended.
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
	want, p := c.Expect.Ready, c.Pod
	if want == nil || c.Status == nil {
		return candidate{}
	}
	isReady := c.IsRunning() && c.Status.Ready
	if all := p.Condition(corev1.ContainersReady); want.NotBefore > 0 && isReady && all.Status == corev1.ConditionTrue {
		if after := all.LastTransitionTime.Sub(c.Status.State.Running.StartedAt.Time); after >= 0 && after+timestampSlack < time.Duration(want.NotBefore) {
			return candidate{detail: fmt.Sprintf("expected not to be ready for %s, but it was after %s", want.NotBefore, after)}
		}
	}
	switch d := &p.Deletion; {
	case want.Never && isReady:
		return candidate{detail: "expected never to be ready, but it is"}
	case p.Overdue.Expectations && c.AwaitsReadiness():
		return missedExpectation(p, fmt.Sprintf("expected to be ready, but it is not %s after its start", p.ExpectationTimeout()))
	case want.DropsOnShutdown && d.Removed && c.Past.ReadyBeforeDelete && !d.Early && !c.Past.UnreadyInShutdown:
		// A node that is behind can miss the whole shutdown.
		return candidate{detail: "expected to turn unready while it shut down, but it stayed ready to the end", limit: max(p.GoneAt.Sub(d.SeenAt), 1)}
	}
	return candidate{}
}

func hasChecks(c *facts.Container) bool {
	e := &c.Pod.Expect
	ofPod := e.Phase != "" || len(e.Events)+len(e.NoEvents)+len(e.Actions) > 0 || e.GoneWithin > 0
	return (ofPod || c.Pod.Overdue.Expectations || c.Expect.Report != "" || c.Expect.Reason != "" || cmp.Or(c.Expect.ExitOnFailedCheck, c.Expect.ExitOnFailedShutdown) != nil) && (c.HasStarted() || c.HasExited())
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
		found[i].detail = strings.TrimSuffix(found[i].detail+". "+p.Expect.KnownIssue, ". ")
	}
	return found
}

func neverEnds(c *facts.Container) candidate {
	if c.IsRunning() && c.AwaitsExit() {
		return missedExpectation(c.Pod, fmt.Sprintf("expected it to end by itself, but it still runs %s after its start", model.Duration(c.Pod.ExpectationTimeout())))
	}
	return candidate{}
}

func shutdownFailed(c *facts.Container) (found candidate) {
	d := &c.Pod.Deletion
	if _, end := c.Terminations(); !d.Removed || !c.HadFullShutdown() || !facts.RanAndEnded(end) || !isCode(c.Expect.ExitOnFailedShutdown, end.ExitCode) {
		return found
	} else if found = (candidate{detail: "its own check of its shutdown failed" + withMessage(end), duringShutdown: true}); c.Pod.GoneAt.Sub(d.SeenAt) >= d.Grace {
		// Only then can a node that is behind have spent the grace period before the hook had run.
		found.limit = d.Grace
	}
	return found
}

func containerCheckFailed(c *facts.Container) string {
	e := &c.Expect
	switch _, end := c.Terminations(); {
	case !facts.RanAndEnded(end):
	case isCode(e.ExitOnFailedCheck, end.ExitCode):
		return "its own check failed" + withMessage(end)
	case e.Reason != "" && end.Reason != e.Reason && c.Pod.IsTerminal() && !c.Pod.DeleteRequested():
		return fmt.Sprintf("expected the reason %s, saw %s", e.Reason, facts.DescribeExit(end))
	case e.Report != "":
		return model.CompareReport(e.Report, c.Pod.Latest, c.Spec, end)
	}
	return ""
}

func podCheckFailed(p *facts.Pod) candidate {
	e, status, d := &p.Expect, &p.Latest.Status, &p.Deletion
	switch forbidden, took := p.Event(e.NoEvents...), p.GoneAt.Sub(d.SeenAt); {
	case p.Actions.TimedOut.After > 0:
		// What may explain it goes back to the pod's start.
		return candidate{detail: p.Actions.Mismatch, since: p.BoundAt}
	case p.Actions.Mismatch != "":
		return candidate{detail: p.Actions.Mismatch}
	case forbidden != nil:
		return candidate{detail: fmt.Sprintf("expected no %s event, saw %q", forbidden.Reason, forbidden.Message)}
	case !p.DeleteRequested() && (p.IsTerminal() || p.Overdue.Expectations) && p.AwaitsPhase():
		return missedExpectation(p, fmt.Sprintf("expected phase %s%s, saw %s%s", e.Phase, facts.InBrackets(e.Reason), status.Phase, facts.InBrackets(status.Reason)))
	case d.Removed && p.Overdue.Expectations && p.MissingEvent() != "" && !p.EventsLost && p.Event("Killing") != nil:
		// Events can be dropped, so one is missing only if the kubelet's last one arrived.
		return candidate{detail: fmt.Sprintf("expected a %s event, saw none though the pod's other events came", p.MissingEvent()), limit: p.ExpectationTimeout()}
	case d.Removed && e.GoneWithin > 0 && p.Met && !d.Early && took > time.Duration(e.GoneWithin):
		return candidate{detail: fmt.Sprintf("expected to be gone within %s of its delete, took %s", e.GoneWithin, took.Round(time.Second)), limit: time.Duration(e.GoneWithin)}
	}
	return candidate{}
}
