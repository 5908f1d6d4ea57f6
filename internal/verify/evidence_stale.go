package verify

import (
	"time"

	"podchurn/internal/facts"
)

// staleStatus applies to a race in the kubelet. It decides a pod's last phase, and holds that back while containers
// can run. But it takes a status first and asks that later, so an old status can go out with the new phase.
func staleStatus(s *symptom) string {
	why := whyPhaseCameFirst(s)
	return textIf(why != "" && !s.container.IsRunning(), why+", and its next status had the exit")
}

// mayBeStaleStatus allows for a kubelet that is behind with its statuses.
func mayBeStaleStatus(s *symptom) bool {
	return whyPhaseCameFirst(s) != "" && s.pod.Run.Now.Sub(s.at) < 30*time.Second
}

// whyPhaseCameFirst says why the kubelet decided the phase before it stopped the container, or returns "".
func whyPhaseCameFirst(s *symptom) string {
	switch {
	case s.pod.Latest.Status.Reason == "DeadlineExceeded":
		return "the kubelet failed the pod at its deadline"
	case s.container.Role == facts.Sidecar:
		return "the kubelet ends a pod before it stops the sidecars"
	}
	return ""
}
