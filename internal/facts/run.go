// Package facts folds observations into what is known of each pod and node. It does no I/O and
// has no clock, and it judges nothing: rules read these facts, and never change them.
package facts

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// WatchSkew is how far apart the watches of pods, Events and nodes may deliver what happened together.
const WatchSkew = 4 * time.Second

// Listener hears of the facts as they change.
type Listener interface {
	Reached(model.Milestone, *Pod)
	Requested(model.JudgeRequest, *Pod)
	Measured(model.Latency, *Pod, time.Duration)
	// Changed follows each new status of a pod, and with isStatus false, all else that bears on
	// it: an Event, its node, an action, or the passing of time.
	Changed(p *Pod, isStatus bool)
	// Holds reports whether the facts of a pod that is gone are still needed.
	Holds(*Pod) bool
}

// Run holds the facts of the pods in flight. It is not safe for concurrent use.
type Run struct {
	Config model.JudgeConfig
	// Driven says that the run's own requests are among the observations.
	Driven bool
	// Over says that no more will be seen of any pod.
	Over bool
	// Now is zero in a stream that has no times.
	Now time.Time
	// SettledPods are those that the present observation shows to have leaked resources, or released them slowly.
	SettledPods []*PodResources
	Stages      model.StageCoverage

	listener Listener
	byUID    map[types.UID]*Pod
	byName   map[string]*Pod
	// pods is in order of arrival, so that a replay goes through them as the run did.
	pods      []*Pod
	goneCount int
	// peers is by variant.
	peers map[string]peers
	// departed holds the pods that are gone, for as long as an Event or the judge may need them.
	departed []*Pod
	// lingering holds pods that are probably gone, in streams that never say so.
	lingering    []*Pod
	nodes        map[string]*Node
	specs        map[specKey]*SpecHistory
	podResources map[types.UID]*PodResources
	// isolation is by RuntimeClass.
	isolation map[string]runtimes.Isolation
	records   int
	loadEnded bool
	watch     watchHealth

	eventWatch, nodeWatch WatchHealth
}

type watchHealth struct {
	// heardAt is the last proof that the pod watch works, and lag is how far behind it last was.
	heardAt time.Time
	lag     time.Duration
	isLost  bool
}

func newRun(config model.JudgeConfig, listener Listener) *Run {
	return &Run{isolation: map[string]runtimes.Isolation{}, Config: config, listener: listener, byUID: map[types.UID]*Pod{}, byName: map[string]*Pod{}, nodes: map[string]*Node{}, peers: map[string]peers{}, specs: map[specKey]*SpecHistory{}, podResources: map[types.UID]*PodResources{}}
}

func (r *Run) observe(o *model.Observation) {
	r.Now, r.SettledPods = o.At, nil
	r.records++
	switch o.Kind {
	case model.Began:
		r.Config, r.Driven, r.Over = *o.Config, true, false
		r.noteClasses(o.Run)
		r.startAgents()
	case model.CensusTaken:
		r.censusSeen(o.Census, o.Since)
	case model.Added, model.Modified, model.Deleted, model.Snapshot:
		r.heard()
		r.podSeen(o.Kind, o.Pod)
	case model.CreateSent, model.CreateAnswered, model.DeleteSent, model.DeleteAnswered, model.ActionsDone, model.PodRead, model.FaultSent, model.FaultAnswered:
		r.requestSeen(o)
		r.noteCall(o)
	case model.EventSeen:
		r.eventSeen(*o.Event)
	case model.NodeSeen:
		r.nodeSeen(o.Node)
	case model.WatchAlive:
		r.heard()
	case model.WatchLost:
		r.watch.isLost = true
		r.Each(func(p *Pod) { p.Delayed = true })
	case model.Gap:
		r.gap()
	case model.Relisted:
		r.relisted(o.Since)
	case model.CallFailed:
		if o.Watch != "" {
			r.Watch(o.Watch).fail(cmp.Or(o.Since, r.Now))
		}
	case model.WatchResumed:
		r.Watch(o.Watch).resumedAt = r.Now
	case model.NodesGap:
		r.nodeWatch.gap(r.Now)
	case model.LoadEnded:
		r.loadEnded = true
	case model.EventsGap:
		r.eventWatch.gap(r.Now)
		r.Each(func(p *Pod) { p.EventsLost = true })
	case model.Tick:
		r.Each((*Pod).tick)
		r.releaseDeparted(false)
	case model.Drained, model.Ended:
		r.Over = true
		r.Each((*Pod).changed)
		if r.releaseDeparted(true); o.Kind == model.Ended {
			r.Each((*Pod).record)
		}
	default:
	}
	r.endAgents(o.Kind)
	if r.goneCount > len(r.pods)/2 {
		r.pods, r.goneCount = slices.DeleteFunc(r.pods, func(p *Pod) bool { return p.isGone }), 0
	}
}

// Each visits the pods in flight.
func (r *Run) Each(visit func(*Pod)) {
	for _, p := range r.pods {
		if !p.isGone {
			visit(p)
		}
	}
}

