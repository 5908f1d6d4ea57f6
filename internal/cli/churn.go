package cli

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

var (
	qpsFlag = &cli.StringFlag{
		Name:     "qps",
		Category: loadGroup,
		Value:    "2",
		Usage:    "`RATE` pods to create each second, or auto to find a rate",
	}
	durationFlag = &cli.StringFlag{
		Name:     "duration",
		Category: loadGroup,
		Usage:    "`DURATION` how long to create pods (default 1m, or no limit with --count)",
	}
	deleteAfterFlag = &cli.StringFlag{
		Name:     "delete-after",
		Category: loadGroup,
		Usage:    "`MIN..MAX` delete each pod this long after its create, as in 0s..2s (default: spread the deletes over the pods' start)",
	}
	keepFlag = &cli.StringFlag{
		Name:     "keep",
		Category: loadGroup,
		Usage: "`SHARE` let this share of the pods start before their delete; only they measure start latency and its stages " +
			"(default 15%, or none with --delete-after)",
	}
	shardFlag = &cli.StringFlag{
		Name:     "shard",
		Category: loadGroup,
		Usage:    "`I/N` take share I, from 0, of the rate, --count and --max-in-flight; with just N, I is the Job's completion index",
	}
	minRateFlag = &cli.StringFlag{
		Name:     "min-rate",
		Category: judgingGroup,
		Value:    "0.95",
		Usage:    "`SHARE` the share of --qps below which a run is inconclusive",
	}
	driftAfterFlag = &cli.StringFlag{
		Name:     "drift-after",
		Category: judgingGroup,
		Value:    "10m",
		Usage:    "`DURATION` the shortest run that is tested for latency drift",
	}
	metricsFlag = &cli.StringFlag{Name: "metrics-addr", Category: otherGroup, Usage: "`[HOST]:PORT` serve Prometheus metrics here"}
)

func churnCommand() *cli.Command {
	return &cli.Command{
		Usage: "Stress- and soak-test pod churn on Kubernetes nodes that run Kata Containers.",
		Description: `# Churn pods on the cluster's Kata RuntimeClass, at a rate that its nodes hold
podchurn --qps auto --duration 10m
# See what a failure looks like, with no cluster
podchurn --simulate-fault exit-code-9 --qps 10 --duration 10s

# Soak all night
podchurn --qps 2 --duration 8h --node-agent --threshold 'start.p99<10s@30m'
# See what Kata costs over the default runtime
podchurn --duration 10m --versus none --keep 50%
# Send 30 pods at once every minute, to nodes that are already busy
podchurn --burst 30 --burst-every 1m --background 60 --duration 30m
# Kill the VM of one pod in fifty
podchurn --duration 30m --node-agent --chaos kill-vm=2%
# Wear long-lived sandboxes out, and see what grows in them
podchurn --duration 1h --node-agent --background 4 --wear exec=5/s,restart=1/10s,logs=1/s
# Restart one node's containerd or CRI-O under load
podchurn --duration 30m --node-agent --node worker-1 --restart-every runtime=5m`,
		Flags: slices.Concat(
			[]cli.Flag{
				qpsFlag, durationFlag, countFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, wearFlag, backgroundLoadFlag,
				maxInFlightFlag, deleteAfterFlag, keepFlag, chaosFlag, restartEveryFlag, shardFlag,
				scenarioFlag, skipScenarioFlag, scenarioFileFlag,
			},
			clusterFlags,
			[]cli.Flag{
				versusFlag, grpcImageFlag, thresholdFlag, minRateFlag, driftAfterFlag, failFastFlag, nodeChecksFlag,
				windowFlag, metricsFlag, recordFlag, fullFlag, versionFlag, trendFlag,
			},
			trendFlags,
		),
		Action: action(0, 0, runChurn),
	}
}

func runChurn(c *call) (int, error) {
	shard := c.shard()
	config := c.runConfig(model.Churn, shard)
	config.MinRate = c.share(minRateFlag)
	config.MetricsAddr = c.text(metricsFlag)
	c.readLoad(config, shard)
	return c.withTrend(func() (int, error) { return c.churn(config, scenario.DefaultGroup) })
}

