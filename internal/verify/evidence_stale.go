package verify

import (
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// staleFor is how far behind with its statuses a kubelet may be.
const staleFor = 30 * time.Second

// staleStatus applies to a race in the kubelet. It decides a pod's last phase, and holds that back while containers
// can run. But it takes a status first and asks that later, so an old status can go out with the new phase.
func staleStatus(s *symptom) string {
	why := whyPhaseCameFirst(s)
	switch {
	case why == "":
		return ""
	case !s.container.IsRunning():
		return why + ", and its next status had the exit"
	}
	// The API server removes a pod in that phase at once, so no status can follow its delete.
	wasStopping := slices.ContainsFunc(s.pod.Events, func(e model.Event) bool {
		return e.Reason == "Killing" && e.Container == s.container.Spec.Name
	})
	wasRemoved := s.pod.Deletion.Removed && s.pod.Deletion.Grace == 0 && s.pod.GoneAt.Sub(s.at) < staleFor
	return textIf(wasStopping && wasRemoved, why+"; it was stopping the container, and the delete came before its next status")
}

func mayBeStaleStatus(s *symptom) bool {
	return whyPhaseCameFirst(s) != "" && s.pod.Run.Now.Sub(s.at) < staleFor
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

// olderInstance applies to another race in the kubelet. It removes a deleted pod's containers from the newest to the
// oldest, and a status that it takes in between has the older instance as the current one.
func olderInstance(s *symptom) string {
	c := s.container
	if c == nil || c.OldStatus == nil || c.Status == nil || !s.pod.DeleteRequested() {
		return ""
	}
	older := c.OldStatus.LastTerminationState.Terminated
	hadEnded := c.OldStatus.State.Terminated != nil
	showsOlder := older != nil && older.ContainerID != "" && older.ContainerID == c.Status.ContainerID && c.Status.State.Terminated != nil
	return textIf(hadEnded && showsOlder, "the pod was deleted, and the kubelet shows the instance before the one that had ended")
}
