package facts

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

// staleAfter bounds how long a deleted pod is tracked where its agent is lost, or its node keeps going down.
const staleAfter = 2 * model.MaxReleaseTime

// PodResources is what a pod holds on its node. It is kept after the pod is gone, until its release is decided:
// the pod is known to be clean or to have leaked, or can no longer be followed.
type PodResources struct {
	model.PodState
	Timeline  []model.Step
	Sandboxes []string
	// Leaked is what the pod still held when its release was decided, as of the census at LastHeldAt.
	Leaked     []model.Resource
	LastHeldAt time.Time
	// ReleasedLate is what was released after it was overdue. ReleasedAt is the census that found the last of it gone.
	ReleasedLate []model.Resource
	ReleasedAt   time.Time

	// held says of each resource whether a census has found it overdue.
	held map[nodeResource]bool
}

// nodeResource has the node too, since nodes on one machine share their cgroups.
type nodeResource struct {
	node string
	model.Resource
}

// HasResource reports whether the last census found that the pod holds a resource of that kind.
func (p *Pod) HasResource(kind model.ResourceKind) bool {
	return p.resources != nil && slices.ContainsFunc(p.resources.heldOn(p.Node), func(r model.Resource) bool { return r.Kind == kind })
}

func (p *PodResources) heldOn(node string) (resources []model.Resource) {
	for held := range p.held {
		if held.node == node {
			resources = append(resources, held.Resource)
		}
	}
	slices.SortFunc(resources, model.CompareResources)
	return resources
}

func (p *PodResources) release(r nodeResource, at time.Time) {
	if wasOverdue := p.held[r]; wasOverdue {
		p.ReleasedLate = append(p.ReleasedLate, r.Resource)
		p.ReleasedAt = at
	}
	delete(p.held, r)
}

func (r *Run) trackResources(p *Pod) {
	if len(r.Config.Agents) > 0 {
		p.resources = &PodResources{held: map[nodeResource]bool{}}
		r.podResources[p.UID] = p.resources
	}
}

// awaitRelease sets the release deadline of a pod that has left the watch.
func (p *Pod) awaitRelease() {
	if p.resources == nil {
		return
	}
	if p.Host == nil || p.Host.Agent == nil {
		delete(p.Run.podResources, p.UID)
		return
	}
	// A pod that only lost its label lives on, and so may one that vanished with no sign of a delete.
	wasDeleted := p.Has(model.DeleteBegun) || p.Deletion.Removed
	if !wasDeleted || p.leftSelector() {
		p.stopFollowing()
		return
	}
	p.ReleaseBy = p.GoneAt.Add(model.ReleaseTime)
	// After a force delete the kubelet still gives the containers their grace period.
	if !p.IsTerminal() && p.Latest.Spec.TerminationGracePeriodSeconds != nil {
		p.ReleaseBy = p.ReleaseBy.Add(time.Duration(*p.Latest.Spec.TerminationGracePeriodSeconds) * time.Second)
	}
	p.resources.PodState = p.PodState
	p.resources.Timeline = slices.Clone(p.Timeline.Steps)
	p.Host.Agent.deleted = append(p.Host.Agent.deleted, p.resources)
}

// stopFollowing counts a pod that may still be running as unobserved.
func (p *Pod) stopFollowing() {
	p.resources.PodState = p.PodState
	p.Host.Agent.count(p.resources, model.Unobserved, model.Unobserved)
	delete(p.Run.podResources, p.UID)
	p.resources = nil
}

// releaseClock restarts when the node, its runtime or its kubelet comes back. Restarts that go on and on
// do not put it off beyond model.MaxReleaseTime.
func (n *Node) releaseClock(p *PodResources) model.ReleaseClock {
	clock := p.ReleaseClock().Restarted(n.NotReady.At)
	for _, restart := range n.Agent.Restarts {
		if restart.At.Sub(p.ReleaseBy) < model.MaxReleaseTime-model.ReleaseTime {
			clock = clock.Restarted(restart.At)
		}
	}
	return clock
}

// censusReached reports whether the last census was taken at that time or later, on a node that is up.
func (n *Node) censusReached(at time.Time) bool { return !n.Down && !n.Agent.TakenAt.Before(at) }

// isPastDeadline reports whether the node has had all the time that it may need for these resources.
func (n *Node) isPastDeadline(p *PodResources, held []model.Resource) bool {
	clock := n.releaseClock(p)
	for _, r := range held {
		if !n.censusReached(clock.Deadline(r.Kind, n.Agent.runtime)) {
			return false
		}
	}
	return true
}

