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

	"podchurn/internal/cluster"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/report"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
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

// reproducer is a session of many loads, whose pods all go into one result. It is the Runner of a search.
type reproducer struct {
	churn
	ReproOptions
	// storedClasses are the variants of the stored run's mix, and storedMix plans that mix.
	storedClasses []string
	storedMix     workload.Planner
	// total sums the trials that have ended. stuck has the pods that they left in Terminating.
	total result.Result
	stuck map[string]bool

	recordings loadRecorder
}

// Repro reproduces a stored run's finding, and narrows down its conditions. An error means that it could not start.
func Repro(stops Stops, target Cluster, config *Config, options ReproOptions) (*result.Result, error) {
	r := &reproducer{ReproOptions: options, storedClasses: append([]string{""}, config.Plan.Versus...), stuck: map[string]bool{}}
	r.terminal = config.Terminal
	r.recordings.path = config.Record
	err := cmp.Or(result.CheckFree(config.Dir, result.IssueFile, result.PodFile, result.ScriptFile), r.recordings.check())
	if err == nil {
		unrecorded := *config
		unrecorded.Record = ""
		err = r.open(&unrecorded)
	}
	if err == nil {
		err = r.start(stops, target, config)
	}
	if err != nil {
		if r.Store != nil {
			r.Discard()
		}
		return nil, err
	}
	return r.search(), nil
}

// start goes on without the default runtime where that alone is refused.
func (r *reproducer) start(stops Stops, target Cluster, config *Config) error {
	own := *config
	if r.AddsDefault {
		own.Plan.Versus = append(slices.Clip(own.Plan.Versus), model.NoRuntimeClass)
	}
	r.session = &session{config: &own, stops: stops}
	err := r.prepare(target)
	mayBeDefault := r.preflight == nil
	if err == nil {
		err = cmp.Or(r.checkStoredChoices(), r.checkAffectedScenarios())
	}
	if err == nil {
		maxInFlight, _ := r.inFlightLimit(r.preflight.Environment.Nodes)
		err = r.begin(fmt.Sprintf("trials of %s, sent for at most %s (--budget), like %s",
			r.Anomaly.Rule.Name, model.Duration(r.Budget), r.Anomaly.Stored.RunID), maxInFlight, capacityShare)
		mayBeDefault = cluster.IsVersusError(err, model.NoRuntimeClass)
	}
	if err == nil {
		// The canary's VM may have lowered the default --max-in-flight.
		err = r.checkStoredChoices()
	}
	if err == nil {
		return nil
	}
	err = r.cleanUpAfter(err)
	if !r.AddsDefault || !mayBeDefault || stops.Interrupt.Err() != nil {
		return err
	}
	r.AddsDefault = false
	if r.preflight == nil {
		config.Notes = nil // They have been shown.
	}
	if retryErr := r.start(stops, target, config); retryErr != nil {
		return retryErr
	}
	r.preflight.Notes = append(r.preflight.Notes, "the default runtime is not tried: "+hint.Strip(err))
	r.showNotes()
	return nil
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
	began := r.firstObservation(&workload.Load{Pacer: r.pacer(), Scenarios: r.preflight.Scenarios, Shape: r.config.Load.Shape}, "")
	r.total.Summary = result.Summary{
		SchemaVersion:    result.SchemaVersion,
		Kind:             model.Repro,
		Simulated:        r.config.Simulated,
		Sandbox:          r.preflight.Sandbox,
		RunID:            r.config.Plan.RunID,
		Seed:             r.config.Load.Seed,
		StartedAt:        began.At.UTC(),
		Notes:            r.preflight.Notes,
		SkippedScenarios: r.preflight.Skipped,
		Settings:         began.Run.Settings,
		Environment:      *env,
		Counts:           stats.NewCounts(),
	}
	r.total.Summary.Settings.Duration, r.addEarlierLoads = 0, r.withTrial

	search := repro.Search{
		Anomaly:        r.Anomaly,
		Runner:         r,
		Budget:         r.Budget,
		Scenarios:      r.scenariosOf(""),
		Nodes:          room.Names(env.Nodes),
		NodesAreChosen: len(r.config.Plan.Pods.Nodes) > 0,
		Class:          env.ClassNames()[0],
		TriesDefault:   slices.Contains(r.preflight.Variants(), model.NoRuntimeClass),
	}
	outcome := search.Conclude()
	s := &r.total.Summary
	s.Repro = &outcome.Repro
	s.Interrupted = r.stops.Interrupt.Err() != nil
	r.decide(outcome)
	if outcome.Reproduced {
		r.checkWrite(r.writeKit(outcome))
	}
	r.decideAndSave(outcome)
	r.terminal.Status("cleaning up")
	swept, cleanupErr := r.cleanUp()
	s.Notes = swept.AddNote(s.Notes)
	if cleanupErr != nil {
		s.AddCleanupError(cleanupErr.Error())
	}
	if swept.Listed {
		s.Pods.Leftover = len(swept.Left) - swept.HelperPods
		s.Pods.Removed = s.Pods.Created - s.Pods.Leftover
	}
	s.Finished = !s.Interrupted
	r.decideAndSave(outcome)
	return &r.total
}

