package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

const (
	// abortTimeout is all the time that the deletes get after a second signal.
	abortTimeout = 2 * time.Second
)

// session is a run's stay on a cluster, from preflight to sweep. It can carry several loads.
type session struct {
	config    *Config
	stops     Stops
	preflight *cluster.PreflightResult
	// redactor knows the secrets of the files, and after the preflight those that the namespace had.
	redactor *redact.Redactor
	// agents is empty without --node-agent.
	agents agent.Fleet
	// notesShown counts the preflight's notes that the terminal has had.
	notesShown int
}

// prepare does the preflight up to the canary.
func (s *session) prepare(target Cluster) error {
	plan := s.config.Plan
	// A pod can take a time-out to start, one to meet its expectations, and two to go.
	plan.LongestWait = 2*(plan.StartTimeout+s.config.DeleteTimeout) + cmp.Or(s.config.Load.DeleteAfter, &scenario.Range{}).Max
	s.redactor = redact.New(plan.Mix, slices.Concat(plan.Objects, s.config.Unmade))
	plan.Progress = func(text string) { s.config.Terminal.Status(s.redactor.Text(text)) }
	preflight, err := target.Preflight(s.stops.Interrupt, plan)
	if err != nil {
		// What was passed over may be what is missing.
		for _, note := range s.config.Notes {
			s.config.Terminal.Note(note)
		}
		return s.redactor.Error(err)
	}
	s.preflight, s.redactor = preflight, redact.New(plan.Mix, slices.Concat(plan.Objects, s.config.Unmade, preflight.Found))
	preflight.Notes = slices.Concat(s.config.Notes, preflight.Notes, s.paidVMs())
	preflight.Environment.Podchurn = s.config.Version
	s.config.Simulated = s.config.Simulated || preflight.Sandbox == model.NoSandbox
	return cmp.Or(s.checkScenarios(), s.checkBackgroundFits())
}

// mix leaves out the background pods, which have no weight.
func (s *session) mix() []workload.PreparedScenario {
	return slices.DeleteFunc(slices.Clone(s.preflight.Scenarios), func(prepared workload.PreparedScenario) bool { return prepared.Weight == 0 })
}

// paidVMs says what each remote class will cost.
func (s *session) paidVMs() (notes []string) {
	classes, load := s.preflight.Environment.Classes(), &s.config.Load
	pods := cmp.Or(load.Rounds*len(s.preflight.Scenarios), load.plannedPods())
	for i, class := range classes {
		if !class.IsRemote() {
			continue
		}
		vms := "a paid cloud VM for each pod of each step"
		if pods < math.MaxInt {
			vms = fmt.Sprintf("about %d paid cloud VMs", (pods+len(classes)-1)/len(classes))
		}
		if i == 0 && load.Shape.Background > 0 {
			vms += fmt.Sprintf(", and %d more that stay throughout", load.Shape.Background)
		}
		notes = append(notes, fmt.Sprintf("the RuntimeClass %s is remote: this run will start %s, and a few for its trial pods", class.Name, vms))
	}
	return notes
}

func (s *session) checkScenarios() error {
	if why := s.preflight.Skipped[model.BackgroundScenario]; why != "" && s.config.Load.Shape.Background > 0 {
		return fmt.Errorf("the background pods cannot run here: %s.\nLeave --background out", why)
	} else if len(s.mix()) > 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(s.preflight.Skipped)))
	return fmt.Errorf("no chosen scenario can run here (%s: %s).\nPass another --scenario", first, s.preflight.Skipped[first])
}

// begin says where the pods will go, and then sends the canary and starts the agents.
func (s *session) begin(load string, maxInFlight int) error {
	c, env := s.config, &s.preflight.Environment
	cleanup := c.CleanupCommand
	// The cluster in memory leaves nothing behind. One with kwok's nodes can.
	if c.Simulated && s.preflight.Sandbox != model.NoSandbox {
		cleanup = ""
	}
	c.Terminal.Banner(c.Plan.RunID, c.Simulated, env, load, maxInFlight, cleanup)
	s.showNotes()
	if !c.NoCanary {
		if err := s.preflight.Session.Canary(s.stops.Interrupt); err != nil {
			return s.redactor.Error(err)
		}
		// Only the notes on trial pods can quote a container.
		s.preflight.Notes = append(s.preflight.Notes[:s.notesShown], s.redactor.Texts(s.preflight.Notes[s.notesShown:])...)
		s.showNotes()
	}
	err := s.checkScenarios()
	if err == nil && c.Plan.AgentIdle > 0 {
		s.agents, err = s.preflight.Session.StartAgents(s.stops.Interrupt)
		s.showNotes()
	}
	return err
}

