// Package verify judges histories. Rules read the facts and return candidates, and attribution
// turns each into a finding or an excuse. It does no I/O and has no clock, so a recording is
// judged exactly as the live run was.
package verify

import (
	"cmp"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// Listener hears what the judge concludes. It must not keep a PodState past the milestone Gone.
// The state is nil for a rule that judges the whole run.
type Listener interface {
	Reached(model.Milestone, *model.PodState)
	Measured(model.Latency, *model.PodState, time.Duration)
	// Exposed is called once for each rule that a pod comes to be able to trip.
	Exposed(rule string, state *model.PodState)
	// Tripped is called at once for every anomaly.
	Tripped(rule string, severity model.Severity, state *model.PodState)
	// Documented follows for the first anomalies of each rule, when the timeline is complete.
	Documented(model.Finding)
	Excused(model.Excuse, *model.PodState)
}

// Tables are the figures behind the rules that judge a whole run.
type Tables struct {
	Drift      []stats.Drift
	NodeChecks []model.NodeCheck
	Notes      []string
}

// Judge applies the rules to one run. It is not safe for concurrent use.
type Judge struct {
	// Tables is filled in by the observation Ended.
	Tables Tables

	facts    *facts.Run
	listener Listener
	// checks is in the order of Rules.
	checks   []checks
	verdicts map[*facts.Pod]*podVerdicts
	// documented counts the findings by rule.
	documented map[string]int
	// probe saves isVoid an allocation for each status.
	probe suspicion
}

// New returns a judge for a stream. A Began observation replaces the config.
func New(config model.JudgeConfig, listener Listener) *Judge {
	j := &Judge{listener: listener, verdicts: map[*facts.Pod]*podVerdicts{}, documented: map[string]int{}}
	j.facts = facts.NewRun(config, j)
	for _, rule := range Rules {
		if j.checks = append(j.checks, rule.checks); rule.start != nil {
			j.checks[len(j.checks)-1] = rule.start(j.facts)
		}
	}
	return j
}

// Observe judges one observation.
func (j *Judge) Observe(o *model.Observation) {
	for i := range j.checks {
		if observe := j.checks[i].observe; observe != nil {
			observe(o)
		}
	}
	j.facts.Observe(o)
	if o.Kind == model.Ended || o.Kind == model.Interrupted || o.Kind == model.Drained {
		j.facts.Each(func(p *facts.Pod) { j.document(p, j.verdictsOf(p)) })
	}
	if o.Kind == model.Ended {
		j.conclude()
	}
}

// Knows reports whether a pod of that name is in flight, and has been counted as created.
func (j *Judge) Knows(name string) bool { return j.facts.Knows(name) }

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
	expose := func(i int) {
		if v.exposed&(1<<i) == 0 {
			v.exposed |= 1 << i
			j.listener.Exposed(Rules[i].Name, &p.PodState)
		}
	}
	for i := range j.checks {
		c := &j.checks[i]
		if c.check == nil || v.tripped&(1<<i) != 0 || !isStatus && !c.timed || v.exposed&(1<<i) == 0 && !c.exposed(p) {
			continue
		}
		// A disrupted pod would have been excused, so it rules nothing out.
		if p.Disruption == "" {
			expose(i)
		}
		for _, found := range c.check(p) {
			if j.attribute(&suspicion{found, Rules[i], p, v}) {
				expose(i)
				v.tripped |= 1 << i
				break
			}
		}
	}
	if !p.Has(model.Settled) && j.isVoid(p, v) {
		p.Reach(model.Settled)
	}
	if len(v.drafts) > 0 && j.facts.Now.Sub(v.drafts[0].Time) >= documentAfter {
		j.document(p, v)
	}
}

// Reached implements facts.Listener.
func (j *Judge) Reached(milestone model.Milestone, p *facts.Pod) {
	if v := j.verdicts[p]; v != nil && (milestone == model.Gone || milestone == model.Abandoned) {
		j.document(p, v)
	}
	if v := j.verdicts[p]; v != nil && (milestone == model.Gone || milestone == model.CreateFailed) {
		p.Decided = v.violation != "" || p.Decided && !j.isVoid(p, v)
		delete(j.verdicts, p)
		for i := range j.checks {
			if forget := j.checks[i].forget; forget != nil {
				forget(p)
			}
		}
	}
	j.listener.Reached(milestone, &p.PodState)
}

// Measured implements facts.Listener.
func (j *Judge) Measured(latency model.Latency, p *facts.Pod, took time.Duration) {
	for i := range j.checks {
		if measured := j.checks[i].measured; measured != nil {
			measured(latency, p, took)
		}
	}
	j.listener.Measured(latency, &p.PodState, took)
}

func (j *Judge) conclude() {
	for i, rule := range Rules {
		if j.checks[i].conclude == nil {
			continue
		}
		for _, f := range j.checks[i].conclude(&j.Tables) {
			if j.listener.Exposed(rule.Name, nil); f.Detail == "" {
				continue
			}
			f.Rule, f.Severity, f.Time, f.Simulated = rule.Name, cmp.Or(f.Severity, rule.Severity), j.facts.Now.UTC(), j.facts.Config.Simulated
			j.listener.Tripped(rule.Name, f.Severity, nil)
			if j.documented[rule.Name]++; j.documented[rule.Name] <= EvidencePerRule {
				j.listener.Documented(f)
			}
		}
	}
}