// withTrial returns the result of the trials that have ended and one more. It changes neither.
func (r *reproducer) withTrial(trial *result.Result) *result.Result {
	sum := r.total
	s, more := &sum.Summary, &trial.Summary
	s.Counts = stats.NewCounts()
	_ = errors.Join(s.Add(&r.total.Summary.Counts), s.Add(&more.Counts)) // Histograms that this process encoded decode.
	s.EndedAt = more.EndedAt
	s.Interrupted = more.Interrupted
	s.Settings.MaxInFlight = max(s.Settings.MaxInFlight, more.Settings.MaxInFlight)
	s.Rate = stats.Throughput{LoadSeconds: s.EndedAt.Sub(s.StartedAt).Seconds()}
	s.NodeAgents = model.MergeAgentReports(s.NodeAgents, more.NodeAgents)
	s.NodeChecks = more.NodeChecks
	s.Drift = more.Drift
	s.Growth = more.Growth
	for _, note := range more.Notes {
		if !slices.Contains(s.Notes, note) {
			s.Notes = append(slices.Clip(s.Notes), note)
		}
	}
	sum.Findings = slices.Concat(sum.Findings, trial.Findings)
	verdict.Decide(s)
	return &sum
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
	setting := repro.KitOptions{
		Outcome:       outcome,
		Objects:       slices.Concat(r.preflight.Made, r.config.Plan.Objects),
		Redactor:      r.redactor,
		Namespace:     r.config.Plan.Namespace,
		StartTimeout:  model.Duration(r.config.Plan.StartTimeout),
		DeleteTimeout: model.Duration(r.config.DeleteTimeout),
		Command:       r.Command(""),
	}
	if example := outcome.Example; example != nil {
		scenarios := r.preflight.Scenarios
		i := slices.IndexFunc(scenarios, func(s workload.PreparedScenario) bool { return s.Name == example.Plan.Scenario && s.Variant == "" })
		setting.Scenario = &scenarios[i]
	} else if i := slices.IndexFunc(r.total.Findings, func(f model.Finding) bool { return f.Rule == outcome.Rule }); i >= 0 {
		outcome.Finding = &r.total.Findings[i]
	}
	if !outcome.NeedsMix {
		setting.Command = r.Command(outcome.Scenario)
	}
	kit, err := repro.NewKit(setting)
	if kit.Manifest != "" {
		err = errors.Join(err, r.Replace(result.PodFile, []byte(kit.Manifest)))
	}
	issue := report.Issue(&r.total.Summary, r.Anomaly.Stored, cmp.Or(outcome.Finding, &model.Finding{}), kit)
	if kit.WhyNoScript != "" {
		r.terminal.Note("there is no kubectl script for it, since " + kit.WhyNoScript +
			"; this sends the load that showed it: " + kit.Command)
	}
	if !report.KnowsKata(&r.total.Summary, r.Anomaly.Stored) && !r.config.Simulated {
		r.terminal.Note(result.IssueFile + " lacks Kata's version, which only the node has: add it before you file this. " +
			"--node-agent collects it, and the runtime's log")
	}
	return errors.Join(err, r.AddScript(result.ScriptFile, []byte(kit.Script)), r.Replace(result.IssueFile, []byte(issue)))
}

// Answered implements repro.Runner.
func (r *reproducer) Answered(q *result.Question) { r.terminal.Answer(q) }