// EachUnrecorded visits the pods of the load that exist or did, and have not reached Recorded.
func (r *Run) EachUnrecorded(visit func(*model.PodState)) {
	each := func(p *Pod) {
		if p.UID != "" && !p.Has(model.Recorded) && !p.Plan.Control {
			visit(&p.PodState)
		}
	}
	for _, p := range r.departed {
		each(p)
	}
	r.Each(each)
}

// Knows reports whether a pod of that name is in flight, and has been counted as created.
func (r *Run) Knows(name string) bool { return r.byName[name] != nil && r.byName[name].UID != "" }

func (r *Run) track(name, scenario string) *Pod {
	p := &Pod{Run: r, firstSeen: r.Now, Delayed: r.watch.isLost}
	p.Name, p.Scenario, p.Stage = name, scenario, model.Unscheduled
	if _, known := r.Config.Scenarios[scenario]; !known {
		scenario = model.AnyScenario
	}
	p.Expect = r.Config.Scenarios[scenario]
	p.FromTemplate = slices.Contains(r.Config.Templates, scenario)
	p.HasControls = slices.Contains(r.Config.Controlled, scenario)
	r.pods = append(r.pods, p)
	if r.Driven {
		r.byName[name] = p
	}
	return p
}

// find returns the facts of an object, and starts them for one that is new.
func (r *Run) find(object *corev1.Pod) *Pod {
	uid := object.UID
	if uid == "" {
		uid = types.UID(object.Namespace + "/" + object.Name)
	}
	if p := r.byUID[uid]; p != nil && !p.isGone {
		return p
	}
	p := r.byName[object.Name]
	if p == nil || p.UID != "" {
		p = r.track(object.Name, object.Labels[model.ScenarioLabel])
		p.Late = r.Driven
		p.Plan.Control = r.Driven && object.Labels[model.ControlLabel] != ""
		if slices.Contains(r.Config.Versus, classOf(object)) {
			p.Plan.Variant = classOf(object)
		}
		p.Class = classOf(object)
		if r.Driven {
			p.Class = r.classOfPlan(p.Plan)
		}
	}
	r.confirm(p, uid)
	return p
}

func (r *Run) classOfPlan(plan model.Plan) string {
	return cmp.Or(plan.Variant, r.Config.RuntimeClass, model.NoRuntimeClass)
}

// ClassUnderTest is the class that the rules of nodes and of the whole run are counted under.
func (r *Run) ClassUnderTest() string { return r.classOfPlan(model.Plan{}) }

// confirm notes that the pod exists, whether the watch or the create's answer says so first.
func (r *Run) confirm(p *Pod, uid types.UID) {
	if p.UID == "" {
		p.UID, p.existedAt, r.byUID[uid] = uid, r.Now, p
		r.trackResources(p)
		p.reach(model.Created)
	}
}

// remove ends a pod's time in flight, with one of the milestones Gone and CreateFailed.
func (r *Run) remove(p *Pod, last model.Milestone) {
	p.GoneAt, p.isGone, p.Removed = r.Now, true, last == model.Gone
	r.goneCount++
	if r.byName[p.Name] == p {
		delete(r.byName, p.Name)
	}
	p.awaitRelease()
	p.noteControlOutcome()
	p.reach(last)
	p.askForControl()
	if p.awaitsEvents() || p.awaitsAnswer() || p.Fault.IsUnderWay() || r.listener.Holds(p) {
		r.departed = append(r.departed, p)
	} else {
		r.release(p)
	}
}

func (r *Run) releaseDeparted(all bool) {
	r.departed = slices.DeleteFunc(r.departed, func(p *Pod) bool {
		p.changed()
		hasHadAll := r.Now.Sub(p.GoneAt) >= WatchSkew || !p.awaitsEvents() && !p.awaitsAnswer()
		isDone := all || hasHadAll && !p.Fault.IsUnderWay() && !r.listener.Holds(p)
		if isDone {
			r.release(p)
		}
		return isDone
	})
}

func (p *Pod) awaitsEvents() bool { return p.Run.Config.Events && p.Host != nil }

// record passes over a pod whose create failed.
func (p *Pod) record() {
	if p.timeStages(true); p.UID != "" {
		p.reach(model.Recorded)
	}
}

func (r *Run) release(p *Pod) {
	p.reach(model.Judged)
	if p.record(); r.byUID[p.UID] == p {
		delete(r.byUID, p.UID)
	}
	p.Last, p.Containers, p.Timeline = nil, nil, Timeline{}
}

// heard ends an outage. Every time-out starts again, so that none has run during it.
func (r *Run) heard() {
	if r.watch.heardAt = r.Now; r.watch.isLost {
		r.watch.isLost = false
		r.Each(func(p *Pod) { p.clockFrom = r.Now })
		for _, n := range r.nodes {
			for _, lane := range n.lanes {
				lane.Stall = Stall{}
			}
		}
	}
}

func (r *Run) gap() {
	r.Each(func(p *Pod) { p.Unconfirmed, p.clockFrom, p.SawGap = true, r.Now, true })
}

// relisted ends the pods that existed before the list was asked for, and are not in it.
func (r *Run) relisted(askedAt time.Time) {
	r.heard()
	r.Each(func(p *Pod) {
		if p.Unconfirmed && p.UID != "" && !p.existedAt.After(askedAt) {
			p.goneUnseen()
		}
	})
}
