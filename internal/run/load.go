package run

import (
	"cmp"
	"context"
	"maps"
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
	"podchurn/internal/wear"
	"podchurn/internal/workload"
)

// This file turns a session and a workload into what the engine runs.

// firstObservation returns the observation that opens a load. Before a preflight it has the settings alone.
func (s *session) firstObservation(load *workload.Load, limitSource model.LimitSource) model.Observation {
	c := s.config
	preflight := cmp.Or(s.preflight, cluster.NewPreflightResult(nil))
	judge := &model.JudgeConfig{
		Version:        model.RecordingVersion,
		RunID:          c.Plan.RunID,
		Simulated:      c.Simulated,
		Redacted:       true,
		Scenarios:      map[string]model.Expect{},
		RuntimeClass:   cmp.Or(c.ExpectClass, preflight.Environment.RuntimeClass),
		KubeletVersion: preflight.KubeletVersion,
		Events:         preflight.WatchesEvents,
		Tried:          preflight.Tried,
		CanaryStart:    model.Duration(preflight.CanaryStart),
		Stages:         preflight.WatchesEvents,
		Versus:         preflight.Environment.ClassNames()[1:],
		StartTimeout:   model.Duration(c.Plan.StartTimeout),
		DeleteTimeout:  model.Duration(c.DeleteTimeout),
		DriftAfter:     model.Duration(driftAfter(c.DriftAfter, load.Shape)),
	}
	info := &model.RunInfo{
		Kind: c.Kind, Seed: c.Load.Seed, Shard: c.Plan.Shard, QPS: load.Pacer.Rate(),
		Sandbox: preflight.Sandbox, SkippedScenarios: preflight.Skipped, Notes: preflight.Notes, Environment: preflight.Environment,
		Settings: model.Settings{
			Command:        c.Command,
			Duration:       model.Duration(c.Load.Duration),
			Count:          c.Load.Count,
			Workers:        c.Load.Workers,
			MaxInFlight:    load.MaxInFlight,
			LimitSource:    limitSource,
			Image:          c.Plan.Pods.Image,
			StartTimeout:   judge.StartTimeout,
			DeleteTimeout:  judge.DeleteTimeout,
			Window:         model.Duration(c.Window),
			MinRate:        c.MinRate,
			Allow:          c.Allow,
			Known:          c.Known,
			RequireVM:      !c.AllowHostKernel,
			Chaos:          c.Plan.Chaos,
			ChaosStages:    c.Plan.ChaosStages,
			RestartEvery:   c.Plan.RestartEvery,
			Wear:           c.Plan.Wear,
			BackgroundLoad: c.Load.BackgroundLoad,
			Keep:           c.Load.Keep,
			Shape:          load.Shape,
			AutoRate:       c.Load.AutoRate,
		},
	}
	info.Environment.Podchurn = c.Version
	for _, key := range slices.Sorted(maps.Keys(c.Plan.Pods.Annotations)) {
		info.Settings.Annotations = append(info.Settings.Annotations, redact.AnnotationPair(key, c.Plan.Pods.Annotations[key]))
	}
	if c.Load.DeleteAfter != nil {
		info.Settings.DeleteAfter = c.Load.DeleteAfter.String()
	}
	for _, threshold := range c.Thresholds {
		info.Thresholds = append(info.Thresholds, threshold.String())
	}
	// The variants of --versus repeat the scenarios of the class under test.
	tested := slices.DeleteFunc(slices.Clone(load.Scenarios), func(s workload.PreparedScenario) bool { return s.Variant != "" })
	total := 0.0
	for _, prepared := range tested {
		total += prepared.Weight
	}
	for _, prepared := range tested {
		judge.Scenarios[prepared.Name] = prepared.Expect
		if prepared.IsTemplate() {
			judge.Templates = append(judge.Templates, prepared.Name)
		}
		if control := prepared.Control; control != nil {
			judge.Controlled = append(judge.Controlled, prepared.Name)
			judge.Scenarios[control.Name] = control.Expect
		}
		if prepared.Weight > 0 {
			info.Settings.Mix = append(info.Settings.Mix, model.Share{Scenario: prepared.Name, Share: prepared.Weight / total})
		}
	}
	return model.Observation{Kind: model.Began, At: time.Now(), Config: judge, Run: info}
}

