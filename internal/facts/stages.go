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
		p.measureStages(false)
	}
}

// beginStages follows a start that has been timed.
func (p *Pod) beginStages() {
	for _, c := range p.Containers {
		if c.Past.Started {
			p.stages.started = append(p.stages.started, c.Spec.Name)
		}
	}
	p.measureStages(false)
}

func (p *Pod) mayMeasureStages() bool {
	return p.Run.Config.Stages && !p.EventsLost && !p.SawOutage && !p.Has(model.StagesTimed) && !p.Has(model.EventsLate)
}

// measureStages measures all four stages or none: where one Event is missing, the others are suspect too.
func (p *Pod) measureStages(isLastChance bool) {
	if len(p.stages.started) == 0 || !p.mayMeasureStages() {
		return
	}
	isWhole, isPrompt := true, true
	for _, container := range p.stages.started {
		a := p.stages.of(container)
		isWhole, isPrompt = isWhole && !a.pulling.IsZero() && !a.pulled.IsZero() && !a.started.IsZero(), isPrompt && a.started.Sub(p.StartedAt) <= eventSlack
	}
	switch {
	case isWhole && isPrompt:
		p.sampleStages(p.stages.started, p.StartedAt)
	case !isWhole && p.exceedsSpamFilter():
	case isWhole || isLastChance && p.Run.Now.Sub(p.StartedAt) > eventSlack:
		p.Run.Stages.Late++
		p.reach(model.EventsLate)
	}
}

// exceedsSpamFilter reports whether the kubelet drops this pod's last Events however idle it is. client-go
// passes 25 for each pod and type.
func (p *Pod) exceedsSpamFilter() bool {
	const burst, perContainer = 25, 3 // Pulled, Created and Started
	events := perContainer * len(p.stages.started)
	for _, a := range p.stages.arrivals {
		if a.pulling.Before(a.pulled) {
			events++
		}
	}
	return events > burst
}

// measureUnfinishedStages follows a start that has timed out. Leaving it out would make its slow stage look fast.
func (p *Pod) measureUnfinishedStages() {
	var awaited []string
	for _, c := range p.Containers {
		if !c.Expect.MayNotStart {
			awaited = append(awaited, c.Spec.Name)
		}
	}
	if p.Host != nil && len(awaited) > 0 && p.mayMeasureStages() && !p.Fault.MayHaveHit() {
		p.sampleStages(awaited, p.Run.Now)
	}
}

// sampleStages goes as far as the first stage that was still open at until, which counts up to then.
func (p *Pod) sampleStages(containers []string, until time.Time) {
	sandboxUp, pull, launched, isPulling, isLaunching := p.stages.of(containers[0]).pulling, time.Duration(0), time.Time{}, false, false
	for _, container := range containers {
		a := p.stages.of(container)
		if !a.pulling.IsZero() {
			pull, isPulling = pull+cmp.Or(a.pulled, until).Sub(a.pulling), isPulling || a.pulled.IsZero()
		}
		launched, isLaunching = Later(launched, cmp.Or(a.started, until)), isLaunching || a.started.IsZero()
	}
	for _, stage := range []struct {
		latency model.Latency
		took    time.Duration
		isOpen  bool
	}{
		{model.SandboxLatency, cmp.Or(sandboxUp, until).Sub(p.BoundAt), sandboxUp.IsZero()},
		{model.PullLatency, pull, isPulling},
		{model.LaunchLatency, launched.Sub(sandboxUp) - pull, isLaunching},
		{model.StatusLag, until.Sub(launched), false},
	} {
		if p.sample(stage.latency, stage.took); stage.isOpen {
			break
		}
	}
	p.Run.Stages.Timed++
	p.reach(model.StagesTimed)
}

// noteNeverReady counts a pod that had its time to turn ready at no less than that, unless its scenario is about its probes.
func (p *Pod) noteNeverReady() {
	isScripted := p.Any(func(c *Container) bool { return c.Expect.Ready != nil || c.Expect.Restarts != nil })
	if p.AwaitsReady && !p.Has(model.ReadyOver) && !isScripted && p.Run.Now.Sub(p.StartedAt) >= model.ReadyTimeout && p.measure(model.ReadyLatency, p.StartedAt) {
		p.reach(model.NeverReady)
	}
}

func (c *Container) hasReadinessOrStartupProbe() bool {
	return cmp.Or(c.Spec.ReadinessProbe, c.Spec.StartupProbe) != nil
}

func (p *Pod) noteReady() {
	if !p.Ran || !p.Has(model.Started) {
		return
	}
	isReady := p.Condition(corev1.PodReady).Status == corev1.ConditionTrue
	if isReady || !p.Any(func(c *Container) bool { return c.hasReadinessOrStartupProbe() || !c.Past.Started }) {
		p.reach(model.Ready)
	}
	if len(p.stages.started) == 0 || p.Has(model.ReadyOver) {
		return
	}
	if isReady && !p.DeleteRequested() {
		p.measure(model.ReadyLatency, p.StartedAt)
	}
	p.AwaitsReady = !isReady && p.Any(func(c *Container) bool { return c.IsRunning() && c.hasReadinessOrStartupProbe() })
	if isReady || p.IsTerminal() {
		p.reach(model.ReadyOver)
	}
}
