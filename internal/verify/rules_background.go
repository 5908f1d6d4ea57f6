package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(statusRules, Rule{
	Name:     "background-down",
	Needs:    "a run with --background",
	Expected: "A running pod stays up and ready while others come and go on its node.",
	Summary:  "A long-lived pod died or turned unready while its neighbours churned.",
	Cause:    "The churn starved it of CPU, its VM was OOM-killed, or the clean-up of another sandbox removed one of its resources.",
	start:    backgroundDown,
})

// readyLag is how long the pod's Ready condition may trail its container. After a node was not ready, the
// kubelet sets it again with its next sync.
const readyLag = 2 * time.Minute

func backgroundDown(run *facts.Run) checks {
	// readySince is on the node's clock, like the times of Events.
	readySince := map[*facts.Pod]time.Time{}
	// trailsSince is when the pod was first seen unready with its container ready.
	trailsSince := map[*facts.Pod]time.Time{}
	return checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return p.Plan.Background && isOrWasReady(p.Containers[0]) },
		forget: func(p *facts.Pod) {
			delete(readySince, p)
			delete(trailsSince, p)
		},
		check: func(p *facts.Pod) []candidate {
			// The candidates name no container, so that lost-container does not excuse them.
			switch c := p.Containers[0]; {
			case p.DeleteRequested():
				return nil
			case !c.IsRunning():
				return []candidate{{detail: "it died, and is " + facts.DescribeState(c.Status)}}
			case !c.Status.Ready:
				return []candidate{{detail: "it turned unready", since: readySince[p]}}
			}
			readySince[p] = p.Condition(corev1.ContainersReady).LastTransitionTime.Time
			// The container that --wear restarts makes the pod unready during its back-off.
			hasUnreadyContainer := p.Any(func(c *facts.Container) bool { return !c.IsRunning() || !c.Status.Ready })
			if p.Condition(corev1.PodReady).Status != corev1.ConditionFalse || p.Host.Down || hasUnreadyContainer {
				delete(trailsSince, p)
				return nil
			}
			trailsSince[p] = cmp.Or(trailsSince[p], run.Now)
			if !p.Expired(trailsSince[p], readyLag) {
				return nil
			}
			detail := fmt.Sprintf("its container is ready, but the pod has been Ready=False for %s", model.Duration(readyLag))
			return []candidate{{detail: detail, limit: readyLag, timeout: &expiredTimeout{from: trailsSince[p], limit: readyLag}}}
		},
	}
}

func isOrWasReady(c *facts.Container) bool { return c.Past.Ready || c.IsRunning() && c.Status.Ready }

// readinessResetTime is ample for a restarted kubelet to probe each pod once.
const readinessResetTime = 30 * time.Second

// mayBeReadinessReset reports whether the pod is unready though no probe has failed. A kubelet that restarts
// marks each probed container unready until it has probed it again.
func mayBeReadinessReset(s *symptom) bool {
	p := s.pod
	return !s.since.IsZero() && p.Run.Now.Sub(s.at) < readinessResetTime && p.Containers[0].IsRunning() &&
		!slices.ContainsFunc(p.Events, func(e model.Event) bool { return e.Reason == "Unhealthy" && e.Time.After(s.since) })
}

func readinessReset(s *symptom) string {
	p := s.pod
	wasBrief := mayBeReadinessReset(s) && (p.Containers[0].Status.Ready || p.DeleteRequested())
	return textIf(wasBrief, "the kubelet reported no failed probe, and the pod was only briefly unready")
}
