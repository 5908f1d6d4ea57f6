package verify

import (
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// These say when a pod has come far enough to trip a rule. Such pods are the denominator of the
// rule's rate, so that pods that never reached a node cannot dilute it.

func always(*tracked) bool { return true }

func isBound(t *tracked) bool { return t.node != nil }

func wasTerminal(t *tracked) bool { return t.before != nil && model.IsTerminal(t.before.Status.Phase) }

func wasRunning(t *tracked) bool {
	return t.before != nil && t.before.Status.Phase == corev1.PodRunning
}

func endedOnNode(t *tracked) bool { return isBound(t) && t.isTerminal() }

func wasScheduled(t *tracked) bool { return isBound(t) && !t.bornBound }

func wasRemovedGracefully(t *tracked) bool { return t.removed && isBound(t) && *t.firstGrace > 0 }

func hasAddress(t *tracked) bool { return t.address != "" }

func expectsRuntimeClass(t *tracked) bool { return t.judge.terms.RuntimeClass != "" }

func hasEvents(t *tracked) bool { return isBound(t) && t.judge.terms.Events }

func wasGivenTimeToStart(t *tracked) bool {
	return t.judge.driven && isBound(t) && (t.startExpired || t.anyContainer((*container).hasStarted))
}

func wasAskedToStop(t *tracked) bool {
	return t.judge.driven && isBound(t) && t.isDeleted() && *t.firstGrace > 0
}

func hasChecks(t *tracked) bool {
	e := &t.expect
	ofPod := e.Phase != "" || len(e.Events)+len(e.NoEvents)+len(e.Actions) > 0 || e.GoneWithin > 0
	return t.anyContainer(func(c *container) bool {
		return (c.hasStarted() || c.hasExited()) && (ofPod || c.expect.Report != "" || c.expect.Reason != "" || c.expect.ExitOnFailedCheck != nil)
	})
}

// some lifts a test of a container to its pod.
func some(test func(*tracked, *container) bool) func(*tracked) bool {
	return func(t *tracked) bool {
		for i := range t.containers {
			if test(t, &t.containers[i]) {
				return true
			}
		}
		return false
	}
}

func hadStatus(_ *tracked, c *container) bool { return c.was != nil }

func hasStarted(_ *tracked, c *container) bool { return c.hasStarted() }

func hadExited(_ *tracked, c *container) bool { return c.exit != nil }

func hadRestarted(_ *tracked, c *container) bool { return c.was != nil && c.was.RestartCount > 0 }

func hadEndedForGood(t *tracked, c *container) bool {
	return c.exit != nil && !c.mayRestart(t, c.exit.ExitCode)
}

func mustRunOnce(t *tracked, c *container) bool { return c.started && !c.mayRestart(t, 0) }

func followsInit(t *tracked, c *container) bool {
	return c.now != nil && (c.role == plainInit || c.hasStarted() && t.anyContainer(func(other *container) bool { return other.role == plainInit }))
}

func hasKnownExit(_ *tracked, c *container) bool { return c.knowsExit() && c.hasExited() }

func mustNotSucceed(t *tracked, c *container) bool {
	return c.cannotSucceed(t) && (c.hasExited() || endedOnNode(t))
}

func wasKilled(t *tracked, c *container) bool {
	for _, end := range c.ends() {
		if c.knowsExit() && ranAndEnded(end) && (isKillCode(end.ExitCode) || c.classify(t, end) == rawSignalExit) {
			return true
		}
	}
	return false
}

func wasAskedToHandleTerm(t *tracked, c *container) bool { return t.isDeleted() && c.hasHandler(t) }

func expectsRestarts(_ *tracked, c *container) bool {
	return c.expect.Restarts != nil && c.hasStarted()
}

func expectsReadiness(_ *tracked, c *container) bool { return c.expect.Ready != nil && c.hasStarted() }
