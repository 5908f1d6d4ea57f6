package explore

import (
	"slices"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
)

// Timeline is a pod's life up to its delete. Its times count from the binding.
type Timeline struct {
	Triggers    map[model.DeleteTrigger]model.Duration `json:"triggers"`
	Transitions []Transition                           `json:"transitions"`
}

// Transition is such as "init exit" or "regular restart".
type Transition struct {
	What string         `json:"what"`
	At   model.Duration `json:"at"`
}

// Moment is one of the windows around a kind of transition.
type Moment struct {
	Transition string `json:"transition"`
	Window     int    `json:"window"`
}

// windowEdges are the times from a transition that bound its windows. A status is late by up to the PLEG's
// period, so more of them lie before it.
var windowEdges = []time.Duration{
	-1200 * time.Millisecond, -600 * time.Millisecond, -300 * time.Millisecond, -150 * time.Millisecond,
	0, 150 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond,
}

// weight favours the windows next to the transition.
func (m Moment) weight() int {
	const near, nearWeight = 300 * time.Millisecond, 4
	if windowEdges[m.Window] >= -near && windowEdges[m.Window+1] <= near {
		return nearWeight
	}
	return 1
}

// momentsAt returns the windows that a time is in. Transitions often come close together.
func (t *Timeline) momentsAt(at time.Duration) (moments []Moment) {
	for _, transition := range t.Transitions {
		edge, _ := slices.BinarySearch(windowEdges, at-time.Duration(transition.At)+1)
		moment := Moment{Transition: transition.What, Window: edge - 1}
		if edge > 0 && edge < len(windowEdges) && !slices.Contains(moments, moment) {
			moments = append(moments, moment)
		}
	}
	return moments
}

// deleteAt times a case's delete from the last trigger before that time. The nearer the trigger, the less the
// moment varies from pod to pod.
func (t *Timeline) deleteAt(c grammar.Case, at time.Duration) (timed grammar.Case, ok bool) {
	latest := time.Duration(-1)
	for _, trigger := range preferredTriggers {
		reachedAt, isReached := t.Triggers[trigger]
		since := at - time.Duration(reachedAt)
		if !isReached || since < 0 || time.Duration(reachedAt) <= latest {
			continue
		}
		if candidate, isValid := c.DeletedAt(trigger, since); isValid {
			timed = candidate
			latest = time.Duration(reachedAt)
		}
	}
	return timed, latest >= 0
}

// preferredTriggers breaks the tie between those that one status reaches. The first need the least of a pod.
var preferredTriggers = []model.DeleteTrigger{
	model.AfterBinding, model.AfterSandbox, model.AfterRun, model.AfterStart, model.AfterExit, model.AfterReady,
}
