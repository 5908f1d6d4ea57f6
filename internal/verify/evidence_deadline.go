package verify

import "time"

// staleAtDeadline applies to a race in the kubelet. It fails a pod at its deadline, and holds that phase back while
// containers can run. But it takes a status first and asks that later, so an old status can go out with the new phase.
func staleAtDeadline(s *symptom) string {
	isCorrected := isPastDeadline(s) && !s.container.IsRunning()
	return textIf(isCorrected, "the kubelet failed the pod at its deadline, and its next status had the exit")
}

// mayBeStaleAtDeadline allows for a kubelet that is behind with its statuses.
func mayBeStaleAtDeadline(s *symptom) bool {
	return isPastDeadline(s) && s.pod.Run.Now.Sub(s.at) < 30*time.Second
}

func isPastDeadline(s *symptom) bool { return s.pod.Latest.Status.Reason == "DeadlineExceeded" }
