package facts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
)

// maxUnobserved is the share of a node's pods that its agent may miss, for the node to count as checked.
const maxUnobserved = 0.05

// NodeAgent is what a node's agent has shown.
type NodeAgent struct {
	// TakenAt is when the last successful census (a listing of the node's sandbox resources) began.
	TakenAt time.Time
	// Restarts has the latest restart of each daemon.
	Restarts map[string]SeenRestart

	report  model.AgentReport
	runtime string
	// unownedSince has the resources that came after the baseline, and belong to no known pod or no live sandbox.
	unownedSince map[model.Resource]time.Time
	// deleted are the pods that are gone, and whose release is not yet decided.
	deleted []*PodResources
	// undecided counts the pods that still held more than residue when tracking ended before their deadline.
	undecided int
	lastError string
	// load is that of the last census, and nil once the load has drained.
	load *model.NodeLoad

	hasBaseline    bool
	hasFinalCensus bool
	sawProcess     bool
	seesOOMKills   bool
	wasInterrupted bool
}

// SeenRestart is a daemon's new process. Its age was read at some moment of a census, so it started between At and LatestStart.
type SeenRestart struct {
	Evidence
	LatestStart time.Time
	// WasPlanned is true if it can have started during a planned restart.
	WasPlanned bool
}

// AwaitsCensusAfter reports whether the agent works, and has taken no census since that time.
func (a *NodeAgent) AwaitsCensusAfter(at time.Time) bool {
	return a.lastError == "" && a.TakenAt.Before(at)
}

// sawWholeRun reports whether the agent has censuses from before the load and after it.
func (a *NodeAgent) sawWholeRun() bool { return a.hasBaseline && a.hasFinalCensus && a.lastError == "" }

// FollowedDaemons reports whether the agent would have seen the runtime restart.
func (a *NodeAgent) FollowedDaemons() bool { return a.sawWholeRun() && a.runtime != "" }

// FollowedOOMKills reports whether the agent would have seen an OOM kill.
func (a *NodeAgent) FollowedOOMKills() bool { return a.sawWholeRun() && a.seesOOMKills }

func (r *Run) startAgents() {
	for _, name := range r.Config.Agents {
		r.nodeNamed(name).Agent = &NodeAgent{
			Restarts:     map[string]SeenRestart{},
			report:       model.AgentReport{Node: name},
			unownedSince: map[model.Resource]time.Time{},
		}
	}
}

func (r *Run) censusSeen(c *model.Census, began time.Time) {
	n := r.nodes[c.Node]
	if n == nil || n.Agent == nil {
		return
	}
	n.Agent.lastError = c.Error
	if c.Error == "" {
		n.Agent.noteLoad(c, began, r.Over)
		n.Agent.noteCensus(c, began)
		n.noteRestarts(c.Restarts, began, r.Now)
		r.applyChanges(n.Agent, c)
		r.reviewDeleted(n)
	}
	r.dropStale(n, began)
}

func (n *Node) noteRestarts(restarts []model.Restart, censusBegan, censusEnded time.Time) {
	a := n.Agent
	for _, restart := range restarts {
		age := time.Duration(restart.Age)
		text := "the agent saw " + restart.Program + " restart on node " + n.Name
		seen := SeenRestart{Evidence: Evidence{At: censusBegan.Add(-age), Text: text}, LatestStart: censusEnded.Add(-age)}
		seen.WasPlanned = n.PlannedRestart(seen.At.Add(-time.Second), seen.LatestStart, restart.Daemon).Text != ""
		a.Restarts[restart.Daemon] = seen
		a.report.Restarts = model.Counted(a.report.Restarts, restart.Daemon, 1)
	}
}

func (a *NodeAgent) noteCensus(c *model.Census, began time.Time) {
	a.TakenAt = began
	a.hasBaseline = a.hasBaseline || c.Phase == model.BeforeLoad
	a.hasFinalCensus = c.Phase == model.AfterLoad
	a.seesOOMKills = c.SeesOOMKills
	if c.Runtime != "" {
		a.runtime = c.Runtime
	} else if slices.ContainsFunc(c.Versions, isCRIOVersion) {
		// Recordings of earlier releases name the runtime only here.
		a.runtime = "crio"
	}
	a.report.AddVersions(c.Versions)
	a.report.SetKataSettings(c.KataSettings)
	a.report.Censuses++
	a.report.Cost = a.report.Cost.Plus(c.Cost)
}

// noteLoad leaves out the wait for residue after the drain, in which the node is idle.
func (a *NodeAgent) noteLoad(c *model.Census, began time.Time, hasDrained bool) {
	saturation := &a.report.Saturation
	saturation.OOMKills += len(c.OOMKills)
	if a.load != nil && c.Load != nil {
		*saturation = saturation.Plus(c.Load.Since(a.load, began.Sub(a.TakenAt)))
	}
	a.load = c.Load
	if hasDrained {
		a.load = nil
	}
}

