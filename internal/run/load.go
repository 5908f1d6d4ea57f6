package run

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

// This file turns a session and a workload into what the engine runs.

// began is the observation that opens a load. Before a preflight it has the settings alone.
func (s *session) began(load *workload.Load, capSource model.CapSource) model.Observation {
	c, found := s.config, cmp.Or(s.preflight, cluster.NewPreflightResult(nil))
	judge := &model.JudgeConfig{
		Version: model.RecordingVersion, RunID: c.Plan.RunID, Simulated: c.Simulated, Redacted: true, Scenarios: map[string]model.Expect{},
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
		OutageLimit: s.config.OutageLimit, FailFast: s.config.FailFast, Abort: s.stops.Abort.Done(), Halted: s.preflight.Halted,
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
	return engine.Observer{WithControls: true, Reached: survey.Reached}
}

// Token returns a few random letters and digits, for names that must not clash.
func Token() string {
	const lowest, span = 36 * 36 * 36 * 36, 35 * 36 * 36 * 36 * 36
	return strconv.FormatInt(lowest+rand.Int64N(span), 36) //nolint:gosec // It is no secret.
}
