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
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

var (
	maxQPSFlag      = &cli.StringFlag{Name: "max-qps", Category: sizingGroup, Value: "50", Usage: "`RATE` the highest rate to try"}
	jobDurationFlag = &cli.StringFlag{Name: "job-duration", Category: sizingGroup, Value: "1s", Usage: "`DURATION` how long each pod runs in the steps"}
	holdFlag        = &cli.StringFlag{Name: "hold", Category: sizingGroup, Value: "1m", Usage: "`DURATION` how long each rate is held; its first quarter is warm-up"}
	densityFlag     = &cli.BoolFlag{Name: "density", Category: sizingGroup, Usage: "also add long-lived pods until one fails to start or the nodes are full"}
	targetQPSFlag   = &cli.StringFlag{Name: "target-qps", Category: sizingGroup, Usage: "`RATE` work out the nodes needed for this rate"}
	targetJobFlag   = &cli.StringFlag{Name: "target-job-duration", Category: sizingGroup, Usage: "`DURATION` how long the real jobs run; computed, not waited for (default --job-duration)"}
	headroomFlag    = &cli.StringFlag{Name: "headroom", Category: sizingGroup, Value: "20%", Usage: "`SHARE` capacity to add for bursts"}
	spareFlag       = &cli.StringFlag{Name: "spare", Category: sizingGroup, Value: "1", Usage: "`N` nodes to add for failures and upgrades"}
)

func sizeCommand() *cli.Command {
	return &cli.Command{
		Name: "size", Usage: "Find the rate that nodes sustain, and size a node pool.",
		Description: `# How many such nodes for 20 pods a second of 90-second jobs?
podchurn size --node worker-1 --target-qps 20 --target-job-duration 90s
# Measure your own pod, with its density and its real memory
podchurn size --pod-template job.yaml --density --node-checks`,
		Flags: slices.Concat(
			[]cli.Flag{
				maxQPSFlag, jobDurationFlag, holdFlag, densityFlag, targetQPSFlag, targetJobFlag, headroomFlag, spareFlag,
				reworded(maxInFlightFlag, "", "cap on pods between create and gone (default all the room on the nodes)"),
				&cli.StringSliceFlag{Name: thresholdFlag.Name, Category: judgingGroup, Value: cli.NewStringSlice("start.p99<5s"), Usage: "`LIMIT` what a sustained step must meet"},
				&cli.BoolFlag{Name: nodeChecksFlag.Name, Category: judgingGroup, Usage: "with --density, read the memory that a pod costs; needs get on nodes/proxy"},
			},
			clusterFlags,
		),
		Action: action(0, 0, runSize),
	}
}

func runSize(c *call) (int, error) {
	config := c.runConfig(model.Churn, nil)
	sizing := capacity.Options{MaxQPS: c.rate(maxQPSFlag), Job: c.duration(jobDurationFlag, 0), Hold: c.duration(holdFlag, 5*time.Second), Density: c.isOn(densityFlag)}
	sizing.Target = capacity.Demand{
		TargetQPS: c.rate(targetQPSFlag), JobSeconds: cmp.Or(c.duration(targetJobFlag, time.Millisecond), sizing.Job).Seconds(),
		Headroom: c.share(headroomFlag), Spare: int(c.whole(spareFlag, 0, 1000)),
	}
	if c.has(targetJobFlag) && !c.has(targetQPSFlag) {
		c.fail(targetJobFlag, "add --target-qps, the rate of those jobs")
	}
	config.Load.QPS, config.FailFast = sizing.MaxQPS, true

	own, notes := c.ownPods()
	if config.Notes = notes; len(own) > 1 {
		return 0, errors.New("size measures one pod, and --pod-template holds several; pass a file with only one")
	} else if len(own) == 0 {
		own = scenario.Catalog{scenario.Job(sizing.Job, config.Plan.StartTimeout), scenario.Resident()}
	}
	mix, _ := own.Mix(own.Names()) // A catalog has its own names.
	return c.onTarget(config, mix, sim.Config{Nodes: 2, Pace: 400 * time.Millisecond}, func(stops run.Stops, target run.Cluster) (int, error) {
		answer, findings, err := run.Size(stops, target, config, sizing)
		if err != nil && stops.Interrupt.Err() != nil {
			return exitInterrupted, nil
		} else if err != nil {
			return 0, err
		}
		return conclude(c, config.Terminal, report.OfSize(answer, findings), config.Dir, answer.Interrupted, answer)
	})
}
