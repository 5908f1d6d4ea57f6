package explore

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/engine"
	"podchurn/internal/grammar"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Exploring is the title of a round.
const Exploring = "exploring"

// Load is pods that are sent together, as fast as the in-flight limit lets them.
type Load struct {
	// Title is Exploring for a round of new pods.
	Title string
	// Pods each have a scenario of their own.
	Pods []*Pod
	// Observer fills in what becomes of them.
	Observer engine.Observer
	// IsEnough ends the creates early. It may be called only on the engine's loop.
	IsEnough func() bool
}

// newLoad names the scenarios from that number on.
func newLoad(title string, tries []Try, firstNumber int, target grammar.Target) Load {
	load := Load{Title: title, IsEnough: func() bool { return false }}
	log := &podLog{byScenario: map[string]*Pod{}, byUID: map[types.UID]*Pod{}}
	for i, try := range tries {
		p := &Pod{Try: try, WasAlone: len(tries) == 1, paths: map[string]*path{}, outcomes: map[string]model.RuleOutcome{}}
		p.Scenario = try.Case.Scenario(fmt.Sprint(scenario.GeneratedGroup, "-", firstNumber+i), target)
		p.Timeline.Triggers = map[model.DeleteTrigger]model.Duration{}
		load.Pods = append(load.Pods, p)
		log.byScenario[p.Scenario.Name] = p
	}
	load.Observer = engine.Observer{
		Observed: log.observed,
		Reached:  log.reached,
		Covered:  log.covered,
		// Only the first few findings are Found, and of a leak only each node's first is Tripped.
		Tripped: func(finding *model.Finding) { log.found(*finding) },
		Found:   log.found,
	}
	return load
}

// created returns the pods that came to exist.
func (l *Load) created() []*Pod {
	return slices.DeleteFunc(slices.Clone(l.Pods), func(p *Pod) bool { return !p.wasCreated() })
}

// podLog follows the pods of one load, on the engine's loop.
type podLog struct {
	byScenario map[string]*Pod
	byUID      map[types.UID]*Pod
	now        time.Time
}

func (l *podLog) reached(milestone model.Milestone, state *model.PodState) {
	// A test pod for a suspect node repeats a scenario, and is not that scenario's try.
	if p := l.byScenario[state.Scenario]; milestone == model.Created && p != nil && !p.wasCreated() {
		l.byUID[state.UID] = p
	}
	if p := l.byUID[state.UID]; p != nil {
		p.reached(milestone, state, l.now)
	}
}

func (l *podLog) observed(o *model.Observation) {
	l.now = o.At
	if o.Kind == model.Interrupted || o.Kind == model.RunError {
		for _, p := range l.byScenario {
			p.isCutShort = p.isCutShort || p.DeleteSentAt.IsZero()
		}
	}
	if o.IsPodEvent() && l.byUID[o.Pod.UID] != nil {
		l.byUID[o.Pod.UID].statusSeen(o.Pod, o.At)
	}
	if o.Event != nil && o.Event.Type == corev1.EventTypeWarning && l.byUID[o.Event.Pod] != nil {
		l.byUID[o.Event.Pod].addMessage(o.Event.Reason, o.Event.Message)
	}
}

func (l *podLog) covered(rule string, state *model.PodState, outcome model.RuleOutcome) {
	if p := l.byUID[state.UID]; p != nil {
		p.outcomes[rule] = outcome
	}
}

func (l *podLog) found(finding model.Finding) {
	if p := l.byUID[finding.UID]; p != nil {
		p.addFinding(finding)
	}
}
