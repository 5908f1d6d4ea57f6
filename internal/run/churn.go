package run

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"podchurn/internal/agent"
	"podchurn/internal/engine"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// checkInFlightPerNode keeps "check" from being a load test, since its scenarios depend on the timing of probes.
const checkInFlightPerNode = 16

// backgroundBatchPerNode keeps the start of the background pods from being a burst itself.
const backgroundBatchPerNode = 6

// churn is a session of one load.
type churn struct {
	*session
	outputs
}

// Churn runs a churn or a check to its end, and cleans up. An error means that it could not start.
func Churn(stops Stops, target Cluster, config *Config) (*result.Result, error) {
	c := &churn{session: &session{config: config, stops: stops}, outputs: outputs{writer: writer{terminal: config.Terminal}}}
	err := c.open(config)
	if c.metrics != nil {
		defer c.metrics.Close()
	}
	if err == nil {
		var r *result.Result
		r, err = c.run(target)
		if err == nil {
			return r, nil
		}
	}
	if c.Store != nil && stops.Interrupt.Err() != nil {
		c.discardRecording(config)
		return c.finishBeforeLoad(), nil
	}
	c.discard(config)
	return nil, c.cleanUpAfter(err)
}

// finishBeforeLoad ends a run that was interrupted before its load.
func (c *churn) finishBeforeLoad() *result.Result {
	first := c.firstObservation(&workload.Load{Pacer: c.pacer(), Shape: c.config.Load.Shape}, "")
	r, _ := engine.Replay(first, func(observe func(model.Observation)) error {
		observe(model.Observation{Kind: model.Interrupted, At: time.Now()})
		return nil
	})
	return c.finishEarly(r)
}

// finishEarly saves a result before the clean-up, which may be killed, and after it.
func (c *churn) finishEarly(r *result.Result) *result.Result {
	c.closeRecording()
	c.save(r)
	swept, cleanupErr := c.cleanUp()
	r.Summary.Notes = swept.AddNote(r.Summary.Notes)
	if cleanupErr != nil {
		r.Summary.AddCleanupError(cleanupErr.Error())
		verdict.Decide(&r.Summary)
	}
	c.save(r)
	return r
}

func (c *churn) pacer() workload.Pacer {
	if c.config.Kind.IsClosedLoop() {
		return workload.Closed(c.config.Load.QPS)
	}
	return c.config.Load.pacer(c.random(arrivalStream))
}

// Each random choice has a stream of its own, so that a seed gives the same pods whatever the faults and the arrivals.
const (
	mixStream = iota
	faultStream
	arrivalStream
	restartStream
)

func (c *churn) random(stream int) *rand.Rand {
	sequence := stream * result.MaxShards
	if shard := c.config.Plan.Shard; shard != nil {
		sequence += shard.Index
	}
	return rand.New(rand.NewPCG(uint64(c.config.Load.Seed), uint64(sequence))) //nolint:gosec // Runs must repeat by seed.
}

func (c *churn) planner(scenarios []workload.PreparedScenario) workload.Planner {
	flags := &c.config.Load
	if c.config.Kind == model.Check {
		// The slowest scenarios start first, which shortens the check.
		slices.SortStableFunc(scenarios, func(a, b workload.PreparedScenario) int { return cmp.Compare(b.Expect.Within, a.Expect.Within) })
		return workload.Repeat(workload.Check(scenarios), flags.Rounds)
	}
	return workload.WithFaults(c.faultlessMix(scenarios), scenarios, c.config.Plan.Chaos, c.config.Plan.ChaosStages, c.random(faultStream))
}

func (c *churn) faultlessMix(scenarios []workload.PreparedScenario) workload.Planner {
	flags := &c.config.Load
	policy := workload.Aimed(ptr.Deref(flags.Keep, workload.DefaultKeep))
	if flags.DeleteAfter != nil {
		policy = workload.AfterCreate(*flags.DeleteAfter, ptr.Deref(flags.Keep, 0))
	}
	return workload.Mix(scenarios, policy, c.random(mixStream))
}

