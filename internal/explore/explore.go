// Package explore searches generated pods for findings, and shrinks those that it makes. It chooses the pods and
// reads what becomes of them; a Runner sends them.
package explore

import (
	"slices"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
)

// firstRound is small, since neighbours and moments need pods to start from.
const firstRound = 32

// Runner sends the pods, and keeps what is found.
type Runner interface {
	// Send returns false if no more can be sent.
	Send(Load) bool
	// InFlight is how many pods may exist at once.
	InFlight() int
	// Accepts reports whether --known or --allow keeps a signature from failing the run.
	Accepts(model.Signature) bool
	// Report is called for each finding once nothing more will be learned of it.
	Report(*Finding)
	// Save is called whenever the history has changed.
	Save()
}

// Explorer is one run of the search.
type Explorer struct {
	Runner
	Generator
	// Count, where set, is how many pods to generate. Those that try a finding again do not count.
	Count  int
	Target grammar.Target
	// Unsupported has the traits that the cluster cannot run.
	Unsupported             grammar.Traits
	TriesDefault, HasAgents bool
	// AgentFailed is set by the Runner once a node has gone unchecked.
	AgentFailed bool
	// FailFast ends the search after its first finding.
	FailFast bool

	// Generated counts the pods of this run's rounds, and Gone has the stored findings that no longer show.
	Generated int
	Gone      []StoredFinding
	Untried   []Untried

	findings []*Finding
	suspects []suspect
	known    knownCauses
	// scenarios counts those of all loads.
	scenarios int
	isStopped bool
}

// Run searches until the Runner takes no more, or until Count.
func (e *Explorer) Run() {
	e.Avoids = e.avoids
	e.retryStored()
	for !e.isStopped && (e.Count == 0 || e.Generated < e.Count) {
		pods := e.send(Exploring, e.Round(e.roundSize()))
		for i, p := range pods {
			e.known.add(p, e.Accepts)
			e.suspect(p, e.Generated+i+1)
		}
		e.Generated += len(pods)
		e.History.learn(pods)
		e.Save()
		e.investigateSuspects()
	}
	e.investigateSuspects()
}

// roundSize makes the wait for a round's last pods a small part of its time.
func (e *Explorer) roundSize() int {
	const podsPerSlot = 8
	size := firstRound
	if e.History.Pods > 0 {
		size = max(size, podsPerSlot*e.InFlight())
	}
	if e.Count > 0 {
		return min(size, e.Count-e.Generated)
	}
	return size
}

// send returns the pods that were created.
func (e *Explorer) send(title string, tries []Try) []*Pod {
	if e.isStopped {
		return nil
	}
	load := newLoad(title, tries, e.scenarios+1, e.Target)
	if title == Exploring {
		load.IsEnough = func() bool { return slices.ContainsFunc(load.Pods, e.endsRound) }
	}
	e.scenarios += len(tries)
	e.isStopped = !e.Send(load)
	return load.created()
}

// endsRound reports whether the round's other pods had better wait until this one is understood.
func (e *Explorer) endsRound(p *Pod) bool {
	s, isSuspect := e.suspectOf(p)
	return p.isAbandoned || isSuspect && !e.isExplained(s)
}

func (e *Explorer) canRun(traits grammar.Traits) bool {
	return traits.And(e.Unsupported) == grammar.Traits{}
}

// avoids keeps the search off what the cluster cannot run, and off what has been found.
func (e *Explorer) avoids(c grammar.Case) bool {
	traits := c.Traits()
	if !e.canRun(traits) || e.known.explain(traits) {
		return true
	}
	return slices.ContainsFunc(e.History.Findings, func(f StoredFinding) bool {
		return f.IsShrunk && canAvoid(f.Pattern) && hasAllOf(c, traits, f.Pattern)
	})
}

// hasAllOf reports whether a pod has all that a shrunk one needs.
func hasAllOf(c grammar.Case, traits grammar.Traits, shrunk grammar.Pattern) bool {
	if !shrunk.Matches(traits) || !hasFaultOf(c, shrunk.Case) {
		return false
	}
	own := c.Delete()
	needed := shrunk.Case.Delete()
	if needed.IsKept() {
		return true
	}
	// Deletes at other moments may show other faults.
	return own.After == needed.After && time.Duration(own.Delay-needed.Delay).Abs() <= 100*time.Millisecond+time.Duration(needed.Delay)/4
}

// canAvoid is false for a finding that any pod can show which is left alone, or which gets a fault that --chaos asks for.
func canAvoid(shrunk grammar.Pattern) bool {
	hasFeatures := shrunk.Case.Kept().WithChaos(model.FaultPlan{}) != grammar.Case{}
	return hasFeatures || !shrunk.Case.Delete().IsKept()
}

// Avoided describes the pods that are no longer generated.
func (e *Explorer) Avoided() (patterns []string) {
	for _, f := range e.History.Findings {
		if f.IsShrunk && canAvoid(f.Pattern) {
			patterns = append(patterns, f.String())
		}
	}
	for _, cause := range e.known.bySignature {
		if cause.isLikely() {
			patterns = append(patterns, cause.common.String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

func hasFaultOf(c, other grammar.Case) bool {
	wanted := other.Chaos()
	return wanted.Fault == "" || c.Chaos().Fault == wanted.Fault && c.Chaos().While == wanted.While
}
