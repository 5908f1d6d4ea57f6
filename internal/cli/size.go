package cli

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

var (
	maxQPSFlag      = &option{name: "max-qps", group: sizingGroup, value: "RATE", fallback: "50", usage: "the highest rate to try"}
	jobDurationFlag = &option{name: "job-duration", group: sizingGroup, value: "DURATION", fallback: "1s", usage: "how long each pod runs in the steps"}
	holdFlag        = &option{name: "hold", group: sizingGroup, value: "DURATION", fallback: "1m", usage: "how long each rate is held; its first quarter is warm-up"}
	densityFlag     = &option{name: "density", group: sizingGroup, usage: "also add long-lived pods until one fails to start or the nodes are full"}
	targetQPSFlag   = &option{name: "target-qps", group: sizingGroup, value: "RATE", usage: "work out the nodes needed for this rate"}
	targetJobFlag   = &option{name: "target-job-duration", group: sizingGroup, value: "DURATION", usage: "how long the real jobs run; computed, not waited for (default --job-duration)"}
	headroomFlag    = &option{name: "headroom", group: sizingGroup, value: "SHARE", fallback: "20%", usage: "capacity to add for bursts"}
	spareFlag       = &option{name: "spare", group: sizingGroup, value: "N", fallback: "1", usage: "nodes to add for failures and upgrades"}
)

func sizeCommand() *command {
	return &command{
		name: "size", summary: "Find the rate that nodes sustain, and size a node pool.",
		examples: [][2]string{
			{"podchurn size --node worker-1 --target-qps 20 --target-job-duration 90s", "How many such nodes for 20 pods a second of 90-second jobs?"},
			{"podchurn size --pod-template job.yaml --density --node-checks", "Measure your own pod, with its density and its real memory"},
		},
		options: slices.Concat(
			[]*option{
				maxQPSFlag, jobDurationFlag, holdFlag, densityFlag, targetQPSFlag, targetJobFlag, headroomFlag, spareFlag,
				maxInFlightFlag.reworded("", "cap on pods between create and gone (default all the room on the nodes)"),
				thresholdFlag.reworded("start.p99<5s", "what a sustained step must meet"),
				nodeChecksFlag.reworded("", "with --density, read the memory that a pod costs; needs get on nodes/proxy"),
			},
			clusterOptions(),
		),
		run: runSize,
	}
}

func runSize(c *call) (int, error) {
	if err := c.wantArguments(0, 0); err != nil {
		return 0, err
	}
	config := c.runConfig(model.Churn, nil)
	sizing := run.Sizing{MaxQPS: c.rate(maxQPSFlag), Job: c.duration(jobDurationFlag, 0), Hold: c.duration(holdFlag, 5*time.Second), Density: c.isOn(densityFlag)}
	sizing.Target = capacity.Demand{
		TargetQPS: c.rate(targetQPSFlag), JobSeconds: cmp.Or(c.duration(targetJobFlag, time.Millisecond), sizing.Job).Seconds(),
		Headroom: c.share(headroomFlag), Spare: int(c.whole(spareFlag, 0, 1000)),
	}
	if c.has(targetJobFlag) && !c.has(targetQPSFlag) {
		c.fail(targetJobFlag, "add --target-qps, the rate of those jobs")
	}
	config.Load.QPS, config.FailFast = sizing.MaxQPS, true

	own, notes, err := c.ownPods()
	switch config.Notes = notes; {
	case err != nil:
		return 0, err
	case len(own) > 1:
		return 0, errors.New("size measures one pod, and --pod-template holds several; pass a file with only one")
	case len(own) == 0:
		own = scenario.Catalog{scenario.Job(sizing.Job, config.Plan.StartTimeout), scenario.Resident()}
	}
	mix, err := own.Mix(own.Names())
	if err != nil {
		return 0, err
	}
	target, err := c.target(config, mix, sim.Config{Nodes: 2, Pace: 400 * time.Millisecond})
	if err != nil {
		return 0, err
	}
	if c.isOn(dryRunFlag) {
		return c.dryRun(target, config)
	}
	stops := c.CatchSignals()
	answer, findings, err := run.Size(stops, target, config, sizing)
	if err != nil && stops.Interrupt.Err() != nil {
		return exitInterrupted, nil
	} else if err != nil {
		return 0, err
	}
	return conclude(c, config.Terminal, outcome{document: report.OfSize(answer, findings), interrupted: answer.Interrupted, dir: config.Dir}, answer)
}
