package verify

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// settle notes that a pod has met its expectations, or never will.
func (j *Judge) settle(t *tracked) {
	if !t.Met && !t.void && t.has(model.Started) && t.goalsAreMet() {
		if len(t.expect.Actions) == 0 || t.actionsDone {
			t.Met = true
		} else if t.isLeftAlone() {
			j.reach(t, model.ReadyForActions)
		}
	}
	endedAstray := t.isTerminal() && (t.expect.Observe == 0 || t.last.Status.Phase != t.expect.Phase)
	if t.Met || t.void || t.violated || t.startExpired || t.goalsExpired || endedAstray {
		j.reach(t, model.Settled)
	}
}

// goalsAreMet reports whether all that must be seen before the delete has been.
func (t *tracked) goalsAreMet() bool {
	e, status := &t.expect, &t.last.Status
	if e.Observe > 0 && (!t.isLeftAlone() || !t.expired(t.StartedAt, time.Duration(e.Observe))) {
		return false
	}
	if e.Phase != "" && status.Phase != e.Phase || e.Reason != "" && status.Reason != e.Reason {
		return false
	}
	if t.missingEvent() != "" {
		return false
	}
	// An expected eviction decides how the containers end.
	return e.Reason != "" || !t.anyContainer(func(c *container) bool {
		return c.awaitsExit() || c.awaitsRestart() || c.awaitsReadiness()
	})
}

// awaitsExit reports whether the container has yet to end in its own way. A kill does not count.
func (c *container) awaitsExit() bool {
	e := &c.expect
	switch {
	case e.MayNotStart:
		return false
	case e.Report != "":
		return c.exit == nil || !model.IsReportCode(c.exit.ExitCode)
	case e.Exit == nil || e.Exit.IsNever():
		return false
	default:
		return c.exit == nil || !e.Exit.Has(c.exit.ExitCode) || e.Reason != "" && c.exit.Reason != e.Reason
	}
}

func (c *container) awaitsRestart() bool {
	return c.expect.Restarts != nil && c.now != nil && c.now.RestartCount < c.expect.Restarts.Min
}

func (c *container) awaitsReadiness() bool {
	ready := c.expect.Ready
	return ready != nil && !ready.Never && !c.seenReady
}

func (t *tracked) missingEvent() string {
	for _, reason := range t.expect.Events {
		if t.event(reason) == nil {
			return reason
		}
	}
	return ""
}

// wasPutToTheTest reports, of a pod that is gone, whether each expectation had its chance to fail.
func (t *tracked) wasPutToTheTest() bool {
	if !t.Met || !t.Ran || t.void || t.Problem != "" || t.expect.GoneWithin > 0 && t.deletedEarly {
		return false
	}
	return !t.anyContainer(func(c *container) bool {
		if c.expect.MayNotStart {
			return false
		}
		drops := c.expect.Ready != nil && c.expect.Ready.DropsOnShutdown
		return c.canProveHandler() && !c.hasHandler(t) || drops && !c.unreadyInShutdown
	})
}

// hasHandler reports whether a probe showed the SIGTERM handler to be in place before a delete
// with the scenario's full grace period.
func (c *container) hasHandler(t *tracked) bool {
	return c.canProveHandler() && c.readyBeforeDelete && !t.deletedEarly
}

// canProveHandler is false with no probe: exitOnTerm is then allowed, and not demanded.
func (c *container) canProveHandler() bool {
	return c.expect.ExitOnTerm != nil && (c.spec.ReadinessProbe != nil || c.spec.StartupProbe != nil)
}

// expectedDisruption reports whether the scenario asks for what disrupted the pod.
func (t *tracked) expectedDisruption() bool {
	if t.expect.Reason == "" {
		return false
	}
	target := condition(t.last, corev1.DisruptionTarget)
	return t.last.Status.Reason == t.expect.Reason || isTrue(target) && target.Reason == corev1.PodReasonTerminationByKubelet
}