func (s *session) showNotes() {
	for _, note := range s.preflight.Notes[s.notesShown:] {
		s.config.Terminal.Note(note)
	}
	s.notesShown = len(s.preflight.Notes)
}

// began is the observation that opens a load. Before a preflight it has the settings alone.
func (s *session) began(load *workload.Load, capSource model.CapSource) model.Observation {
	c, found := s.config, cmp.Or(s.preflight, cluster.NewPreflightResult(nil))
	judge := &model.JudgeConfig{
		Version: model.RecordingVersion, RunID: c.Plan.RunID, Simulated: c.Simulated, Scenarios: map[string]model.Expect{},
		RuntimeClass: cmp.Or(c.ExpectClass, found.Environment.RuntimeClass), KubeletVersion: found.KubeletVersion, Events: found.WatchesEvents, Tried: found.Tried,
		CanaryStart: model.Duration(found.CanaryStart), Stages: found.WatchesEvents, Versus: found.Environment.ClassNames()[1:],
		StartTimeout: model.Duration(c.Plan.StartTimeout), DeleteTimeout: model.Duration(c.DeleteTimeout), DriftAfter: model.Duration(driftAfter(c.DriftAfter, load.Shape)),
	}
	info := &model.RunInfo{
		Kind: c.Kind, Seed: c.Load.Seed, Shard: c.Plan.Shard, QPS: load.Pacer.Rate(),
		Sandbox: found.Sandbox, SkippedScenarios: found.Skipped, Notes: found.Notes, Environment: found.Environment,
		Settings: model.Settings{
			Command: c.Command, Duration: model.Duration(c.Load.Duration), Count: c.Load.Count, Workers: c.Load.Workers,
			MaxInFlight: load.MaxInFlight, CapSource: capSource, Image: c.Plan.Pods.Image, StartTimeout: judge.StartTimeout, DeleteTimeout: judge.DeleteTimeout,
			Window: model.Duration(c.Window), MinRate: c.MinRate, Allow: c.Allow, Chaos: c.Plan.Chaos, Keep: c.Load.Keep, Shape: load.Shape,
		},
	}
	if info.Environment.Podchurn = c.Version; c.Load.DeleteAfter != nil {
		info.Settings.DeleteAfter = c.Load.DeleteAfter.String()
	}
	for _, threshold := range c.Thresholds {
		info.Thresholds = append(info.Thresholds, threshold.String())
	}
	total, tested := 0.0, slices.DeleteFunc(slices.Clone(load.Scenarios), func(s workload.PreparedScenario) bool { return s.Variant != "" })
	for _, prepared := range tested {
		total += prepared.Weight
	}
	for _, prepared := range tested {
		if judge.Scenarios[prepared.Name] = prepared.Expect; prepared.Weight > 0 {
			info.Settings.Mix = append(info.Settings.Mix, model.Share{Scenario: prepared.Name, Share: prepared.Weight / total})
		}
	}
	return model.Observation{Kind: model.Began, At: time.Now(), Config: judge, Run: info}
}

// driftAfter is zero where latency is meant to change. Each quarter of a run that drift compares needs
// several waves, or it would compare a wave with a lull.
func driftAfter(asked time.Duration, shape model.Shape) time.Duration {
	const minWaves = 32
	if asked == 0 || shape.RampTo > 0 || shape.Burst > 0 && shape.BurstEvery == 0 {
		return 0
	}
	return max(asked, minWaves*time.Duration(shape.BurstEvery))
}

