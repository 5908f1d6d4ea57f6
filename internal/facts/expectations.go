package facts

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/model"
)

// ExpectationTimeout is how long after its start the pod has for all that must happen.
func (p *Pod) ExpectationTimeout() time.Duration {
	return time.Duration(cmp.Or(p.Expect.Within, p.Run.Config.StartTimeout+p.Expect.Observe))
}

// noteExpectations notes that a pod has met its expectations, or never will.
func (p *Pod) noteExpectations() {
	if !p.Met && p.Has(model.Started) && p.expectationsMet() {
		if p.Met = len(p.Expect.Actions) == 0 || p.Actions.Done; !p.Met && !p.DeleteRequested() && !p.Has(model.Settled) {
			p.reach(model.ReadyForActions)
		}
	}
	// A pod that has ended as it should may still be observed, or have its log read.
	hasMoreToShow := p.Expect.Observe > 0 || p.Has(model.ReadyForActions) && !p.Actions.Done
	endedAstray := p.IsTerminal() && (!hasMoreToShow || p.Latest.Status.Phase != p.Expect.Phase)
	if p.Met || p.Overdue.Start || p.Overdue.Expectations || endedAstray || p.Any((*Container).willNeverStart) {
		p.reach(model.Settled)
	}
}

// willNeverStart holds for a start that failed for good. That end is judged itself, and the pod's other
// containers may run on, so waiting would only add a time-out to it.
func (c *Container) willNeverStart() bool {
	_, end := c.Terminations()
	return end != nil && !c.Past.Started && !c.Expect.MayNotStart && (FailedToStart(end) || IsLostExit(end)) && !c.MayRestart(end.ExitCode)
}

// expectationsMet reports whether all that must be seen before the delete has been.
func (p *Pod) expectationsMet() bool {
	e := &p.Expect
	if e.Observe > 0 && (p.DeleteRequested() || !p.Expired(p.StartedAt, time.Duration(e.Observe))) || p.AwaitsPhase() || p.MissingEvent() != "" {
		return false
	}
	// An expected eviction decides how the containers end.
	return e.Reason != "" || !p.Any(func(c *Container) bool { return c.AwaitsExit() || c.AwaitsRestart() || c.AwaitsReadiness() })
}

// AwaitsPhase reports whether the pod lacks its expected phase or reason.
func (p *Pod) AwaitsPhase() bool {
	e, status := &p.Expect, &p.Latest.Status
	return e.Phase != "" && status.Phase != e.Phase || e.Reason != "" && status.Reason != e.Reason
}

// MissingEvent is the reason of an expected Event that has not come, or "".
func (p *Pod) MissingEvent() string {
	if i := slices.IndexFunc(p.Expect.Events, func(reason string) bool { return p.Event(reason) == nil }); i >= 0 {
		return p.Expect.Events[i]
	}
	return ""
}

// AwaitsExit reports whether the container has yet to end in its own way. A kill does not count.
func (c *Container) AwaitsExit() bool {
	switch e, exit := &c.Expect, c.Past.Exit; {
	case e.MayNotStart || e.Report == "" && (e.Exit == nil || e.Exit.IsNever()):
		return false
	case e.Report != "":
		return exit == nil || !model.IsReportCode(exit.ExitCode)
	default:
		return exit == nil || !e.Exit.Has(exit.ExitCode) || e.Reason != "" && exit.Reason != e.Reason
	}
}

// AwaitsRestart reports whether the container has had fewer restarts than it must.
func (c *Container) AwaitsRestart() bool {
	return c.Expect.Restarts != nil && c.Status != nil && c.Status.RestartCount < c.Expect.Restarts.Min
}

// AwaitsReadiness reports whether the container must become ready, and has not.
func (c *Container) AwaitsReadiness() bool {
	return c.Expect.Ready != nil && !c.Expect.Ready.Never && !c.Past.Ready
}

// allExpectationsChecked reports, of a pod that is gone, whether each expectation had its chance to fail.
func (p *Pod) allExpectationsChecked() bool {
	return p.Met && p.Ran && p.Problem == "" && (p.Expect.GoneWithin == 0 || !p.Deletion.Early) && !p.Any(func(c *Container) bool {
		drops := c.Expect.Ready != nil && c.Expect.Ready.DropsOnShutdown
		return c.ProbeErrors.ArePersistent() || !c.Expect.MayNotStart && (c.hasProbedHandler() && !c.HadTermHandler() || c.Expect.ExitOnFailedShutdown != nil && !c.HadFullShutdown() || drops && !c.Past.UnreadyInShutdown)
	})
}

// HadTermHandler reports whether a probe showed the SIGTERM handler to be in place before a delete
// with the scenario's full grace period.
func (c *Container) HadTermHandler() bool { return c.hasProbedHandler() && c.HadFullShutdown() }

// HadFullShutdown reports whether the container was ready before a delete with the scenario's full grace period.
func (c *Container) HadFullShutdown() bool { return c.Past.ReadyBeforeDelete && !c.Pod.Deletion.Early }

// hasProbedHandler is false with no probe: exitOnTerm is then allowed, and not demanded.
func (c *Container) hasProbedHandler() bool {
	return c.Expect.ExitOnTerm != nil && (c.Spec.ReadinessProbe != nil || c.Spec.StartupProbe != nil)
}
