package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/report"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// ReproOptions are what a repro has beside the Config of its stored run.
type ReproOptions struct {
	Anomaly *repro.Anomaly
	Budget  time.Duration
	// AddsDefault sends pods to the default runtime too, if the cluster admits them, though the stored run sent none.
	AddsDefault bool
	// Overridden names the flags of the load that are not as in the stored run.
	Overridden []string
	FromResult StoredChoices
	// Command returns one that churns a scenario as the stored run did, or for no scenario its whole mix.
	Command func(scenario string) string
}

// reproducer is the Runner of a search.
type reproducer struct {
	series
	ReproOptions
	// storedClasses are the variants of the stored run's mix, and storedMix plans that mix.
	storedClasses []string
	storedMix     workload.Planner
}

// Repro reproduces a stored run's finding, and narrows down its conditions. An error means that it could not start.
func Repro(stops Stops, target Cluster, config *Config, options ReproOptions) (*result.Result, error) {
	r := &reproducer{ReproOptions: options, storedClasses: append([]string{""}, config.Plan.Versus...)}
	const load = "trials of %s, sent for at most %s (--budget), like %s"
	err := r.start(stops, target, config, seriesStart{
		kind:        model.Repro,
		load:        fmt.Sprintf(load, r.Anomaly.Rule.Name, model.Duration(r.Budget), r.Anomaly.Stored.RunID),
		addsDefault: r.AddsDefault,
		check:       func() error { return cmp.Or(r.checkStoredChoices(), r.checkAffectedScenarios()) },
	})
	if err != nil {
		return nil, err
	}
	return r.search(), nil
}

// checkAffectedScenarios keeps a mix that lacks the affected scenarios from ruling the finding out.
func (r *reproducer) checkAffectedScenarios() error {
	names := r.Anomaly.Scenarios()
	isAffected := func(s workload.PreparedScenario) bool { return slices.Contains(names, s.Name) }
	if len(names) == 0 || slices.ContainsFunc(r.preflight.Scenarios, isAffected) {
		return nil
	}
	if why := r.preflight.Skipped[names[0]]; why != "" {
		return fmt.Errorf("the finding was in the scenario %s, which cannot run here: %s.\n"+
			"Run repro on a cluster like the stored run's", names[0], why)
	}
	return fmt.Errorf("the finding was in %s, which the mix does not include.\n"+
		"Add it with --scenario, or leave --scenario out", phrase.Few(names, 3))
}

func (r *reproducer) scenariosOf(classes ...string) []workload.PreparedScenario {
	return slices.DeleteFunc(r.mix(), func(s workload.PreparedScenario) bool { return !slices.Contains(classes, s.Variant) })
}

func (r *reproducer) search() *result.Result {
	env := &r.preflight.Environment
	r.config.Load.Rounds = math.MaxInt32
	r.storedMix = r.planner(r.scenariosOf(r.storedClasses...))
	r.total.Summary.Settings.Duration = 0
	search := repro.Search{
		Anomaly:        r.Anomaly,
		Runner:         r,
		Budget:         r.Budget,
		Scenarios:      r.scenariosOf(""),
		Nodes:          room.Names(env.Nodes),
		NodesAreChosen: len(r.config.Plan.Pods.Nodes) > 0,
		Class:          env.ClassNames()[0],
		TriesDefault:   r.triesDefault(),
	}
	outcome := search.Conclude()
	s := &r.total.Summary
	s.Repro = &outcome.Repro
	s.Interrupted = r.stops.Interrupt.Err() != nil
	r.decide(outcome)
	if outcome.Reproduced {
		r.checkWrite(r.writeKit(outcome))
	}
	return r.finish(func() { r.decideAndSave(outcome) })
}

// decide gives the verdict on the one rule. Others that fired are shown, as allowed.
func (r *reproducer) decide(outcome *repro.Outcome) {
	s := &r.total.Summary
	s.Settings.Known = nil
	s.Settings.Allow = map[string]float64{}
	for rule := range s.Anomalies {
		if rule != outcome.Rule || !outcome.Reproduced {
			s.Settings.Allow[rule] = 1
		}
	}
	verdict.Decide(s)
	isInconclusive := outcome.InconclusiveReason != "" || r.writeError != "" || s.Interrupted
	s.Verdict = verdict.Of(outcome.Reproduced, isInconclusive)
	s.Unevenness = nil
	s.Reasons = report.ReproReasons(s, outcome.InconclusiveReason)
	class := s.Environment.ClassNames()[0]
	if stored := r.Anomaly.Stored.Environment.ClassNames()[0]; class != stored {
		s.Reasons = append(s.Reasons, "this verdict is about the RuntimeClass "+class+", and not the stored run's "+stored)
	}
	if len(r.Overridden) > 0 {
		flags := strings.Join(r.Overridden, " and ")
		s.Reasons = append(s.Reasons, "the load differed from the stored run's in "+flags+", and this verdict holds only for that load")
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Anomalies)), func(rule string) bool {
		return rule == outcome.Rule || s.Anomalies[rule].Violations == 0
	})
	if len(others) > 0 {
		s.Reasons = append(s.Reasons, "other rules were violated, which this verdict is not about: "+strings.Join(others, ", "))
	}
	s.Reasons = append(s.Reasons, s.RunErrors...)
	if r.writeError != "" {
		s.Reasons = append(s.Reasons, r.writeError)
	}
}

// decideAndSave writes everything once more if a write fails, since that changes the verdict.
func (r *reproducer) decideAndSave(outcome *repro.Outcome) {
	known := r.writeError
	r.decide(outcome)
	r.write(&r.total)
	if r.writeError != known {
		r.decideAndSave(outcome)
	}
}

func (r *reproducer) writeKit(outcome *repro.Outcome) error {
	options := r.kitOptions(outcome, r.Command(""))
	if example := outcome.Example; example != nil {
		options.Scenario = r.withForm(outcome.Shrunk, example.Plan.Scenario)
	} else if i := slices.IndexFunc(r.total.Findings, func(f model.Finding) bool { return f.Rule == outcome.Rule }); i >= 0 {
		outcome.Finding = &r.total.Findings[i]
	}
	if !outcome.NeedsMix {
		options.Command = r.Command(outcome.Scenario)
	}
	kit, err := repro.NewKit(options)
	if kit.WhyNoScript != "" {
		r.terminal.Note("there is no kubectl script for it, since " + kit.WhyNoScript +
			"; this sends the load that showed it: " + kit.Command)
	}
	if !report.KnowsKata(&r.total.Summary, r.Anomaly.Stored) && !r.config.Simulated {
		r.terminal.Note(result.IssueFile + " lacks Kata's version, which only the node has: add it before you file this. " +
			"--node-agent collects it, and the runtime's log")
	}
	issue := report.Issue(&r.total.Summary, r.Anomaly.Stored, &outcome.Repro, cmp.Or(outcome.Finding, &model.Finding{}), kit)
	return errors.Join(err, r.AddKit(".", kit, issue))
}

// withForm returns the scenario of that name for the class under test, in its shrunk form if there is one.
func (r *reproducer) withForm(form *scenario.Scenario, name string) *workload.PreparedScenario {
	scenarios := r.scenariosWith(form)
	i := slices.IndexFunc(scenarios, func(s workload.PreparedScenario) bool { return s.Name == name && s.Variant == "" })
	return &scenarios[i]
}

// Answered implements repro.Runner.
func (r *reproducer) Answered(q *result.Question) { r.terminal.Answer(q) }