// engineLoad adds to a workload what all loads of the session share.
func (s *session) engineLoad(load workload.Load, capSource model.CapSource) engine.Load {
	// The canary may have had to pull the image.
	load.NameInfix, load.Workers, load.StartGuess = Token(), s.config.Load.Workers, min(cmp.Or(s.preflight.CanaryStart, 2*time.Second), 10*time.Second)
	load.ReadyTimeout = s.config.Plan.StartTimeout
	target, began := s.preflight.Session, s.began(&load, capSource)
	return engine.Load{
		Load: load, API: target, Watches: target.Sources(), Judge: *began.Config, Info: *began.Run, Redactor: s.redactor,
		During:      []engine.Source{func(ctx context.Context, _ func(model.Observation)) { target.KeepAlive(ctx) }},
		OutageLimit: s.config.OutageLimit, FailFast: s.config.FailFast, Abort: s.stops.Abort.Done(),
		Nodes: room.Names(s.preflight.Environment.Nodes), IgnorePressure: s.config.IgnorePressure,
	}
}

// survey has these agents follow a load, from a census that it takes now to those after the drain.
func (s *session) survey(load *engine.Load, agents agent.Fleet, awaitResidue bool) engine.Observer {
	if len(agents) == 0 {
		return engine.Observer{}
	}
	survey := agents.Survey(s.stops.Interrupt, awaitResidue)
	load.Judge.Agents, load.Inject, load.During = agents.Nodes(), agents.Inject, append(load.During, survey.During)
	load.After = append(load.After, func(ctx context.Context, emit func(model.Observation)) {
		alive, stop := context.WithCancel(ctx)
		defer stop()
		go s.preflight.Session.KeepAlive(alive)
		survey.Finish(ctx, emit)
	})
	return engine.Observer{Reached: survey.Reached}
}

// Token returns a few random letters and digits, for names that must not clash.
func Token() string {
	const lowest, span = 36 * 36 * 36 * 36, 35 * 36 * 36 * 36 * 36
	return strconv.FormatInt(lowest+rand.Int64N(span), 36) //nolint:gosec // It is no secret.
}

// sweep removes whatever is left. It returns what stays as a mishap, or "".
func (s *session) sweep() (model.Swept, string) {
	if s.preflight == nil {
		return model.Swept{}, ""
	}
	swept, err := model.Swept{}, s.stops.Abort.Err()
	if err == nil {
		swept, err = s.preflight.Session.Sweep(s.stops.Abort, s.config.DeleteTimeout)
	}
	if s.stops.Abort.Err() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
		defer cancel()
		swept, err = s.preflight.Session.Sweep(ctx, 0)
	}
	if swept.Note != "" {
		s.config.Terminal.Note(swept.Note)
	}
	switch {
	case err != nil:
		return swept, fmt.Sprintf("the clean-up did not finish (%v); finish it with: %s", err, s.config.CleanupCommand)
	case len(swept.Left) > 0:
		return swept, fmt.Sprintf("still on the cluster: %s; remove them with: %s (add --force if they are stuck)", model.Few(swept.Left, 3), s.config.CleanupCommand)
	}
	return swept, ""
}

// giveUp ends a session that could not begin its load.
func (s *session) giveUp(cause error) error {
	if _, mishap := s.sweep(); mishap != "" {
		s.config.Terminal.Note(mishap)
	}
	return cause
}

// DryRun returns the objects that a run would make, and its pods as the cluster would store them, with no secret. It creates nothing.
func DryRun(stops Stops, target Cluster, config *Config) ([]scenario.Object, error) {
	config.Plan.DryRun = true
	s := &session{config: config, stops: stops}
	if err := s.prepare(target); err != nil {
		return nil, err
	}
	maxInFlight, _ := s.maxInFlight(capShare, s.preflight.Environment.Nodes)
	config.Terminal.Banner(config.Plan.RunID, config.Simulated, &s.preflight.Environment, "a dry run: nothing is created", maxInFlight, "")
	s.showNotes()
	for _, name := range slices.Sorted(maps.Keys(s.preflight.Skipped)) {
		config.Terminal.Note(name + " would be skipped: " + s.preflight.Skipped[name])
	}
	objects := slices.Clone(s.preflight.Made)
	for _, prepared := range s.preflight.Scenarios {
		objects = append(objects, s.preflight.Admitted[prepared.Key()])
	}
	if s.preflight.Agent != nil {
		objects = append(objects, s.preflight.Agent)
	}
	for i := range objects {
		objects[i] = s.redactor.Object(objects[i])
	}
	return objects, nil
}
