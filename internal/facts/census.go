package facts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// Tenant is what is kept of a pod for as long as its node may hold something of it.
type Tenant struct {
	model.PodState
	Timeline  []model.Step
	Sandboxes []string
	// Left is what it had not given back when its time was up.
	Left []model.Resource

	// held has the node too, since all agents may see a thing that their nodes share.
	held map[heldOn]bool
}

type heldOn struct {
	node string
	model.Resource
}

// Survey is what a node's agent has shown.
type Survey struct {
	// TakenAt is when the last good census began.
	TakenAt time.Time
	// Restarts has the latest of each daemon.
	Restarts map[string]Sign

	report model.AgentReport
	// unowned says when each thing with no link was first seen, which is zero for the baseline's.
	unowned map[model.Resource]time.Time
	// departed are the tenants that are gone, and not yet settled.
	departed []*Tenant
	// unsettled counts the pods that were last seen holding more than residue, before their time was up.
	unsettled                        int
	lastError                        string
	hasBaseline, sawProcess, isFinal bool
}

// MayYetShow reports whether a census from after that time is still to come.
func (s *Survey) MayYetShow(at time.Time) bool { return s.lastError == "" && s.TakenAt.Before(at) }

// Holds reports whether the last census found something of that kind of the pod's.
func (p *Pod) Holds(kind model.ResourceKind) bool {
	return p.tenant != nil && slices.ContainsFunc(p.tenant.heldOnNode(p.Node), func(r model.Resource) bool { return r.Kind == kind })
}

func (t *Tenant) heldOnNode(node string) (resources []model.Resource) {
	for held := range t.held {
		if held.node == node {
			resources = append(resources, held.Resource)
		}
	}
	slices.SortFunc(resources, func(a, b model.Resource) int {
		return cmp.Or(cmp.Compare(slices.Index(model.ResourceKinds, a.Kind), slices.Index(model.ResourceKinds, b.Kind)), cmp.Compare(a.Path, b.Path), cmp.Compare(a.PID, b.PID))
	})
	return resources
}

func (r *Run) startSurveys() {
	for _, name := range r.Config.Agents {
		r.nodeNamed(name).Survey = &Survey{Restarts: map[string]Sign{}, report: model.AgentReport{Node: name}, unowned: map[model.Resource]time.Time{}}
	}
}

func (r *Run) addTenant(p *Pod) {
	if len(r.Config.Agents) > 0 {
		p.tenant = &Tenant{held: map[heldOn]bool{}}
		r.tenants[p.UID] = p.tenant
	}
}

// noteDeparture starts a gone pod's time for release. One that only lost its label lives on, and one that
// went unseen with no delete of ours may.
func (p *Pod) noteDeparture() {
	if p.tenant == nil {
		return
	}
	if p.Host == nil || p.Host.Survey == nil || !p.Has(model.DeleteBegun) && !p.Deletion.Done || p.leftTheWatch() {
		delete(p.Run.tenants, p.UID)
		return
	}
	// After a forced delete the kubelet still gives the containers their own grace period.
	if p.ReleaseBy = p.GoneAt.Add(model.ReleaseTime); !p.IsTerminal() && p.Last.Spec.TerminationGracePeriodSeconds != nil {
		p.ReleaseBy = p.ReleaseBy.Add(time.Duration(*p.Last.Spec.TerminationGracePeriodSeconds) * time.Second)
	}
	p.tenant.PodState, p.tenant.Timeline = p.PodState, slices.Clone(p.Timeline.Steps)
	p.Host.Survey.departed = append(p.Host.Survey.departed, p.tenant)
}

