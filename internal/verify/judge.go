// Package verify judges pod histories. Observations go in and findings come out: it does no
// I/O and has no clock, so a recording is judged exactly as the live run was.
package verify

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// Listener hears what the judge concludes. It must not keep a Life past the milestone Gone.
type Listener interface {
	Reached(model.Milestone, *model.PodState)
	Measured(model.Latency, *model.PodState, time.Duration)
	// Exposed is called once for each rule that a pod comes to be able to trip.
	Exposed(rule string, life *model.PodState)
	// Tripped is called at once for every anomaly.
	Tripped(rule string, severity model.Severity, life *model.PodState)
	// Documented follows for the first anomalies of each rule, when the timeline is complete.
	Documented(model.Finding)
}

// Judge holds the state of the pods in flight. It is not safe for concurrent use.
type Judge struct {
	terms    model.JudgeConfig
	listener Listener
	// driven says that the run's own requests are among the observations.
	driven bool

	byUID  map[types.UID]*tracked
	byName map[string]*tracked
	// pods is in order of arrival, so that a replay goes through them as the run did.
	pods      []*tracked
	goneCount int
	// lingering holds pods that are probably gone, in streams that never say so.
	lingering []*tracked
	nodes     map[string]*node
	addresses map[string]*tracked
	// documented counts the findings that were given full evidence, by rule.
	documented map[string]int

	now     time.Time
	records int
	// heardAt is the last proof that the watch works, and lag is how far behind it last was.
	heardAt time.Time
	lag     time.Duration
	outage  bool
}

// AnyScenario is the key in Terms.Scenarios for pods that name no scenario there.
const AnyScenario = "*"

// New returns a judge for a stream. A Began observation replaces the terms.
func New(terms model.JudgeConfig, listener Listener) *Judge {
	return &Judge{
		terms: terms, listener: listener,
		byUID: map[types.UID]*tracked{}, byName: map[string]*tracked{},
		nodes: map[string]*node{}, addresses: map[string]*tracked{}, documented: map[string]int{},
	}
}

// Observe judges one observation.
func (j *Judge) Observe(o model.Observation) {
	j.now = o.At
	j.records++
	switch o.Kind {
	case model.Began:
		j.terms, j.driven = *o.Config, true
	case model.Added, model.Modified, model.Deleted, model.Snapshot:
		j.heard()
		j.podSeen(o.Kind, o.Pod)
	case model.CreateSent, model.CreateAnswered, model.DeleteSent, model.DeleteAnswered, model.ActionsDone:
		j.requestSeen(o)
	case model.EventSeen:
		j.eventSeen(o.Event)
	case model.NodeSeen:
		j.nodeSeen(o.Node)
	case model.WatchAlive:
		j.heard()
	case model.WatchLost:
		j.outage = true
		j.each(func(t *tracked) { t.delayed = true })
	case model.Gap:
		j.gap()
	case model.Relisted:
		j.relisted(o.Since)
	case model.EventsGap:
		j.each(func(t *tracked) { t.eventsLost = true })
	case model.Tick:
		j.each(j.tick)
	case model.SlotMissed, model.CallFailed:
	}
	if j.goneCount > len(j.pods)/2 {
		j.pods = slices.DeleteFunc(j.pods, func(t *tracked) bool { return t.has(model.Gone) || t.dropped })
		j.goneCount = 0
	}
}

// Flush documents the findings whose pods are still there.
func (j *Judge) Flush() { j.each(j.document) }

// End judges what only the end of a saved stream can show, and flushes.
func (j *Judge) End() {
	j.each(func(t *tracked) {
		if t.rival != nil && !j.driven {
			t.rivalOutlasted = true
			j.apply(t, onTick)
		}
	})
	j.Flush()
}

func (j *Judge) each(visit func(*tracked)) {
	for _, t := range j.pods {
		if !t.has(model.Gone) && !t.dropped {
			visit(t)
		}
	}
}

func (j *Judge) track(name, scenario string) *tracked {
	t := &tracked{judge: j, firstSeen: j.now, delayed: j.outage}
	t.Name, t.Scenario, t.Stage = name, scenario, model.Unscheduled
	expect, ok := j.terms.Scenarios[scenario]
	if !ok {
		expect = j.terms.Scenarios[AnyScenario]
	}
	t.expect = expect
	j.pods = append(j.pods, t)
	if j.driven {
		j.byName[name] = t
	}
	return t
}

// find returns the state of p, and starts one for a pod that is new.
func (j *Judge) find(p *corev1.Pod) *tracked {
	uid := p.UID
	if uid == "" {
		uid = types.UID(p.Namespace + "/" + p.Name)
	}
	if t := j.byUID[uid]; t != nil {
		return t
	}
	t := j.byName[p.Name]
	if t == nil || t.UID != "" {
		t = j.track(p.Name, p.Labels[model.ScenarioLabel])
		t.Late = j.driven
	}
	j.confirm(t, uid)
	return t
}

// confirm notes that the pod exists, whether the watch or the create's answer says so first.
func (j *Judge) confirm(t *tracked, uid types.UID) {
	if t.UID == "" {
		t.UID, t.existedAt = uid, j.now
		j.byUID[uid] = t
		j.reach(t, model.Created)
	}
}

func (j *Judge) reach(t *tracked, m model.Milestone) {
	if !t.has(m) {
		t.milestones |= 1 << m
		j.listener.Reached(m, &t.PodState)
	}
}

// measure reports the time since from, unless an outage or a gap has made it meaningless.
func (j *Judge) measure(t *tracked, latency model.Latency, from time.Time) {
	if !from.IsZero() && !t.delayed && !t.PartlyObserved {
		j.listener.Measured(latency, &t.PodState, max(j.now.Sub(from), 0))
	}
}

func (j *Judge) forget(t *tracked) {
	j.document(t)
	j.releaseAddress(t)
	delete(j.byUID, t.UID)
	if j.byName[t.Name] == t {
		delete(j.byName, t.Name)
	}
	t.last, t.before, t.containers, t.timeline, t.rival = nil, nil, nil, nil, nil
	j.goneCount++
}

// heard ends an outage. Every time-out starts again, so that none has run during it.
func (j *Judge) heard() {
	j.heardAt = j.now
	if j.outage {
		j.outage = false
		j.each(func(t *tracked) { t.clockFrom = j.now })
	}
}

func (j *Judge) gap() {
	clear(j.addresses)
	j.each(func(t *tracked) {
		t.unconfirmed, t.clockFrom = true, j.now
		t.address, t.rival = "", nil
	})
}

// relisted ends the pods that existed before the list was asked for, and are not in it.
func (j *Judge) relisted(askedAt time.Time) {
	j.heard()
	j.each(func(t *tracked) {
		if t.unconfirmed && t.UID != "" && !t.existedAt.After(askedAt) {
			j.goneUnseen(t)
		}
	})
}

func (j *Judge) goneUnseen(t *tracked) {
	t.PartlyObserved = true
	t.note("gone during a gap in the watch")
	j.reach(t, model.Gone)
	j.forget(t)
}
