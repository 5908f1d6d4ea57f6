package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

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

// StateOf returns the state of a pod that is in flight, or whose resources are still followed. It is nil for any other.
func (r *Run) StateOf(uid types.UID) *model.PodState {
	if p := r.byUID[uid]; p != nil {
		return &p.PodState
	}
	if p := r.podResources[uid]; p != nil {
		return &p.PodState
	}
	return nil
}

func (r *Run) track(name, scenario string) *Pod {
	p := &Pod{Run: r, firstSeen: r.Now, SawOutage: r.podWatch.isLost}
	p.Name = name
	p.Scenario = scenario
	p.Stage = model.Unscheduled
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

// findOrTrack returns the facts of an object. It starts tracking one that is new.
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

// confirmCreated notes that the pod exists. Either the watch or the create's response can say so first.
func (r *Run) confirmCreated(p *Pod, uid types.UID) {
	if p.UID != "" {
		return
	}
	p.UID = uid
	p.existedAt = r.Now
	r.byUID[uid] = p
	r.trackResources(p)
	p.reach(model.Created)
}

// remove ends a pod's time in flight, with one of the milestones Gone and CreateFailed.
func (r *Run) remove(p *Pod, last model.Milestone) {
	p.GoneAt = r.Now
	p.isGone = true
	p.Removed = last == model.Gone
	r.goneCount++
	if r.byName[p.Name] == p {
		delete(r.byName, p.Name)
	}
	p.awaitRelease()
	p.noteControlOutcome()
	p.reach(last)
	p.requestControlPod()
	if p.awaitsEvents() || p.awaitsAnswer() || p.isStillNeeded() {
		r.retained = append(r.retained, p)
	} else {
		r.forget(p)
	}
}

// compactPods drops the pods that are gone, once they are a sixteenth of the list. Until then the list keeps them in memory.
func (r *Run) compactPods() {
	if r.goneCount > len(r.pods)/16 {
		r.pods = slices.DeleteFunc(r.pods, func(p *Pod) bool { return p.isGone })
		r.goneCount = 0
	}
}

// forgetRetained forgets the pods that are gone and no longer needed, or with all set, every one.
func (r *Run) forgetRetained(all bool) {
	r.retained = slices.DeleteFunc(r.retained, func(p *Pod) bool {
		p.changed()
		mayGetMore := r.Now.Sub(p.GoneAt) < WatchSkew && (p.awaitsEvents() || p.awaitsAnswer())
		if !all && (mayGetMore || p.isStillNeeded()) {
			return false
		}
		r.forget(p)
		return true
	})
}

func (p *Pod) isStillNeeded() bool { return p.Fault.InProgress() || p.Run.listener.StillNeeds(p) }

func (p *Pod) awaitsEvents() bool { return p.Run.Config.Events && p.Host != nil }

// record makes the pod's state final. A pod whose create failed gets no record.
func (p *Pod) record() {
	p.measureStages(true)
	if p.UID != "" {
		p.reach(model.Recorded)
	}
}

func (r *Run) forget(p *Pod) {
	p.reach(model.Judged)
	p.record()
	if r.byUID[p.UID] == p {
		delete(r.byUID, p.UID)
	}
	p.Latest = nil
	p.Containers = nil
	p.Timeline = Timeline{}
}