// driftAfter is zero where latency is meant to change. Each quarter of a run that drift compares needs
// several waves, or it would compare a wave with an idle period.
func driftAfter(asked time.Duration, shape model.Shape) time.Duration {
	const minWaves = 32
	isSingleWave := shape.Burst > 0 && shape.BurstEvery == 0
	if asked == 0 || shape.RampTo > 0 || isSingleWave {
		return 0
	}
	return max(asked, minWaves*time.Duration(shape.BurstEvery))
}

// engineLoad adds to a workload what all loads of the session share.
func (s *session) engineLoad(load workload.Load, limitSource model.LimitSource) engine.Load {
	load.NameInfix = Token()
	load.Workers = s.config.Load.Workers
	// The canary's start is bounded, since it may have included the image pull.
	load.StartGuess = min(cmp.Or(s.preflight.CanaryStart, 2*time.Second), 10*time.Second)
	load.ReadyTimeout = s.config.Plan.StartTimeout
	target := s.preflight.Session
	began := s.firstObservation(&load, limitSource)
	return engine.Load{
		Load: load, API: target, Watches: target.Sources(), Judge: *began.Config, Info: *began.Run, Redactor: s.redactor,
		During:      []engine.Source{func(ctx context.Context, _ func(model.Observation)) { target.KeepAlive(ctx) }},
		OutageLimit: s.config.OutageLimit, FailFast: s.config.FailFast, Abort: s.stops.Abort.Done(), Halted: s.preflight.Halted,
		Nodes: room.Names(s.preflight.Environment.Nodes), IgnorePressure: s.config.IgnorePressure,
	}
}

// attachAgents takes each node agent's baseline now, and has the agents follow the load until after its drain.
func (s *session) attachAgents(load *engine.Load, agents agent.Fleet, awaitResidue bool) engine.Observer {
	if len(agents) == 0 {
		return engine.Observer{}
	}
	poller := agents.NewPoller(s.stops.Interrupt, awaitResidue)
	load.Judge.Agents = agents.Nodes()
	load.Inject = agents.Inject
	load.During = append(load.During, poller.During)
	// Growth needs a steady load, which neither a check nor the search for a rate is.
	if s.config.Kind == model.Churn && load.InFlight == nil {
		load.Judge.Usage = true
		load.During = append(load.During, poller.SampleUsage)
	}
	load.After = append(load.After, func(ctx context.Context, emit func(model.Observation)) {
		alive, stop := context.WithCancel(ctx)
		defer stop()
		go s.preflight.Session.KeepAlive(alive)
		poller.Finish(ctx, emit)
	})
	return engine.Observer{WithControls: true, Observed: poller.Observed, Reached: poller.Reached, Requested: poller.Requested}
}

// attachWear has --wear work on the load's background pods.
func (s *session) attachWear(load *engine.Load) engine.Observer {
	if len(s.config.Plan.Wear) == 0 || load.Shape.Background == 0 {
		load.Info.Settings.Wear = nil
		return engine.Observer{}
	}
	wearer := wear.New(s.preflight.Session, s.config.Plan.Wear)
	load.During = append(load.During, wearer.During)
	return engine.Observer{Observed: wearer.Observed, Reached: wearer.Reached}
}

// attachRestarts has the agents restart their nodes' daemons during the load.
func (s *session) attachRestarts(load *engine.Load, agents agent.Fleet, plan agent.RestartPlan) engine.Observer {
	if len(s.config.Plan.RestartEvery) == 0 || len(agents) == 0 {
		return engine.Observer{}
	}
	plan.Every = s.config.Plan.RestartEvery
	plan.Timeout = s.config.OutageLimit
	plan.Halt = s.preflight.Halt
	plan.Abort = s.stops.Abort
	plan.UsualStart = load.StartGuess
	restarter := agents.NewRestarter(plan)
	load.During = append(load.During, restarter.During)
	return engine.Observer{Observed: restarter.Observed, Reached: restarter.Reached}
}

// Token returns a few random letters and digits, for names that must not clash.
func Token() string {
	const lowest, span = 36 * 36 * 36 * 36, 35 * 36 * 36 * 36 * 36
	return strconv.FormatInt(lowest+rand.Int64N(span), 36) //nolint:gosec // It is no secret.
}
