// Package verify judges histories. Rules read the facts and return candidates, and attribution
// turns each into a finding or an excuse. It does no I/O and has no clock, so a recording is
// judged exactly as the live run was.
package verify

import (
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// Listener is notified of what the judge concludes. It must not keep a PodState past the milestone Recorded.
// The state is nil for a rule that judges the whole run.
type Listener interface {
	Reached(model.Milestone, *model.PodState)
	Requested(model.JudgeRequest, *model.PodState)
	Measured(model.Latency, *model.PodState, time.Duration)
	// Covered is called for each change to the coverage ledger.
	Covered(model.CoverageChange, *model.PodState)
	// Tripped is called for every finding, as soon as it is decided.
	Tripped(*model.Finding, *model.PodState)
	// Signed is called for every finding, also for a node's second one. class is the one that it is counted under.
	Signed(finding *model.Finding, class string)
	// Documented follows for the first findings of each rule, with the pod's timeline and Events.
	Documented(model.Finding)
	Excused(model.Excuse, *model.PodState)
}

// Tables are the figures behind the rules that judge a whole run.
type Tables struct {
	Drift      []stats.Drift
	Growth     []model.Growth
	NodeChecks []model.NodeCheck
	NodeAgents []model.AgentReport
	Notes      []string
	// Traces has the history of each pod that has the config's Trace as its name.
	Traces []model.Trace
}

// Judge applies the rules to one run. It is not safe for concurrent use.
type Judge struct {
	// Tables is filled in by the observation Ended.
	Tables Tables

	facts    facts.Writer
	listener Listener
	// checks is in the order of Rules.
	checks []checks
	// onStatus, timed and runWide are indexes into checks: of all pod rules, of the timed ones, and of the rest.
	onStatus, timed, runWide []int

	verdicts map[*facts.Pod]*podVerdicts
	// documented counts the findings by rule.
	documented map[string]int
	signatures signatureCounts
	// nodeOutcomes has the outcome of each node that has been counted under a rule.
	nodeOutcomes map[nodeRule]model.RuleOutcome
	// exposedIn has, by scenario, a bit for each rule that one of its pods was exposed to.
	exposedIn map[string]*uint64
	logs      logRequests
	heldUntil time.Time
	// scratch saves settleIfInvalidated an allocation for each status.
	scratch symptom
}

// New returns a judge for a stream. A Began observation replaces the config.
func New(config model.JudgeConfig, listener Listener) *Judge {
	j := &Judge{
		listener:     listener,
		verdicts:     map[*facts.Pod]*podVerdicts{},
		documented:   map[string]int{},
		signatures:   signatureCounts{},
		nodeOutcomes: map[nodeRule]model.RuleOutcome{},
		exposedIn:    map[string]*uint64{},
	}
	j.facts = facts.NewWriter(config, j)
	for i, rule := range Rules {
		c := rule.checks
		if rule.start != nil {
			c = rule.start(j.facts.Run)
		}
		j.checks = append(j.checks, c)
		if c.exposed == nil {
			j.runWide = append(j.runWide, i)
			continue
		}
		j.onStatus = append(j.onStatus, i)
		if c.timed {
			j.timed = append(j.timed, i)
		}
	}
	return j
}

// Observe judges one observation.
func (j *Judge) Observe(o *model.Observation) {
	j.facts.Observe(o)
	if o.Kind == model.Ended || o.Kind == model.Interrupted || o.Kind == model.Drained {
		j.facts.Each(func(p *facts.Pod) { j.document(p, j.verdictsOf(p)) })
	}
	if o.Kind == model.Ended {
		j.facts.Each(func(p *facts.Pod) { j.closeLedger(p, j.verdictsOf(p)) })
	}
	for _, i := range j.runWide {
		c := &j.checks[i]
		if c.observe != nil {
			j.reportNodeResults(Rules[i], c.observe(o))
		}
		if c.conclude != nil && o.Kind == model.Ended {
			j.reportNodeResults(Rules[i], c.conclude(&j.Tables))
		}
		if c.unobserved != nil && o.Kind == model.Ended {
			for _, node := range c.unobserved() {
				j.recordNode(Rules[i], node, model.Unobserved)
			}
		}
	}
	j.deliverLogs(o)
}

// IsHolding reports whether a symptom is waiting for evidence that another watch may deliver.
func (j *Judge) IsHolding() bool { return j.facts.Now.Before(j.heldUntil) }

// Knows reports whether a pod of that name is in flight, and has been counted as created.
func (j *Judge) Knows(name string) bool { return j.facts.Knows(name) }

// EachUnrecorded visits the pods whose state is not final yet.
func (j *Judge) EachUnrecorded(visit func(*model.PodState)) { j.facts.EachUnrecorded(visit) }

func (j *Judge) verdictsOf(p *facts.Pod) *podVerdicts {
	v := j.verdicts[p]
	if v == nil {
		v = &podVerdicts{}
		j.verdicts[p] = v
	}
	return v
}

// Changed implements facts.Listener. It applies the rules that the pod can trip and has not tripped yet.
func (j *Judge) Changed(p *facts.Pod, isStatus bool) {
	v := j.verdictsOf(p)
	j.decideHeld(v)
	rules := j.timed
	if isStatus {
		rules = j.onStatus
	}
	for _, i := range rules {
		c := &j.checks[i]
		if v.hasTripped(i) || !v.isExposed(i) && !c.exposed(p) {
			continue
		}
		j.record(i, model.Clean, p, v)
		if c.check != nil {
			for _, found := range c.check(p) {
				if j.confirmTimeout(found.timeout, p) {
					j.raise(found, Rules[i], p, v)
				}
			}
		}
	}
	if !v.invalidated && p.Host != nil && !p.Has(model.Gone) {
		j.settleIfInvalidated(p, v)
	}
	if len(v.drafts) > 0 && j.facts.Now.Sub(v.drafts[0].Time) >= documentAfter {
		j.document(p, v)
	}
}

// confirmTimeout reports whether a GET has confirmed a candidate's timeout. It is true for one that has none.
func (j *Judge) confirmTimeout(t *expiredTimeout, p *facts.Pod) bool {
	if t == nil {
		return true
	}
	isConfirmed := j.facts.ConfirmTimeout(p, t.from, t.limit)
	if isConfirmed && t.onConfirmed != nil {
		t.onConfirmed()
	}
	return isConfirmed
}

// StillNeeds implements facts.Listener.
func (j *Judge) StillNeeds(p *facts.Pod) bool {
	return j.verdicts[p] != nil && len(j.verdicts[p].held) > 0
}

// Reached implements facts.Listener.
func (j *Judge) Reached(milestone model.Milestone, p *facts.Pod) {
	if milestone == model.Judged {
		v := j.verdictsOf(p)
		j.closeLedger(p, v)
		j.document(p, v)
		p.Decided = v.violated || p.Decided && !v.invalidated
		delete(j.verdicts, p)
		for _, i := range j.timed {
			if forget := j.checks[i].forget; forget != nil {
				forget(p)
			}
		}
	}
	if milestone == model.Recorded && p.Name == j.facts.Config.Trace {
		j.Tables.Traces = append(j.Tables.Traces, model.Trace{PodRecord: p.Record(), Timeline: p.Timeline.Steps})
	}
	j.listener.Reached(milestone, &p.PodState)
}

// Requested implements facts.Listener.
func (j *Judge) Requested(request model.JudgeRequest, p *facts.Pod) {
	j.listener.Requested(request, &p.PodState)
}

// Measured implements facts.Listener.
func (j *Judge) Measured(latency model.Latency, p *facts.Pod, took time.Duration) {
	for _, i := range j.runWide {
		if measured := j.checks[i].measured; measured != nil {
			measured(latency, p, took)
		}
	}
	j.listener.Measured(latency, &p.PodState, took)
}