// workload lacks its pacer and its planner.
func (c *churn) workload(maxInFlight int) workload.Load {
	return workload.Load{
		Scenarios:       c.preflight.Scenarios,
		Count:           c.config.Load.Count,
		MaxInFlight:     maxInFlight,
		Shape:           c.config.Load.Shape,
		BackgroundBatch: backgroundBatchPerNode * max(len(c.preflight.Environment.Nodes), 1),
	}
}

func (c *churn) inFlightLimit(nodes []room.Node) (int, model.LimitSource) {
	maxInFlight, source := c.maxInFlight(capacityShare, nodes, c.mix())
	if c.config.Kind.IsClosedLoop() && c.config.Load.MaxInFlight == 0 {
		maxInFlight = min(maxInFlight, checkInFlightPerNode*max(len(nodes), 1))
	}
	return maxInFlight, source
}

func (c *churn) run(target Cluster) (*result.Result, error) {
	if err := c.prepare(target); err != nil {
		return nil, err
	}
	nodes := c.preflight.Environment.Nodes
	maxInFlight, _ := c.inFlightLimit(nodes)
	if err := c.begin(c.describeLoad(), maxInFlight, capacityShare); err != nil {
		return nil, err
	}
	maxInFlight, limitSource := c.inFlightLimit(nodes)
	if burst := c.config.Load.Shape.Burst; burst > maxInFlight {
		c.preflight.Notef("a wave of %d exceeds the limit of %d pods in flight, so part of it will be held back; "+
			"lower --burst, or raise --max-in-flight", burst, maxInFlight)
		c.showNotes()
	}
	if n := len(c.preflight.Skipped); n > 0 && c.config.Kind != model.Check {
		c.config.Terminal.Note(phrase.Count(n, "scenario") + " cannot run here, and the mix goes without; the report says why")
	}
	if c.config.Load.AutoRate != nil {
		r, err := c.chooseRate(maxInFlight, limitSource)
		if err != nil {
			return nil, err
		}
		if r != nil {
			return c.finishEarly(r), nil
		}
	}
	return c.sendLoad(maxInFlight, limitSource)
}

// sendLoad runs the load, and cleans up.
func (c *churn) sendLoad(maxInFlight int, limitSource model.LimitSource) (*result.Result, error) {
	pods := c.workload(maxInFlight)
	pods.Pacer = c.pacer()
	pods.Planner = c.planner(c.mix())
	load := c.engineLoad(pods, limitSource)
	if c.metrics != nil {
		load.Metrics = c.metrics
		c.metrics.Begin(c.config.Load.QPS, c.config.Simulated)
	}
	var monitor *leak.Monitor
	if c.config.NodeChecks {
		monitor = leak.Baseline(c.stops.Interrupt, c.preflight.Session, load.Nodes)
		load.During = append(load.During, monitor.Sample)
	}
	disk, screen, drain := c.openQueues()
	observers := []engine.Observer{
		c.attachAgents(&load, c.agents, true),
		c.attachWear(&load),
		c.attachRestarts(&load, c.agents, agent.RestartPlan{Random: c.random(restartStream)}),
		c.observer(disk, c.config.Simulated),
		c.liveView(screen, maxInFlight),
	}
	load.After = append(load.After, func(ctx context.Context, emit func(model.Observation)) {
		screen.offer(func() { c.config.Terminal.Status("cleaning up") })
		swept, cleanupErr := c.cleanUp()
		emit(model.Observation{Kind: model.SweepDone, Swept: &swept})
		if cleanupErr != nil {
			emit(model.Observation{Kind: model.RunError, Message: cleanupErr.Error(), DuringCleanup: true})
		}
		if monitor != nil && swept.Listed && ctx.Err() == nil {
			screen.offer(func() { c.config.Terminal.Status("checking the nodes") })
			monitor.Finish(ctx, emit)
		}
	})
	r, err := engine.Run(c.stops.Interrupt, load, observers...)
	drain()
	if err != nil {
		return nil, err
	}
	c.closeRecording()
	return c.save(r), nil
}
