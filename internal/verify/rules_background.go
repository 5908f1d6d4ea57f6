package verify

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(statusRules, Rule{
	Name: "background-down", Needs: "a run with --background",
	Expected: "A running pod stays up and ready while others come and go on its node.",
	Summary:  "A long-lived pod died or turned unready while its neighbours churned.",
	Cause:    "The churn starved it, its VM was killed for memory, or the clean-up of another sandbox took something of its.",
	start:    backgroundDown,
})

func backgroundDown(*facts.Run) checks {
	// readySince is on the node's clock, like the times of Events.
	readySince := map[*facts.Pod]time.Time{}
	return checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return p.Plan.Background && p.Any(isOrWasReady) },
		forget:  func(p *facts.Pod) { delete(readySince, p) },
		check: func(p *facts.Pod) []candidate {
			// The candidates are the pod's: a container that the kubelet has lost is as dead as any.
			switch c := &p.Containers[0]; {
			case !p.IsLeftAlone():
			case !c.IsRunning():
				return []candidate{{detail: "it died, and is " + facts.DescribeState(c.Now)}}
			case !c.Now.Ready:
				return []candidate{{detail: "it turned unready", since: readySince[p]}}
			default:
				readySince[p] = p.Condition(corev1.ContainersReady).LastTransitionTime.Time
			}
			return nil
		},
	}
}

func isOrWasReady(c *facts.Container) bool { return c.Past.Ready || c.IsRunning() && c.Now.Ready }

// resetTime is ample for a restarted kubelet to probe each pod once.
const resetTime = 30 * time.Second

// mayBeReset holds for a pod that is unready though no probe has failed. A kubelet that restarts takes
// each probed container for unready, until it has probed it.
func mayBeReset(s *suspicion) bool {
	p := s.pod
	return !s.since.IsZero() && p.Run.Now.Sub(s.at) < resetTime && p.Containers[0].IsRunning() &&
		!slices.ContainsFunc(p.Events, func(e model.Event) bool { return e.Reason == "Unhealthy" && e.Time.After(s.since) })
}

func readinessReset(s *suspicion) string {
	p := s.pod
	return when(mayBeReset(s) && (p.Containers[0].Now.Ready || !p.IsLeftAlone()), "the kubelet reported no failed probe, and it did not last")
}
