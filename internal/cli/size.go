package cli

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

var (
	maxQPSFlag      = &cli.StringFlag{Name: "max-qps", Category: sizingGroup, Value: "50", Usage: "`RATE` the highest rate to try"}
	jobDurationFlag = &cli.StringFlag{
		Name:     "job-duration",
		Category: sizingGroup,
		Value:    "1s",
		Usage:    "`DURATION` how long each pod runs in the steps",
	}
	holdFlag = &cli.StringFlag{
		Name:     "hold",
		Category: sizingGroup,
		Value:    "1m",
		Usage:    "`DURATION` how long each rate is held; its first quarter is warm-up",
	}
	densityFlag = &cli.BoolFlag{
		Name:     "density",
		Category: sizingGroup,
		Usage:    "also add long-lived pods until one fails to start or the nodes are full",
	}
	targetQPSFlag = &cli.StringFlag{Name: "target-qps", Category: sizingGroup, Usage: "`RATE` work out the nodes needed for this rate"}
	targetJobFlag = &cli.StringFlag{
		Name:     "target-job-duration",
		Category: sizingGroup,
		Usage:    "`DURATION` how long the real jobs run; computed, not waited for (default --job-duration)",
	}
	targetBurstFlag = &cli.StringFlag{
		Name:     "target-burst",
		Category: sizingGroup,
		Usage:    "`N` work out the nodes needed for this many pods at once, on top of any --target-qps",
	}
	readyWithinFlag = &cli.StringFlag{
		Name:     "target-ready-within",
		Category: sizingGroup,
		Usage:    "`DURATION` the time in which all pods of that wave must be ready",
	}
	fromFlag = &cli.StringFlag{
		Name:     "from",
		Category: sizingGroup,
		Usage:    "`DIR` answer from the measurements of an earlier size, with no cluster",
	}
	headroomFlag = &cli.StringFlag{
		Name:     "headroom",
		Category: sizingGroup,
		Value:    "20%",
		Usage:    "`SHARE` capacity to add for what the target leaves out",
	}
	spareFlag = &cli.StringFlag{Name: "spare", Category: sizingGroup, Value: "1", Usage: "`N` nodes to add for failures and upgrades"}
)

func sizeCommand() *cli.Command {
	return &cli.Command{
		Name: "size", Usage: "Find the rate and the waves that nodes sustain, and size a node pool.",
		Description: `# How many such nodes for 20 pods a second of 90-second jobs?
podchurn size --node worker-1 --target-qps 20 --target-job-duration 90s
# How many for 200 jobs that start together, and must run within a minute?
podchurn size --node worker-1 --target-burst 200 --target-ready-within 1m --out waves
# And for 500?
podchurn size --from waves --target-burst 500 --target-ready-within 1m
# Measure your own pod, with its density and its real memory
podchurn size --pod-template job.yaml --density --node-checks`,
		Flags: slices.Concat(
			[]cli.Flag{
				maxQPSFlag, jobDurationFlag, holdFlag, densityFlag, targetQPSFlag, targetJobFlag, targetBurstFlag, readyWithinFlag,
				headroomFlag, spareFlag, fromFlag, recordEachFlag,
				withUsage(maxInFlightFlag, "", "the most pods that exist at once (default all that fit the nodes)"),
				&cli.StringSliceFlag{
					Name:     thresholdFlag.Name,
					Category: judgingGroup,
					Usage:    "`LIMIT` what a sustained step must meet (default start.p99 under 3 times the idle start, and at least 5s)",
				},
				&cli.BoolFlag{
					Name:     nodeChecksFlag.Name,
					Category: judgingGroup,
					Usage:    "with --density, read the memory that a pod costs; needs get on nodes/proxy",
				},
			},
			clusterFlags,
		),
		Action: action(0, 0, runSize),
	}
}

// sizeTarget reads what the nodes are needed for. Its jobs are as long as job, unless a flag says otherwise.
func (c *call) sizeTarget(job time.Duration) result.Demand {
	c.requireWith(targetJobFlag, targetQPSFlag)
	c.requireWith(targetBurstFlag, readyWithinFlag)
	c.requireWith(readyWithinFlag, targetBurstFlag)
	return result.Demand{
		TargetQPS: c.rate(targetQPSFlag), JobSeconds: cmp.Or(c.duration(targetJobFlag, time.Millisecond), job).Seconds(),
		TargetBurst: int(c.integer(targetBurstFlag, 1, maxPodsAtOnce)), ReadyWithinSeconds: c.duration(readyWithinFlag, time.Second).Seconds(),
		Headroom: c.share(headroomFlag), Spare: int(c.integer(spareFlag, 0, 1000)),
	}
}

// requireWith fails if one flag of a sizing target is set without the other.
func (c *call) requireWith(flag, other cli.Flag) {
	if c.isSet(flag) && !c.isSet(other) {
		placeholder, _ := usageOf(other)
		c.fail(flag, "it is only half of a target; add --%s %s", nameOf(other), placeholder)
	}
}

func runSize(c *call) (int, error) {
	if c.isSet(fromFlag) {
		return c.sizeFrom(result.FolderOf(c.text(fromFlag)))
	}
	config := c.runConfig(model.Churn, nil)
	sizing := capacity.Options{
		MaxQPS:  c.rate(maxQPSFlag),
		Job:     c.duration(jobDurationFlag, 0),
		Hold:    c.duration(holdFlag, 5*time.Second),
		Density: c.isOn(densityFlag),
	}
	sizing.DerivesThreshold = len(config.Thresholds) == 0
	sizing.Target = c.sizeTarget(sizing.Job)
	if sizing.Target.ReadyWithinSeconds > config.Plan.StartTimeout.Seconds() {
		c.fail(readyWithinFlag, "a pod's start times out before that; raise --start-timeout")
	}
	config.Load.QPS, config.FailFast = sizing.MaxQPS, true

	own := c.userPods(config)
	if len(own) > 1 {
		return 0, errors.New("size measures one pod, and --pod-template holds several; pass a file with only one")
	}
	if len(own) == 0 {
		own = scenario.Catalog{scenario.Job(sizing.Job, config.Plan.StartTimeout), scenario.Resident()}
	}
	mix, _ := own.Mix(own.Names()) // A catalog has its own names.
	simulation := sim.Config{Nodes: 2, Pace: 400 * time.Millisecond}
	return c.runOnCluster(config, mix, simulation, func(stops run.Stops, target run.Cluster) (int, error) {
		answer, findings, err := run.Size(stops, target, config, sizing)
		if err != nil && stops.Interrupt.Err() != nil {
			return exitInterrupted, nil
		}
		if err != nil {
			return 0, err
		}
		return conclude(c, config.Terminal, report.OfSize(answer, findings), config.Dir, answer.Interrupted, answer)
	})
}
