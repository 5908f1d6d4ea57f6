package facts

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// ExpectationTimeout is how long after its start the pod has to meet its expectations.
func (p *Pod) ExpectationTimeout() time.Duration {
	return time.Duration(cmp.Or(p.Expect.Within, p.Run.Config.StartTimeout+p.Expect.Observe))
}

// noteExpectations reaches Settled once the pod has met its expectations, or never will.
func (p *Pod) noteExpectations() {
	// No timeout runs while the actions do, so what was met before them stays met.
	if !p.Met && p.Has(model.Started) && (p.Has(model.ReadyForActions) || p.expectationsMet()) {
		p.Met = len(p.Expect.Actions) == 0 || p.Actions.Done || p.sandboxFailedAsExpected()
		if !p.Met && !p.DeleteRequested() && !p.Has(model.Settled) {
			p.reach(model.ReadyForActions)
		}
	}
	// A pod that has reached its expected phase may still be observed, or have its log read.
	hasChecksLeft := p.Expect.Observe > 0 || p.Has(model.ReadyForActions) && !p.Actions.Done
	endedUnmet := p.IsTerminal() && (!hasChecksLeft || p.Latest.Status.Phase != p.Expect.Phase)
	if p.Met || p.Overdue.Start || p.Overdue.Expectations || endedUnmet || p.Any((*Container).willNeverStart) {
		p.reach(model.Settled)
	}
}

// willNeverStart reports whether the container failed to start, and will not be restarted. The exit rules judge
// that, and the pod's other containers may run on, so waiting would only add a timeout to the finding.
func (c *Container) willNeverStart() bool {
	_, end := c.Terminations()
	if end == nil || c.Past.Started || c.Past.Refused || c.Expect.MayNotStart {
		return false
	}
	return (FailedToStart(end) || IsLostExit(end)) && !c.MayRestart(end.ExitCode)
}

// expectationsMet reports whether everything that is expected before the delete, other than actions, has been seen.
func (p *Pod) expectationsMet() bool {
	e := &p.Expect
	if p.sandboxFailedAsExpected() {
		return true
	}
	if e.Observe > 0 && (p.DeleteRequested() || !p.Expired(p.StartedAt, time.Duration(e.Observe))) {
		return false
	}
	if p.AwaitsPhase() || p.MissingEvent() != "" {
		return false
	}
	// An expected eviction decides how the containers end.
	return e.Reason != "" || !p.Any(func(c *Container) bool { return c.AwaitsExit() || c.AwaitsRestart() || c.AwaitsReadiness() })
}

// AwaitsPhase reports whether the pod lacks its expected phase or reason.
func (p *Pod) AwaitsPhase() bool {
	e := &p.Expect
	status := &p.Latest.Status
	if e.Phase == corev1.PodFailed && p.Any((*Container).isCreatedAgain) {
		return false
	}
	return e.Phase != "" && status.Phase != e.Phase || e.Reason != "" && status.Reason != e.Reason
}

// MissingEvent is the reason of an expected Event that has not come, or "".
func (p *Pod) MissingEvent() string {
	if i := slices.IndexFunc(p.Expect.Events, func(reason string) bool { return p.Event(reason) == nil }); i >= 0 {
		return p.Expect.Events[i]
	}
	return ""
}

// AwaitsExit reports whether the container has yet to exit as expected. A kill does not count.
func (c *Container) AwaitsExit() bool {
	e := &c.Expect
	exit := c.Past.Exit
	switch {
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

// allExpectationsChecked reports, of a pod that is gone, whether each of its expectations could have failed.
func (p *Pod) allExpectationsChecked() bool {
	wasTried := p.Ran || p.failedAsExpected()
	if !p.Met || !wasTried || p.Problem != "" || p.Expect.GoneWithin != 0 && p.Deletion.Early {
		return false
	}
	return !p.Any((*Container).hasUncheckedExpectation)
}

func (c *Container) hasUncheckedExpectation() bool {
	e := &c.Expect
	switch {
	case c.ProbeErrors.ArePersistent():
		return true
	case e.FailsToStart:
		return !c.Past.Refused && !c.Past.Started
	case e.MayNotStart:
		return false
	case (c.hasProbedHandler() || e.ExitOnFailedShutdown != nil) && !c.HadFullShutdown():
		return true
	default:
		return e.Ready != nil && e.Ready.DropsOnShutdown && !c.Past.UnreadyInShutdown
	}
}

// HadTermHandler reports whether a probe showed the SIGTERM handler to be in place before a delete
// with the scenario's full grace period.
func (c *Container) HadTermHandler() bool { return c.hasProbedHandler() && c.HadFullShutdown() }

// HadFullShutdown reports whether the container was ready before a delete with the scenario's full grace period.
func (c *Container) HadFullShutdown() bool { return c.Past.ReadyBeforeDelete && !c.Pod.Deletion.Early }

// hasProbedHandler reports whether a probe can show that the SIGTERM handler is installed. With no probe, or
// with mayBeKilled, exitOnTerm is allowed but not required.
func (c *Container) hasProbedHandler() bool {
	return c.Expect.ExitOnTerm != nil && !c.Expect.MayBeKilled && c.hasReadinessOrStartupProbe()
}
