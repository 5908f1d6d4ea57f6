package explore

import (
	"slices"

	"podchurn/internal/shrink"
	"podchurn/internal/verify"
)

// This file sends the pods of earlier runs' findings again, so that a run stays red until they are fixed or known.

const (
	// goneChance is that of dropping a finding which is still there.
	goneChance     = 0.01
	maxStoredTries = 100
	// Only one in checkedOneIn must come far enough to trip the rule, since a race's delete often comes too early for that.
	checkedOneIn = 4
)

// EndedFirst is why a finding is untried if nothing but time was lacking.
const EndedFirst = "the run ended first"

// Untried is a stored finding that this run could neither show nor rule out.
type Untried struct {
	StoredFinding
	Why string
}

func (e *Explorer) retryStored() {
	for _, stored := range slices.Clone(e.History.Findings) {
		wasReplaced := !slices.Contains(e.History.Findings, stored)
		if wasReplaced || e.Accepts(stored.Signature) {
			continue
		}
		why := e.whyNotTried(&stored)
		if why == "" {
			why = e.retry(stored)
		}
		if why != "" {
			e.Untried = append(e.Untried, Untried{StoredFinding: stored, Why: why})
		}
	}
	e.investigateSuspects()
}

func (e *Explorer) whyNotTried(stored *StoredFinding) string {
	fault := stored.Case.Chaos().Fault
	needsAgent := fault != "" || verify.UnitOf(stored.Signature.Rule) != verify.Pods
	switch {
	case fault != "" && e.Chaos[fault] == 0:
		// A history cannot turn a fault on.
		return "it needs --chaos " + string(fault)
	case needsAgent && !e.HasAgents:
		return "it needs --node-agent"
	case needsAgent && e.AgentFailed:
		return "a node agent failed"
	case !e.canRun(stored.Case.Traits()):
		return "this cluster cannot run its pod"
	}
	return ""
}

// retry says why the finding is neither shown nor gone, or returns "".
func (e *Explorer) retry(stored StoredFinding) string {
	needed := mostRetries
	if seen := stored.Again; seen.Shown > 0 {
		needed = min(max(needed, shrink.TriesFor(seen.Shown, seen.Of, goneChance)), maxStoredTries)
	}
	f := &Finding{StoredFinding: stored, IsStored: true, First: stored.Case}
	checked := e.investigate(f, needed)
	// An agent may have failed in the meantime.
	why := e.whyNotTried(&stored)
	switch {
	case f.Example != nil:
	case e.isStopped:
		return EndedFirst
	case why != "":
		return why
	case f.Again.Of < needed || checked < needed/checkedOneIn:
		return "too few of its pods were checked"
	}
	if f.Case == stored.Case {
		f.earlier = stored.Again
	}
	e.History.forget(stored)
	if f.Example == nil {
		e.Gone = append(e.Gone, stored)
		e.Save()
	} else {
		e.conclude(f)
	}
	return ""
}
