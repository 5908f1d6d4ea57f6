package engine

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// pipeline takes observations through the judge and the tally to a result. A live run and its
// replay feed it the same ones.
type pipeline struct {
	*stats.Tally
	judge     *verify.Judge
	observers []Observer
	// result lacks the counts, which the tally has.
	result         result.Result
	now, windowEnd time.Time
	drained        bool
}

func newPipeline(began *model.Observation, observers []Observer) *pipeline {
	run := began.Run
	config := began.Config
	var thresholds []stats.Threshold
	for _, text := range run.Thresholds {
		if threshold, err := stats.ParseThreshold(text); err == nil {
			thresholds = append(thresholds, threshold)
		}
	}
	p := &pipeline{observers: observers, Tally: stats.NewTally(began.At, thresholds, run.QPS, run.Settings.MaxInFlight)}
	p.SetClasses(run.Environment.ClassNames())
	p.SetShape(run.Settings.Shape, time.Duration(run.Settings.Duration))
	p.judge = verify.New(*config, p)
	p.windowEnd = began.At.Add(time.Duration(run.Settings.Window))
	p.result.Summary = result.Summary{
		SchemaVersion:    result.SchemaVersion,
		Kind:             run.Kind,
		RecordedKind:     run.RecordedKind,
		Simulated:        config.Simulated,
		Sandbox:          run.Sandbox,
		RunID:            config.RunID,
		Seed:             run.Seed,
		Shard:            run.Shard,
		StartedAt:        began.At.UTC(),
		Notes:            run.Notes,
		SkippedScenarios: run.SkippedScenarios,
		Settings:         run.Settings,
		Environment:      run.Environment,
	}
	return p
}

func (p *pipeline) observe(o *model.Observation) {
	for i := range p.observers {
		if observed := p.observers[i].Observed; observed != nil {
			observed(o)
		}
	}
	if f := o.Failure; f != nil {
		retried := o.Kind != model.CreateAnswered && f.Cause != model.NotFound
		slog.Info("API call failed", "verb", f.Verb, "cause", f.Cause, "retried", retried, "error", f.Message)
	}
	p.now = o.At
	p.Observe(o)
	p.judge.Observe(o)
	switch s := &p.result.Summary; o.Kind {
	case model.Began:
		p.checkpoint(false)
	case model.Tick:
		if s.Settings.Window > 0 && p.windowEnd.Sub(p.now) < tickInterval/2 {
			p.checkpoint(true)
		}
	case model.Interrupted:
		s.Interrupted = true
		p.checkpoint(!p.drained)
	case model.Drained:
		p.drained = true
		p.checkpoint(true)
	case model.RunError:
		if o.DuringCleanup {
			s.AddCleanupError(o.Message)
		} else {
			s.RunErrors = append(s.RunErrors, o.Message)
		}
	case model.Noted:
		s.Notes = append(slices.Clip(s.Notes), o.Message)
	case model.SweepDone:
		s.Notes = o.Swept.AddNote(s.Notes)
		unknown := slices.DeleteFunc(slices.Clone(o.Swept.Found), p.judge.Knows)
		p.Reconcile(o.Swept, len(unknown))
		for _, name := range unknown {
			p.Reached(model.Recorded, &model.PodState{Name: name})
		}
	case model.Ended:
		tables := &p.judge.Tables
		s.Finished = !s.Interrupted
		s.Notes = slices.Concat(s.Notes, tables.Notes)
		s.Drift = tables.Drift
		s.Growth = tables.Growth
		s.NodeChecks = tables.NodeChecks
		s.NodeAgents = tables.NodeAgents
		p.result.Traces = tables.Traces
	default:
	}
}

func (p *pipeline) checkpoint(endsWindow bool) {
	var window *stats.Window
	if length := time.Duration(p.result.Summary.Settings.Window); endsWindow && length > 0 {
		window = new(p.Roll(p.now))
		window.Simulated = p.result.Summary.Simulated
		if late := p.now.Sub(p.windowEnd) + tickInterval/2; late > 0 {
			p.windowEnd = p.windowEnd.Add(late.Truncate(length) + length)
		}
	}
	// The snapshot is lazy: a replay has no Checkpoint observer, and copying the counts of many nodes is slow.
	snapshot := sync.OnceValue(p.snapshot)
	for i := range p.observers {
		if unrecorded := p.observers[i].Unrecorded; unrecorded != nil {
			unrecorded(p.judge.EachUnrecorded)
		}
		if checkpoint := p.observers[i].Checkpoint; checkpoint != nil {
			checkpoint(window, snapshot())
		}
	}
}

// snapshot takes the state now. The slow part is in the function that it returns.
func (p *pipeline) snapshot() func() *result.Result {
	r := p.result
	counts := p.Snapshot()
	s := &r.Summary
	s.EndedAt = p.now.UTC()
	s.Thresholds = p.Thresholds()
	s.Rate = p.Throughput()
	s.RunErrors = slices.Clone(s.RunErrors)
	return func() *result.Result {
		s.Counts = counts()
		countLeaksByPod(s)
		verdict.Decide(s)
		return &r
	}
}

func countLeaksByPod(s *result.Summary) {
	for _, rule := range verify.Rules {
		if !rule.ReadsAgents {
			continue
		}
		var byNode []map[string]model.Coverage
		for i := range s.NodeAgents {
			byNode = append(byNode, s.NodeAgents[i].Coverage(rule.AwaitsResidue))
		}
		s.CountLeaksByPod(rule.Name, byNode)
	}
}

// Reached implements verify.Listener, as the tally does for the methods that are not here.
func (p *pipeline) Reached(milestone model.Milestone, state *model.PodState) {
	p.Tally.Reached(milestone, state)
	for i := range p.observers {
		if reached := p.observers[i].Reached; reached != nil && p.observers[i].follows(state) {
			reached(milestone, state)
		}
	}
}

// Requested implements verify.Listener.
func (p *pipeline) Requested(request model.JudgeRequest, state *model.PodState) {
	for i := range p.observers {
		if requested := p.observers[i].Requested; requested != nil {
			requested(request, state)
		}
	}
}

// Covered implements verify.Listener.
func (p *pipeline) Covered(change model.CoverageChange, state *model.PodState) {
	p.Tally.Covered(change, state)
	if state == nil || change.Count < 0 {
		return
	}
	for i := range p.observers {
		if covered := p.observers[i].Covered; covered != nil && p.observers[i].follows(state) {
			covered(change.Rule, state, change.Outcome)
		}
	}
}

// Tripped implements verify.Listener.
func (p *pipeline) Tripped(finding *model.Finding, state *model.PodState) {
	p.Tally.Tripped(finding, state)
	for i := range p.observers {
		if tripped := p.observers[i].Tripped; tripped != nil {
			tripped(finding)
		}
	}
}

// Documented implements verify.Listener.
func (p *pipeline) Documented(finding model.Finding) {
	p.result.Findings = append(p.result.Findings, finding)
	for i := range p.observers {
		if found := p.observers[i].Found; found != nil {
			found(finding)
		}
	}
}

// Excused implements verify.Listener.
func (p *pipeline) Excused(e model.Excuse, state *model.PodState) {
	p.Tally.Excused(e, state)
	slog.Info("excused", "pod", e.Pod, "rule", e.Rule, "symptom", e.Symptom, "explanation", e.Explanation, "evidence", e.Evidence)
}
