package facts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
)

// The stages of a start are timed by when its Events arrive. Their own timestamps are whole seconds, and
// PodReadyToStartContainers can turn true as late as the running status.

// eventSlack is how long after the running status a Started Event may arrive. The kubelet sends the Event first,
// so one that is later than that has waited in its queue.
const eventSlack = 300 * time.Millisecond

// stages is what is known of a kept pod's start.
type stages struct {
	arrivals []arrivals
	// started names the containers that had started when the start was timed, in order.
	started []string
}

// arrivals is when the first Events of one container arrived. If its image was present, pulling equals pulled.
type arrivals struct {
	container                string
	pulling, pulled, started time.Time
}

func (s *stages) of(container string) *arrivals {
	i := slices.IndexFunc(s.arrivals, func(a arrivals) bool { return a.container == container })
	if i < 0 {
		i = len(s.arrivals)
		s.arrivals = append(s.arrivals, arrivals{container: container})
	}
	return &s.arrivals[i]
}

func (p *Pod) noteArrival(e *model.Event) {
	if !p.Kept || !p.Run.Config.Stages || e.Container == "" {
		return
	}
	a := p.stages.of(e.Container)
	now := p.Run.Now
	switch e.Reason {
	case "Pulling":
		a.pulling = cmp.Or(a.pulling, now)
	case "Pulled":
		a.pulled = cmp.Or(a.pulled, now)
		if strings.Contains(e.Message, "already present") {
			a.pulling = cmp.Or(a.pulling, now)
		}
	case "Started":
		a.started = cmp.Or(a.started, now)
		p.measureStages(false)
	}
}

// beginStages is called once the pod's start latency has been measured.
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
	hasAllEvents := true
	isPrompt := true
	for _, container := range p.stages.started {
		a := p.stages.of(container)
		hasAllEvents = hasAllEvents && !a.pulling.IsZero() && !a.pulled.IsZero() && !a.started.IsZero()
		isPrompt = isPrompt && a.started.Sub(p.StartedAt) <= eventSlack
	}
	switch {
	case hasAllEvents && isPrompt:
		p.sampleStages(p.stages.started, p.StartedAt)
	case !hasAllEvents && p.exceedsSpamFilter():
		// The missing Events were dropped, not delayed.
	case hasAllEvents || isLastChance && p.Run.Now.Sub(p.StartedAt) > eventSlack:
		p.Run.Stages.Late++
		p.reach(model.EventsLate)
	}
}

// exceedsSpamFilter reports whether even an idle kubelet drops this pod's last Events. client-go's spam filter
// allows a burst of 25 for each pod and Event type.
func (p *Pod) exceedsSpamFilter() bool {
	const burst = 25
	const perContainer = 3 // Pulled, Created and Started
	events := perContainer * len(p.stages.started)
	for _, a := range p.stages.arrivals {
		if a.pulling.Before(a.pulled) {
			events++
		}
	}
	return events > burst
}

// measureUnfinishedStages is for a start that has timed out. Leaving it out would make its slow stage look fast.
func (p *Pod) measureUnfinishedStages() {
	var awaited []string
	for _, c := range p.Containers {
		if !c.Expect.MayNotStart && !c.Expect.FailsToStart {
			awaited = append(awaited, c.Spec.Name)
		}
	}
	if p.Host != nil && len(awaited) > 0 && p.mayMeasureStages() && !p.Fault.MayHaveHit() {
		p.sampleStages(awaited, p.Run.Now)
	}
}

// sampleStages samples each stage up to the first that had not finished at until. That one is measured up to until.
func (p *Pod) sampleStages(containers []string, until time.Time) {
	// The kubelet turns to the first image as soon as the sandbox is up.
	sandboxUp := p.stages.of(containers[0]).pulling
	var pull time.Duration
	var launched time.Time
	var isPulling, isLaunching bool
	for _, container := range containers {
		a := p.stages.of(container)
		if !a.pulling.IsZero() {
			pull += cmp.Or(a.pulled, until).Sub(a.pulling)
			isPulling = isPulling || a.pulled.IsZero()
		}
		launched = Later(launched, cmp.Or(a.started, until))
		isLaunching = isLaunching || a.started.IsZero()
	}
	measured := []struct {
		latency      model.Latency
		took         time.Duration
		isUnfinished bool
	}{
		{latency: model.SandboxLatency, took: cmp.Or(sandboxUp, until).Sub(p.BoundAt), isUnfinished: sandboxUp.IsZero()},
		{latency: model.PullLatency, took: pull, isUnfinished: isPulling},
		{latency: model.LaunchLatency, took: launched.Sub(sandboxUp) - pull, isUnfinished: isLaunching},
		{latency: model.StatusLag, took: until.Sub(launched)},
	}
	for _, stage := range measured {
		p.sample(stage.latency, stage.took)
		if stage.isUnfinished {
			break
		}
	}
	p.Run.Stages.Timed++
	p.reach(model.StagesTimed)
}