// forgetLoad leaves the start of the background pods out of the nodes' saturation.
func (r *Run) forgetLoad() {
	for _, n := range r.nodes {
		if a := n.Agent; a != nil {
			a.report.Saturation = model.Saturation{OOMKills: a.report.Saturation.OOMKills}
			a.load = nil
		}
	}
}

func isCRIOVersion(version string) bool { return strings.HasPrefix(version, "crio ") }

func (r *Run) applyChanges(a *NodeAgent, c *model.Census) {
	for _, link := range c.Links {
		if p := r.podResources[link.Pod]; p != nil && !slices.Contains(p.Sandboxes, link.Sandbox) {
			p.Sandboxes = append(p.Sandboxes, link.Sandbox)
		}
	}
	for _, removed := range c.Removed {
		delete(a.unownedSince, removed)
		if p := r.podResources[removed.Pod]; p != nil {
			p.release(nodeResource{c.Node, removed}, a.TakenAt)
		}
	}
	// Without a baseline, nothing shows what came during the run.
	isNew := a.hasBaseline && c.Phase != model.BeforeLoad
	for _, added := range c.Added {
		if p := r.podResources[added.Pod]; p != nil {
			p.held[nodeResource{c.Node, added}] = false
			a.sawProcess = a.sawProcess || added.PID > 0
		} else if added.Pod == "" && isNew {
			a.unownedSince[added] = a.TakenAt
		}
	}
	for _, orphan := range c.Orphaned {
		if r.podResources[orphan.Pod] == nil && isNew {
			a.unownedSince[orphan] = a.TakenAt
		}
	}
}

// endAgents decides the release of every remaining pod at the run's end.
func (r *Run) endAgents(kind model.ObservationKind) {
	if kind != model.Interrupted && kind != model.Ended {
		return
	}
	for _, name := range r.Config.Agents {
		n := r.nodes[name]
		switch {
		case n == nil || n.Agent == nil:
		case kind == model.Interrupted:
			n.Agent.wasInterrupted = true
		default:
			r.decideRemaining(n)
		}
	}
}

// Report sums up what the agent found.
func (a *NodeAgent) Report() model.AgentReport {
	report := a.report
	var unowned, orphans []model.Resource
	for _, r := range slices.SortedFunc(maps.Keys(a.unownedSince), model.CompareResources) {
		if a.TakenAt.Sub(a.unownedSince[r]) < model.ReleaseTime {
			continue
		}
		if r.Pod == "" {
			unowned = append(unowned, r)
		}
		if r.Kind.NeedsSandbox() {
			orphans = append(orphans, r)
		}
	}
	report.Unowned = len(unowned)
	report.UnownedExamples = model.FirstResources(unowned)
	report.Orphans = model.CountKinds(orphans)
	report.OrphanExamples = model.FirstResources(orphans)
	report.NotChecked = a.whyNotChecked(len(orphans) > 0)
	report.Idle = report.NotChecked == model.SawNoSandbox

	// An agent that knows none of the runtime's processes would miss their leaks, and an orphan may be any pod's.
	if !a.sawProcess || len(orphans) > 0 {
		report.Leaks = withoutClean(report.Leaks)
	}
	return report
}

func (a *NodeAgent) whyNotChecked(hasOrphans bool) string {
	var total model.Coverage
	for _, coverage := range a.report.Leaks {
		total = total.Plus(coverage)
	}
	switch {
	case a.lastError != "":
		return "its agent was lost: " + a.lastError
	case !a.hasBaseline:
		return "it had no census before the load"
	case !a.hasFinalCensus:
		return "it had no census after the drain"
	case hasOrphans:
		return "it has resources whose pod cannot be determined"
	case a.undecided > 0:
		return fmt.Sprintf("%d pods were not followed until their release deadline", a.undecided)
	case total.Exposed == 0 || !a.sawProcess:
		return model.SawNoSandbox
	case float64(total.Unobserved) > maxUnobserved*float64(total.Exposed):
		return fmt.Sprintf("its agent followed only %d of its %d pods", total.Checked(), total.Exposed)
	}
	return ""
}

// withoutClean counts the clean pods as unobserved. A class that has a leak keeps its rate.
func withoutClean(byClass map[string]model.Coverage) map[string]model.Coverage {
	byClass = maps.Clone(byClass)
	for class, c := range byClass {
		if c.Tripped == 0 {
			byClass[class] = c.With(model.Clean, -c.Clean).With(model.Unobserved, c.Clean)
		}
	}
	return byClass
}
