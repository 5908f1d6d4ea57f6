package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/capacity"
	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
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
	overheadFlag = &cli.BoolFlag{
		Name:     "overhead",
		Category: sizingGroup,
		Usage:    "measure what pods that fill their limits take beyond them, and write values.yaml for kata-deploy; needs --node-agent",
	}
	shapeFlag = &cli.StringSliceFlag{
		Name:     "shape",
		Category: sizingGroup,
		Usage:    "`CPUxMEMORY` the limits of a pod of --overhead, as in 2x2Gi (default a small, a middle and a large one that fit)",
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
		Name: "size", Usage: "Find the pods that nodes hold, their overhead and the rate that they sustain, and size a node pool.",
		Description: `# Which overhead should the RuntimeClass have?
podchurn size --node worker-1 --overhead --node-agent
# How many such nodes for 20 pods a second of 90-second jobs?
podchurn size --node worker-1 --target-qps 20 --target-job-duration 90s
# How many for 200 jobs that start together, and must run within a minute?
podchurn size --node worker-1 --target-burst 200 --target-ready-within 1m --out waves
# And for 500?
podchurn size --from waves --target-burst 500 --target-ready-within 1m
# Measure your own pod, with its density and its real memory
podchurn size --pod-template job.yaml --density --node-checks
# Which hypervisor holds more busy guests?
podchurn size --runtime-class kata-qemu --versus kata-clh --density --background-load memory --node-agent`,
		Flags: slices.Concat(
			[]cli.Flag{
				maxQPSFlag, jobDurationFlag, holdFlag, densityFlag, targetQPSFlag, targetJobFlag, targetBurstFlag, readyWithinFlag,
				overheadFlag, shapeFlag, headroomFlag, spareFlag, fromFlag, recordEachFlag,
				withUsage(backgroundFlag, "", "keep this many long-lived pods on the nodes during each step"),
				withUsage(backgroundLoadFlag, "", "keep the pods of --density and --background busy, within --limits (default cpu=200m,memory=512Mi)"),
				&cli.StringSliceFlag{Name: versusFlag.Name, Category: whereGroup, Usage: "`CLASS|none` then measure this RuntimeClass in the same way"},
				withUsage(maxInFlightFlag, "", "the most pods that exist at once (default all that fit the nodes, with their whole VMs)"),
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
		MaxQPS:     c.rate(maxQPSFlag),
		Job:        c.duration(jobDurationFlag, 0),
		Hold:       c.duration(holdFlag, 5*time.Second),
		Density:    c.isOn(densityFlag),
		Overhead:   c.isOn(overheadFlag),
		Shapes:     c.shapes(),
		Background: int(c.integer(backgroundFlag, 0, maxPodsAtOnce)),
	}
	sizing.DerivesThreshold = len(config.Thresholds) == 0
	sizing.Target = c.sizeTarget(sizing.Job)
	if sizing.Target.ReadyWithinSeconds > config.Plan.StartTimeout.Seconds() {
		c.fail(readyWithinFlag, "a pod's start times out before that; raise --start-timeout")
	}
	config.Load.QPS, config.FailFast = sizing.MaxQPS, true

	if sizing.Overhead && !c.isOn(nodeAgentFlag) {
		c.fail(overheadFlag, "the host's share can only be measured on the node; add --node-agent")
	}
	if len(sizing.Shapes) > 0 && !sizing.Overhead {
		c.fail(shapeFlag, "it is for the pods of --overhead; add that, or size the other pods with --limits")
	}
	c.readVersus(config)
	mix := c.sizeMix(config, &sizing)
	simulation := sim.Config{Nodes: 2, Pace: 400 * time.Millisecond, Events: true}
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

// sizeMix returns the job, then any resident pod, then any busy one, and last the background pod.
func (c *call) sizeMix(config *run.Config, sizing *capacity.Options) []scenario.Weighted {
	config.Load.Shape.Background = sizing.Background
	config.Load.BackgroundLoad = c.backgroundLoad()
	pods := c.userPods(config)
	if len(pods) > 1 {
		c.fail(podTemplateFlag, "size measures one pod, and this holds several; pass a file with only one")
	}
	if len(pods) == 0 {
		pods = scenario.Catalog{scenario.Job(sizing.Job, config.Plan.StartTimeout), scenario.Resident()}
		if sizing.Density && config.Load.BackgroundLoad != "" {
			sizing.DensityLoad = config.Load.BackgroundLoad
			pods = append(pods, scenario.Busy(sizing.DensityLoad, config.Plan.Pods.Limits))
		}
	}
	if config.Load.BackgroundLoad != "" && sizing.DensityLoad == "" && sizing.Background == 0 {
		c.fail(backgroundLoadFlag, "it runs in podchurn's own long-lived pods; add --background N, or --density with no --pod-template")
	}
	var mix []scenario.Weighted
	for _, pod := range pods {
		mix = append(mix, scenario.Weighted{Scenario: pod, Weight: 1})
	}
	if sizing.Background > 0 {
		return c.withBackground(config, mix)
	}
	return mix
}

// minShapeMemory is about the least in which a guest boots.
const minShapeMemory = 128 << 20

func (c *call) shapes() (shapes []result.Shape) {
	for _, text := range c.texts(shapeFlag) {
		cpuText, memoryText, _ := strings.Cut(strings.NewReplacer("X", "x", "×", "x", " ", "").Replace(text), "x")
		cpu, cpuErr := input.ParseQuantity(cpuText)
		memory, memoryErr := input.ParseQuantity(memoryText)
		limits := room.Of(corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory})
		isInRange := limits.MilliCPU >= 10 && limits.MilliCPU <= 4096_000 && limits.Memory >= minShapeMemory && limits.Memory <= 1<<46
		if cpuErr != nil || memoryErr != nil || !isInRange {
			c.fail(shapeFlag, "%q is not CPUxMEMORY, such as 2x2Gi or 500mx512Mi, from 10m to 4096 CPUs and from 128Mi to 64Ti", text)
		}
		if shape := (result.Shape{MilliCPU: limits.MilliCPU, Memory: limits.Memory}); !slices.Contains(shapes, shape) {
			shapes = append(shapes, shape)
		}
	}
	return shapes
}
