package run

import (
	"cmp"
	"errors"
	"slices"

	"podchurn/internal/cluster"
	"podchurn/internal/engine"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// series is a session of many loads, whose pods all go into one result.
type series struct {
	churn
	// total sums the loads that have ended. stuck has the pods that they left in Terminating.
	total result.Result
	stuck map[string]bool

	recordings loadRecorder
	// throttle outlives a load, which may be shorter than its interval.
	throttle progressThrottle
}

// seriesStart is how a series begins.
type seriesStart struct {
	kind model.RunKind
	// load describes it, for the banner.
	load string
	// addsDefault sends pods to the default runtime too, if the cluster admits them.
	addsDefault bool
	// check, where set, runs before the canary and after it, whose VM may lower the default --max-in-flight.
	check func() error
}

// start claims the result folder, and does the preflight. An error means that the series could not begin.
func (s *series) start(stops Stops, target Cluster, config *Config, how seriesStart) error {
	s.terminal = config.Terminal
	s.stuck = map[string]bool{}
	s.recordings.path = config.Record
	kitFiles := []string{result.IssueFile, result.PodFile, result.ScriptFile, result.ScenarioFile, result.GeneratedFile}
	err := cmp.Or(result.CheckFree(config.Dir, kitFiles...), s.recordings.check())
	if err == nil {
		unrecorded := *config
		unrecorded.Record = ""
		err = s.open(&unrecorded)
	}
	if err == nil {
		err = s.startSession(stops, target, config, how)
	}
	if err != nil {
		if s.Store != nil {
			s.Discard()
		}
		return err
	}
	s.beginTotal(how.kind)
	return nil
}

// startSession goes on without the default runtime where that alone is refused.
func (s *series) startSession(stops Stops, target Cluster, config *Config, how seriesStart) error {
	own := *config
	if how.addsDefault {
		own.Plan.Versus = append(slices.Clip(own.Plan.Versus), model.NoRuntimeClass)
	}
	s.session = &session{config: &own, stops: stops}
	err := s.prepare(target)
	mayBeDefault := s.preflight == nil
	if err == nil && how.check != nil {
		err = how.check()
	}
	if err == nil {
		maxInFlight, _ := s.inFlightLimit(s.preflight.Environment.Nodes)
		err = s.begin(how.load, maxInFlight, capacityShare)
		mayBeDefault = cluster.IsVersusError(err, model.NoRuntimeClass)
	}
	if err == nil && how.check != nil {
		err = how.check()
	}
	if err == nil {
		return nil
	}
	err = s.cleanUpAfter(err)
	if !how.addsDefault || !mayBeDefault || stops.Interrupt.Err() != nil {
		return err
	}
	how.addsDefault = false
	if s.preflight == nil {
		config.Notes = nil // They have been shown.
	}
	if retryErr := s.startSession(stops, target, config, how); retryErr != nil {
		return retryErr
	}
	s.preflight.Notes = append(s.preflight.Notes, "the default runtime is not tried: "+hint.Strip(err))
	s.showNotes()
	return nil
}

func (s *series) triesDefault() bool {
	return slices.Contains(s.preflight.Variants(), model.NoRuntimeClass)
}

func (s *series) beginTotal(kind model.RunKind) {
	began := s.firstObservation(&workload.Load{Pacer: s.pacer(), Scenarios: s.preflight.Scenarios, Shape: s.config.Load.Shape}, "")
	s.total.Summary = result.Summary{
		SchemaVersion:    result.SchemaVersion,
		Kind:             kind,
		Simulated:        s.config.Simulated,
		Sandbox:          s.preflight.Sandbox,
		RunID:            s.config.Plan.RunID,
		Seed:             s.config.Load.Seed,
		StartedAt:        began.At.UTC(),
		EndedAt:          began.At.UTC(),
		Notes:            s.preflight.Notes,
		SkippedScenarios: s.preflight.Skipped,
		Settings:         began.Run.Settings,
		Environment:      s.preflight.Environment,
		Counts:           stats.NewCounts(),
	}
	s.addEarlierLoads = s.withLoad
}

// dropIdleClasses keeps a class that gets no pod from making a load inconclusive.
func dropIdleClasses(load *engine.Load, isIdle func(class string) bool) {
	load.Judge.Versus = slices.DeleteFunc(load.Judge.Versus, isIdle)
	load.Info.Environment.Versus = slices.DeleteFunc(slices.Clone(load.Info.Environment.Versus), func(class model.Class) bool {
		return isIdle(class.Name)
	})
}

// progressLine shows how a load goes. It is called on the loop, and returns what runs on the screen's goroutine.
type progressLine func() func()

// send runs one load, and adds it to the total. It returns nil if the load could not begin.
func (s *series) send(load engine.Load, progress progressLine, observers ...engine.Observer) *result.Summary {
	load.StuckPods = s.stuck
	var stuck []string
	leftovers := engine.Observer{WithControls: true, Reached: func(milestone model.Milestone, state *model.PodState) {
		if milestone == model.Recorded && !state.Removed {
			stuck = append(stuck, state.Name)
		}
	}}
	disk, screen, drain := s.openQueues()
	recorder, finishRecording := s.recordings.next(disk)
	observers = append(observers, leftovers, s.observer(disk, s.config.Simulated), recorder, s.loadView(screen, progress))
	ended, err := engine.Run(s.stops.Interrupt, load, observers...)
	drain()
	s.checkWrite(finishRecording())
	if err != nil {
		if s.stops.Interrupt.Err() == nil {
			s.total.Summary.RunErrors = append(s.total.Summary.RunErrors, err.Error())
		}
		return nil
	}
	for _, name := range stuck {
		s.stuck[name] = true
	}
	s.total = *s.addEarlierLoads(ended)
	return &ended.Summary
}

func (s *series) loadView(screen queue, progress progressLine) engine.Observer {
	alerts := &alerts{terminal: s.terminal, screen: screen}
	return engine.Observer{
		Observed: alerts.observed,
		Ticked: func(engine.Status) bool {
			if s.throttle.isDue(s.terminal) {
				screen.offer(progress())
			}
			return false
		},
	}
}

// withLoad returns the result of the loads that have ended and one more. It changes neither.
func (s *series) withLoad(load *result.Result) *result.Result {
	total := s.total
	sum, more := &total.Summary, &load.Summary
	sum.Counts = stats.NewCounts()
	_ = errors.Join(sum.Add(&s.total.Summary.Counts), sum.Add(&more.Counts)) // Histograms that this process encoded decode.
	sum.EndedAt = more.EndedAt
	sum.Interrupted = more.Interrupted
	sum.Settings.MaxInFlight = max(sum.Settings.MaxInFlight, more.Settings.MaxInFlight)
	sum.Rate = stats.Throughput{LoadSeconds: sum.EndedAt.Sub(sum.StartedAt).Seconds()}
	sum.NodeAgents = model.MergeAgentReports(sum.NodeAgents, more.NodeAgents)
	sum.NodeChecks = more.NodeChecks
	sum.Drift = more.Drift
	sum.Growth = more.Growth
	for _, note := range more.Notes {
		if !slices.Contains(sum.Notes, note) {
			sum.Notes = append(slices.Clip(sum.Notes), note)
		}
	}
	total.Findings = slices.Concat(total.Findings, load.Findings)
	verdict.Decide(sum)
	return &total
}

// finish saves the result before the clean-up, which may be killed, and after it.
func (s *series) finish(decideAndSave func()) *result.Result {
	sum := &s.total.Summary
	decideAndSave()
	s.terminal.Status("cleaning up")
	swept, cleanupErr := s.cleanUp()
	sum.Notes = swept.AddNote(sum.Notes)
	if cleanupErr != nil {
		sum.AddCleanupError(cleanupErr.Error())
	}
	if swept.Listed {
		sum.Pods.Leftover = len(swept.Left) - swept.HelperPods
		sum.Pods.Removed = sum.Pods.Created - sum.Pods.Leftover
	}
	sum.Finished = !sum.Interrupted
	decideAndSave()
	return &s.total
}

func (s *series) kitOptions(outcome *repro.Outcome, command string) repro.KitOptions {
	return repro.KitOptions{
		Outcome:       outcome,
		Objects:       slices.Concat(s.preflight.Made, s.config.Plan.Objects),
		Redactor:      s.redactor,
		Namespace:     s.config.Plan.Namespace,
		StartTimeout:  model.Duration(s.config.Plan.StartTimeout),
		DeleteTimeout: model.Duration(s.config.DeleteTimeout),
		Command:       command,
	}
}
