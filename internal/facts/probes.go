package facts

import (
	"regexp"
	"time"

	"podchurn/internal/model"
)

// ProbeErrors counts the probes of one running instance that the kubelet could not run. It ignores
// such a probe, so the container is neither restarted nor made unready.
type ProbeErrors struct {
	Count int
	// Message is that of the latest.
	Message     string
	first, last time.Time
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
		if c.Spec.Name != e.Container || !c.IsRunning() {
			continue
		}
		errs := &c.ProbeErrors
		if errs.Count == 0 {
			errs.first = p.Run.Now
		}
		errs.Count++
		errs.Message = e.Message
		errs.last = p.Run.Now
	}
}
