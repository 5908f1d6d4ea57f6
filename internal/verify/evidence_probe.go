package verify

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/facts"
)

// mayBeProbeKill reports whether a failed probe could have ended the container in this way.
func mayBeProbeKill(s *symptom) bool {
	c := s.container
	end := s.end
	if !c.HasKillingProbe() || !facts.RanAndEnded(end) {
		return false
	}
	if end.Reason == "OOMKilled" || facts.IsLostExit(end) || c.SandboxDeathIsConfirmed(end) {
		return false
	}
	return isKillCode(end.ExitCode) || mayExitOnTermWith(c, end.ExitCode)
}

// failedProbe needs the kubelet's Killing Event for this instance of the container. The spam filter drops those
// after about five restarts, and then an earlier one is accepted.
func failedProbe(s *symptom) string {
	if !mayBeProbeKill(s) {
		return ""
	}
	const filteredAfter = 5
	name := s.container.Spec.Name
	unhealthy := ""
	for _, e := range s.pod.Events {
		isOfInstance := e.Time.IsZero() || !e.Time.Before(s.end.StartedAt.Time) || s.container.Restarts() >= filteredAfter
		switch {
		case !isOfInstance:
		case e.Reason == "Unhealthy" && e.Container == name && isKillingProbeFailure(e.Message):
			unhealthy = e.Message
		case e.Reason != "Killing":
		case strings.Contains(e.Message, "ontainer "+name+" failed ") || e.Message == "FailedPostStartHook":
			// The message begins with "Container" or "Init container".
			return e.Message
		case unhealthy != "" && e.Container == name && !s.container.MayRestart(s.end.ExitCode):
			// With no container to keep or to restart, the kubelet stops the whole pod, and does not say why.
			return e.Message + ", after: " + unhealthy
		}
	}
	return ""
}

func isKillingProbeFailure(message string) bool {
	return strings.HasPrefix(message, "Liveness probe failed") || strings.HasPrefix(message, "Startup probe failed")
}

// eventsAreBehind is true until the kubelet has sent an Event from after the kill. It queues Events when it is busy.
func eventsAreBehind(s *symptom) bool {
	return mayBeProbeKill(s) && !s.pod.Host.LatestEvent.After(s.end.FinishedAt.Time) && s.pod.Run.Now.Sub(s.at) < time.Minute
}

func probeUnchecked(s *symptom) string {
	return textIf(mayBeProbeKill(s) && !s.pod.Run.Config.Events, "it has a probe, and only an Event could tell whether that failed")
}

// probeKillGrace is how long before a container's exit the kubelet may have sent the Killing Event for a failed probe.
func probeKillGrace(s *symptom) time.Duration {
	if s.container == nil || !s.container.HasKillingProbe() {
		return 0
	}
	grace := s.pod.SpecGrace()
	for _, probe := range []*corev1.Probe{s.container.Spec.LivenessProbe, s.container.Spec.StartupProbe} {
		if probe != nil {
			grace = max(grace, time.Duration(ptr.Deref(probe.TerminationGracePeriodSeconds, 0))*time.Second)
		}
	}
	return grace
}
