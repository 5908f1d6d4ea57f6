package facts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// The stages of a start are timed by when its Events arrive. Their own timestamps are whole seconds, and
// PodReadyToStartContainers can turn true as late as the running status.

// eventSlack is how long after a start's status its Started may arrive. The kubelet sends the Event first,
// so one that is later than that has waited in its queue.
const eventSlack = 300 * time.Millisecond

// stages is what is known of a kept pod's start.
type stages struct {
	arrivals []arrivals
	// started names the containers that had started when the start was timed, in order.
	started []string
}

// arrivals is when the first Events of one container came. With its image present, pulling is pulled.
type arrivals struct {
	container                string
	pulling, pulled, started time.Time
}

func (s *stages) of(container string) *arrivals {
	i := slices.IndexFunc(s.arrivals, func(a arrivals) bool { return a.container == container })
	if i < 0 {
		i, s.arrivals = len(s.arrivals), append(s.arrivals, arrivals{container: container})
	}
	return &s.arrivals[i]
}

func (p *Pod) noteArrival(e *model.Event) {
	if !p.Kept || !p.Run.Config.Stages || e.Container == "" {
		return
	}
	switch a, now := p.stages.of(e.Container), p.Run.Now; e.Reason {
	case "Pulling":
		a.pulling = cmp.Or(a.pulling, now)
	case "Pulled":
		if a.pulled = cmp.Or(a.pulled, now); strings.Contains(e.Message, "already present") {
			a.pulling = cmp.Or(a.pulling, now)
		}
	case "Started":
		a.started = cmp.Or(a.started, now)
		p.timeStages(false)
	}
}

// beginStages follows a start that has been timed.
func (p *Pod) beginStages() {
	for i := range p.Containers {
		if c := &p.Containers[i]; c.Past.Started {
			p.stages.started = append(p.stages.started, c.Spec.Name)
		}
	}
	p.timeStages(false)
}

// timeStages measures all four stages or none: where one Event is missing, the others are suspect too.
func (p *Pod) timeStages(isLastChance bool) {
	if len(p.stages.started) == 0 || !p.Run.Config.Stages || p.EventsLost || p.Delayed || p.Has(model.StagesTimed) || p.Has(model.EventsLate) {
		return
	}
	sandboxUp, pull, launched, isWhole := p.stages.of(p.stages.started[0]).pulling, time.Duration(0), time.Time{}, true
	for _, container := range p.stages.started {
		a := p.stages.of(container)
		isWhole = isWhole && !a.pulling.IsZero() && !a.pulled.IsZero() && !a.started.IsZero()
		pull, launched = pull+a.pulled.Sub(a.pulling), Later(launched, a.started)
	}
	switch {
	case isWhole && launched.Sub(p.StartedAt) <= eventSlack:
		p.sample(model.SandboxLatency, sandboxUp.Sub(p.BoundAt))
		p.sample(model.PullLatency, pull)
		p.sample(model.LaunchLatency, launched.Sub(sandboxUp)-pull)
		p.sample(model.StatusLag, p.StartedAt.Sub(launched))
		p.Run.Stages.Timed++
		p.Reach(model.StagesTimed)
	case isWhole || isLastChance && p.Run.Now.Sub(p.StartedAt) > eventSlack:
		p.Run.Stages.Late++
		p.Reach(model.EventsLate)
	}
}

func (p *Pod) noteReady() {
	if len(p.stages.started) == 0 || p.Has(model.ReadyOver) {
		return
	}
	isReady := p.Condition(corev1.PodReady).Status == corev1.ConditionTrue
	if isReady && p.IsLeftAlone() {
		p.measure(model.ReadyLatency, p.StartedAt)
	}
	p.AwaitsReady = !isReady && p.Any(func(c *Container) bool {
		return c.IsRunning() && cmp.Or(c.Spec.ReadinessProbe, c.Spec.StartupProbe) != nil
	})
	if isReady || p.IsTerminal() {
		p.Reach(model.ReadyOver)
	}
}