func (r *Run) censusSeen(c *model.Census, began time.Time) {
	n := r.nodes[c.Node]
	if n == nil || n.Survey == nil {
		return
	}
	s := n.Survey
	if s.lastError = c.Error; c.Error != "" {
		// With the agent lost, the tenants would pile up for the rest of the run.
		const giveUpAfter = 10 * time.Minute
		r.settle(n, func(t *Tenant) bool {
			isOld := began.Sub(t.ReleaseBy) > giveUpAfter
			if isOld {
				s.unsettled++
			}
			return isOld
		})
		return
	}
	for _, restart := range c.Restarts {
		s.Restarts[restart.Daemon] = Sign{began.Add(-time.Duration(restart.Age)), "the agent saw " + restart.Program + " restart on node " + n.Name}
		s.report.Restarts = model.Counted(s.report.Restarts, restart.Daemon, 1)
	}
	s.report.AddVersions(c.Versions)
	s.TakenAt, s.isFinal, s.hasBaseline = began, c.Phase == model.AfterLoad, s.hasBaseline || c.Phase == model.BeforeLoad
	s.report.Censuses, s.report.Cost = s.report.Censuses+1, s.report.Cost.Plus(c.Cost)
	r.fold(s, c)
	r.settle(n, func(t *Tenant) bool { return r.review(n, t) })
}

func (r *Run) fold(s *Survey, c *model.Census) {
	for _, link := range c.Links {
		if t := r.tenants[link.Pod]; t != nil && !slices.Contains(t.Sandboxes, link.Sandbox) {
			t.Sandboxes = append(t.Sandboxes, link.Sandbox)
		}
	}
	for _, gone := range c.Removed {
		if delete(s.unowned, gone); r.tenants[gone.Pod] != nil {
			delete(r.tenants[gone.Pod].held, heldOn{c.Node, gone})
		}
	}
	for _, added := range c.Added {
		if t := r.tenants[added.Pod]; t != nil {
			t.held[heldOn{c.Node, added}], s.sawProcess = true, s.sawProcess || added.PID > 0
		} else if added.Pod == "" && c.Phase != model.BeforeLoad {
			s.unowned[added] = s.TakenAt
		}
	}
}

// settle forgets the departed tenants for which isDone is true.
func (r *Run) settle(n *Node, isDone func(*Tenant) bool) {
	n.Survey.departed = slices.DeleteFunc(n.Survey.departed, func(t *Tenant) bool {
		done := isDone(t)
		if done {
			delete(r.tenants, t.UID)
		}
		return done
	})
}

// review looks at what a tenant holds, once its time is up or no census will follow. A node that was
// down, or whose daemons were, gets its time afresh.
func (r *Run) review(n *Node, t *Tenant) bool {
	s, upSince := n.Survey, n.NotReady.At
	for _, restart := range s.Restarts {
		upSince = Later(upSince, restart.At)
	}
	isDue := !n.Down && !s.TakenAt.Before(Later(t.ReleaseBy, upSince.Add(model.ReleaseTime)))
	if !isDue && !s.isFinal {
		return false
	}
	switch held := t.heldOnNode(n.Name); {
	case !isDue && len(held) > 0 && !held[0].Kind.IsResidue():
		s.unsettled++
	case isDue && len(held) > 0:
		t.Left, r.Leavers = held, append(r.Leavers, t)
		for _, left := range held {
			s.report.Left = model.Counted(s.report.Left, left.Kind, 1)
		}
		fallthrough
	case len(t.Sandboxes) > 0:
		s.report.Pods++
	case t.Ran:
		s.report.Unseen++
	}
	return true
}

// Report sums the survey up.
func (s *Survey) Report() model.AgentReport {
	report := s.report
	for _, r := range slices.SortedFunc(maps.Keys(s.unowned), func(a, b model.Resource) int { return cmp.Compare(a.String(), b.String()) }) {
		if s.TakenAt.Sub(s.unowned[r]) >= model.ReleaseTime {
			if report.Unowned++; report.Unowned <= model.MaxUnownedExamples {
				report.UnownedExamples = append(report.UnownedExamples, r)
			}
		}
	}
	switch {
	case s.lastError != "":
		report.NotChecked = "its agent was lost: " + s.lastError
	case !s.hasBaseline:
		report.NotChecked = "it had no census before the load"
	case !s.isFinal:
		report.NotChecked = "it had no census after the drain"
	case s.unsettled > 0:
		report.NotChecked = fmt.Sprintf("%d pods were not followed to the end of their time for release", s.unsettled)
	case !s.sawProcess || report.Pods == 0:
		report.NotChecked = model.SawNoSandbox
	}
	return report
}