func (c *call) readLoad(config *run.Config, shard *model.Shard) {
	c.readChaos(&config.Plan)
	config.DriftAfter = c.duration(driftAfterFlag, time.Second)
	load := &config.Load
	c.readShape(load, shard)
	c.readWear(config, shard)
	c.readRestarts(config)
	const wantDelay = "a delay such as 2s, or a rising range such as 0s..2s, of at most 24h"
	load.DeleteAfter = parsed(c, deleteAfterFlag, wantDelay, func(text string) (*scenario.Range, bool) {
		var r scenario.Range
		return &r, r.UnmarshalText([]byte(text)) == nil
	})
	if c.isSet(keepFlag) {
		load.Keep = new(c.share(keepFlag))
	}
	if shard != nil {
		load.MaxInFlight = c.shardShare(maxInFlightFlag, load.MaxInFlight, shard)
	}
}

// churn runs the mix that the flags choose, or else these scenarios.
func (c *call) churn(config *run.Config, fallback ...string) (int, error) {
	return c.runWithMix(config, fallback, func(stops run.Stops, target run.Cluster) (int, error) {
		r, err := run.Churn(stops, target, config)
		if err != nil {
			return 0, err
		}
		return conclude(c, config.Terminal, report.OfRun(r), config.Dir, r.Summary.Interrupted, &r.Summary)
	})
}

// runWithMix completes the config with that mix, and calls do with a cluster that has room for it.
func (c *call) runWithMix(config *run.Config, fallback []string, do clusterAction) (int, error) {
	mix := c.mix(config, fallback)
	c.readVersus(config)
	c.addScenarioFaults(&config.Plan, mix)
	c.checkChaosStages(&config.Plan, mix)
	simulation := sim.Config{Events: true}
	if config.Kind == model.Churn {
		simulation = simulationFor(config, mix)
		if config.Load.Shape.Background > 0 && len(mix) > 0 {
			mix = c.withBackground(config, mix)
		}
	}
	return c.runOnCluster(config, mix, simulation, do)
}

func (c *call) readVersus(config *run.Config) {
	config.Plan.Versus = c.texts(versusFlag)
	if c.isSet(versusFlag) && c.isSet(expectClassFlag) && !c.isSet(runtimeClassFlag) {
		c.fail(versusFlag, "the pods of --expect-runtime-class are sent with no class, so the classes could not be told apart; "+
			"pass --runtime-class too")
	}
}

// simulationFor sizes a simulated cluster so that the churn fits.
func simulationFor(config *run.Config, mix []scenario.Weighted) sim.Config {
	var lifetime time.Duration
	for _, w := range mix {
		if deleteAfter := cmp.Or(config.Load.DeleteAfter, w.Delete.After); deleteAfter != nil {
			lifetime = max(lifetime, deleteAfter.Max)
		}
	}
	shape := config.Load.Shape
	waveInterval := cmp.Or(time.Duration(shape.BurstEvery), time.Minute)
	peakQPS := max(config.Load.QPS, shape.RampTo) + float64(shape.Burst)/waveInterval.Seconds()
	simulation := sim.SizedFor(peakQPS, lifetime)
	extraPods := 2*shape.Burst + shape.Background
	if shard := config.Plan.Shard; shard != nil {
		extraPods *= shard.Of
	}
	simulation.PodsPerNode += extraPods / simulation.Nodes
	return simulation
}

func (c *call) shard() *model.Shard {
	shard := parsed(c, shardFlag, "I/N with I from 0 to N-1, or N in an Indexed Job", func(text string) (*model.Shard, bool) {
		indexText, ofText, hasIndex := strings.Cut(text, "/")
		if !hasIndex {
			indexText, ofText = "", text
		}
		index, indexErr := strconv.Atoi(cmp.Or(indexText, os.Getenv("JOB_COMPLETION_INDEX")))
		of, ofErr := strconv.Atoi(ofText)
		isInRange := index >= 0 && index < of && of <= result.MaxShards
		return &model.Shard{Index: index, Of: of}, indexErr == nil && ofErr == nil && isInRange
	})
	if shard != nil && !c.isSet(runIDFlag) {
		c.fail(shardFlag, "the shards of a run need the same --run-id")
	}
	return shard
}

func (c *call) shardShare(flag cli.Flag, whole int, shard *model.Shard) int {
	if whole > 0 && whole < shard.Of {
		c.fail(flag, "%d is too few for %d shards", whole, shard.Of)
	}
	return run.ShareOf(whole, shard)
}
