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
	// StillNeeds reports whether the facts of a pod that is gone are still needed.
	StillNeeds(*Pod) bool
}

// Run holds the facts of the pods in flight. It is not safe for concurrent use.
type Run struct {
	Config model.JudgeConfig
	// IsOwnRun says that the run's own requests are among the observations.
	IsOwnRun bool
	// Over says that no more will be seen of any pod.
	Over bool
	// Now is zero in a stream that has no times.
	Now time.Time
	// LeakedOrSlowPods are those that the present observation shows to have leaked resources, or released them slowly.
	LeakedOrSlowPods []*PodResources
	Stages           model.StageCoverage

	listener Listener
	byUID    map[types.UID]*Pod
	byName   map[string]*Pod
	// pods is in order of arrival, so that a replay goes through them as the run did.
	pods      []*Pod
	goneCount int
	// peers is by variant.
	peers map[string]peers
	// retained holds the pods that are gone, for as long as an Event or the judge may need them.
	retained []*Pod
	// presumedGone holds pods that are probably gone, in streams that never say so.
	presumedGone []*Pod
	nodes        map[string]*Node
	specs        map[specKey]*SpecHistory
	podResources map[types.UID]*PodResources
	// isolation is by RuntimeClass.
	isolation map[string]runtimes.Isolation
	records   int
	loadEnded bool
	podWatch  podWatchHealth

	eventWatch, nodeWatch WatchHealth
}

type podWatchHealth struct {
	// aliveAt is the last proof that the pod watch works, and lag is how far behind it last was.
	aliveAt time.Time
	lag     time.Duration
	isLost  bool
}

func newRun(config model.JudgeConfig, listener Listener) *Run {
	return &Run{isolation: map[string]runtimes.Isolation{}, Config: config, listener: listener, byUID: map[types.UID]*Pod{}, byName: map[string]*Pod{}, nodes: map[string]*Node{}, peers: map[string]peers{}, specs: map[specKey]*SpecHistory{}, podResources: map[types.UID]*PodResources{}}
}

func (r *Run) observe(o *model.Observation) {
	r.Now, r.LeakedOrSlowPods = o.At, nil
	r.records++
	switch o.Kind {
	case model.Began:
		r.Config, r.IsOwnRun, r.Over = *o.Config, true, false
		r.noteClasses(o.Run)
		r.startAgents()
	case model.CensusTaken:
		r.censusSeen(o.Census, o.Since)
	case model.Added, model.Modified, model.Deleted, model.Snapshot:
		r.podWatchAlive()
		r.podSeen(o.Kind, o.Pod)
	case model.CreateSent, model.CreateAnswered, model.DeleteSent, model.DeleteAnswered, model.ActionsDone, model.PodRead, model.FaultSent, model.FaultAnswered:
		r.requestSeen(o)
		r.noteCall(o)
	case model.EventSeen:
		r.eventSeen(*o.Event)
	case model.NodeSeen:
		r.nodeSeen(o.Node)
	case model.WatchAlive:
		r.podWatchAlive()
	case model.WatchLost:
		r.podWatch.isLost = true
		r.Each(func(p *Pod) { p.SawOutage = true })
	case model.Gap:
		r.podWatchGap()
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
		r.forgetRetained(false)
	case model.Drained, model.Ended:
		r.Over = true
		r.Each((*Pod).changed)
		if r.forgetRetained(true); o.Kind == model.Ended {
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
	for _, p := range r.retained {
		each(p)
	}
	r.Each(each)
}

// Knows reports whether a pod of that name is in flight, and has been counted as created.
func (r *Run) Knows(name string) bool { return r.byName[name] != nil && r.byName[name].UID != "" }

func (r *Run) track(name, scenario string) *Pod {
	p := &Pod{Run: r, firstSeen: r.Now, SawOutage: r.podWatch.isLost}
	p.Name, p.Scenario, p.Stage = name, scenario, model.Unscheduled
	if _, known := r.Config.Scenarios[scenario]; !known {
		scenario = model.AnyScenario
	}
	p.Expect = r.Config.Scenarios[scenario]
	p.FromTemplate = slices.Contains(r.Config.Templates, scenario)
	p.HasControls = slices.Contains(r.Config.Controlled, scenario)
	r.pods = append(r.pods, p)
	if r.IsOwnRun {
		r.byName[name] = p
	}
	return p
}

// findOrTrack returns the facts of an object, and starts them for one that is new.
func (r *Run) findOrTrack(object *corev1.Pod) *Pod {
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
		p.Late = r.IsOwnRun
		p.Plan.Control = r.IsOwnRun && object.Labels[model.ControlLabel] != ""
		if slices.Contains(r.Config.Versus, classOf(object)) {
			p.Plan.Variant = classOf(object)
		}
		p.Class = classOf(object)
		if r.IsOwnRun {
			p.Class = r.classOfPlan(p.Plan)
		}
	}
	r.confirmCreated(p, uid)
	return p
}

func (r *Run) classOfPlan(plan model.Plan) string {
	return cmp.Or(plan.Variant, r.Config.RuntimeClass, model.NoRuntimeClass)
}

// ClassUnderTest is the class that the rules of nodes and of the whole run are counted under.
func (r *Run) ClassUnderTest() string { return r.classOfPlan(model.Plan{}) }

// confirmCreated notes that the pod exists, whether the watch or the create's answer says so first.
func (r *Run) confirmCreated(p *Pod, uid types.UID) {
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
	p.requestControlPod()
	if p.awaitsEvents() || p.awaitsAnswer() || p.Fault.InProgress() || r.listener.StillNeeds(p) {
		r.retained = append(r.retained, p)
	} else {
		r.forget(p)
	}
}

func (r *Run) forgetRetained(all bool) {
	r.retained = slices.DeleteFunc(r.retained, func(p *Pod) bool {
		p.changed()
		hasHadAll := r.Now.Sub(p.GoneAt) >= WatchSkew || !p.awaitsEvents() && !p.awaitsAnswer()
		isDone := all || hasHadAll && !p.Fault.InProgress() && !r.listener.StillNeeds(p)
		if isDone {
			r.forget(p)
		}
		return isDone
	})
}

func (p *Pod) awaitsEvents() bool { return p.Run.Config.Events && p.Host != nil }

// record passes over a pod whose create failed.
func (p *Pod) record() {
	if p.measureStages(true); p.UID != "" {
		p.reach(model.Recorded)
	}
}

func (r *Run) forget(p *Pod) {
	p.reach(model.Judged)
	if p.record(); r.byUID[p.UID] == p {
		delete(r.byUID, p.UID)
	}
	p.Latest, p.Containers, p.Timeline = nil, nil, Timeline{}
}

// podWatchAlive ends an outage. Every time-out starts again, so that none has run during it.
func (r *Run) podWatchAlive() {
	if r.podWatch.aliveAt = r.Now; r.podWatch.isLost {
		r.podWatch.isLost = false
		r.Each(func(p *Pod) { p.timeoutsResetAt = r.Now })
		for _, n := range r.nodes {
			for _, lane := range n.stats {
				lane.Stall = Stall{}
			}
		}
	}
}

func (r *Run) podWatchGap() {
	r.Each(func(p *Pod) { p.AwaitsRelist, p.timeoutsResetAt, p.SawGap = true, r.Now, true })
}

// relisted ends the pods that existed before the list was asked for, and are not in it.
func (r *Run) relisted(askedAt time.Time) {
	r.podWatchAlive()
	r.Each(func(p *Pod) {
		if p.AwaitsRelist && p.UID != "" && !p.existedAt.After(askedAt) {
			p.goneUnseen()
		}
	})
}