// reviewDeleted marks what the last census found overdue, and decides the pods that need no further census.
func (r *Run) reviewDeleted(n *Node) {
	n.Agent.deleted = slices.DeleteFunc(n.Agent.deleted, func(p *PodResources) bool {
		isFinal := n.review(p) || n.Agent.hasFinalCensus
		if isFinal {
			r.decideRelease(n, p)
		}
		return isFinal
	})
}

func (n *Node) review(p *PodResources) (isFinal bool) {
	clock := n.releaseClock(p)
	if !n.censusReached(p.ReleaseBy) {
		return false
	}
	held := p.heldOn(n.Name)
	if len(held) == 0 {
		return n.censusReached(clock.StartingUntil)
	}
	if !n.censusReached(clock.SlowAt) {
		return false
	}
	for _, r := range held {
		p.held[nodeResource{n.Name, r}] = true
	}
	finalAt := p.ReleaseBy.Add(model.MaxReleaseTime - model.ReleaseTime)
	return n.censusReached(finalAt) && n.isPastDeadline(p, held)
}

// decideRelease counts a pod as clean, leaked or unobserved, by the last census.
func (r *Run) decideRelease(n *Node, p *PodResources) {
	held := p.heldOn(n.Name)
	ifHeld := model.Unobserved
	if len(held) > 0 && n.isPastDeadline(p, held) {
		ifHeld = model.Tripped
		p.Leaked = held
		p.LastHeldAt = n.Agent.TakenAt
	}
	// Without a link, the pod's leaks would not be recognised as its own.
	leak := model.Unobserved
	if len(p.Sandboxes) > 0 {
		leak = model.Clean
	}
	residue := leak
	for _, resource := range held {
		if resource.Kind.IsResidue() {
			residue = ifHeld
		} else {
			leak = ifHeld
		}
	}
	if ifHeld == model.Unobserved && len(held) > 0 && !held[0].Kind.IsResidue() {
		n.Agent.undecided++
		processes := slices.DeleteFunc(slices.Clone(held), func(r model.Resource) bool { return r.PID == 0 })
		n.Agent.report.Undecided = model.FirstResources(append(n.Agent.report.Undecided, processes...))
	}
	n.Agent.count(p, leak, residue)
	r.forgetResources(p)
}

// markUnobserved is for a deleted pod that cannot be followed to its release.
func (r *Run) markUnobserved(n *Node, p *PodResources) {
	n.Agent.count(p, model.Unobserved, model.Unobserved)
	r.forgetResources(p)
}

func (r *Run) forgetResources(p *PodResources) {
	if len(p.Leaked) > 0 || len(p.ReleasedLate) > 0 {
		r.LeakedOrSlowPods = append(r.LeakedOrSlowPods, p)
	}
	delete(r.podResources, p.UID)
}

func (r *Run) dropStale(n *Node, now time.Time) {
	n.Agent.deleted = slices.DeleteFunc(n.Agent.deleted, func(p *PodResources) bool {
		isStale := now.Sub(p.ReleaseBy) > staleAfter
		if isStale {
			n.Agent.undecided++
			r.markUnobserved(n, p)
		}
		return isStale
	})
}

// decideRemaining decides the pods that no final census has. After an interrupt, the last census is used.
// If the agent is lost they are unobserved: what they held may have been released since.
func (r *Run) decideRemaining(n *Node) {
	a := n.Agent
	for _, p := range a.deleted {
		wasReviewed := a.TakenAt.After(p.GoneAt)
		if a.wasInterrupted && a.lastError == "" && wasReviewed {
			r.decideRelease(n, p)
		} else {
			r.markUnobserved(n, p)
		}
	}
	a.deleted = nil
	r.Each(func(p *Pod) {
		if p.Host == n && p.resources != nil {
			p.stopFollowing()
		}
	})
}

// count adds a pod to the coverage of node-leak and node-residue, unless nothing shows that it ever had a sandbox.
func (a *NodeAgent) count(p *PodResources, leak, residue model.RuleOutcome) {
	isLinked := len(p.Sandboxes) > 0
	if !p.Ran && !isLinked && len(p.Leaked) == 0 {
		return
	}
	report := &a.report
	if report.Leaks == nil {
		report.Leaks = map[string]model.Coverage{}
		report.Residue = map[string]model.Coverage{}
	}
	report.Leaks[p.RuntimeClass] = report.Leaks[p.RuntimeClass].With(leak, 1)
	report.Residue[p.RuntimeClass] = report.Residue[p.RuntimeClass].With(residue, 1)
	for _, leaked := range p.Leaked {
		report.Left = model.Counted(report.Left, leaked.Kind, 1)
	}
	if leak != model.Unobserved || len(p.Leaked) > 0 {
		report.Pods++
	} else if !isLinked {
		report.Unseen++
	}
}
