package facts

import (
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// ProbeErrors counts the probes of one running instance that the kubelet could not run. It ignores
// such a probe, so the container is neither restarted nor made unready.
type ProbeErrors struct {
	Count int
	// Message is that of the latest.
	Message     string
	first, last time.Time
	// statusDue is when a status must show the exit, once the kubelet has begun to stop the instance.
	statusDue time.Time
}

// ArePersistent is false for the few errors of a container that has died and is still shown as running.
func (e *ProbeErrors) ArePersistent() bool {
	return e.Count >= 3 && e.last.Sub(e.first) >= 15*time.Second
}

var probeErrored = regexp.MustCompile(`^(Liveness|Readiness|Startup) probe errored`)

func (p *Pod) noteProbeError(e *model.Event) {
	if p.DeleteRequested() || !probeErrored.MatchString(e.Message) {
		return
	}
	for _, c := range p.Containers {
		errs := &c.ProbeErrors
		if c.Spec.Name != e.Container || !c.IsRunning() || p.Run.Now.Before(errs.statusDue) {
			continue
		}
		if errs.Count == 0 {
			errs.first = p.Run.Now
		}
		errs.Count++
		errs.Message = e.Message
		errs.last = p.Run.Now
	}
}

// noteKilling suspends the count. The kubelet sends no status until it has also stopped or started the pod's other
// containers, and meanwhile goes on probing the one that has exited.
func (p *Pod) noteKilling(e *model.Event) {
	for _, c := range p.Containers {
		if c.Spec.Name != e.Container || !c.IsRunning() {
			continue
		}
		isOfEarlierInstance := !e.Time.IsZero() && e.Time.Before(c.Status.State.Running.StartedAt.Time)
		if !isOfEarlierInstance && c.ProbeErrors.statusDue.IsZero() {
			c.ProbeErrors.statusDue = p.Run.Now.Add(p.SpecGrace() + time.Duration(p.Run.Config.StartTimeout))
		}
	}
}

// SpecGrace is the grace period of the pod's spec, which a delete may override.
func (p *Pod) SpecGrace() time.Duration {
	return time.Duration(ptr.Deref(p.Latest.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
}
