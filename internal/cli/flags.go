package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"podchurn/internal/scenario"
)

// The groups of flags, in the order of --help.
const (
	reproGroup   = "Repro"
	loadGroup    = "Load"
	shapeGroup   = "Waves, ramps and busy nodes"
	faultsGroup  = "Faults"
	sizingGroup  = "Sizing"
	podsGroup    = "Pods"
	whereGroup   = "Where"
	judgingGroup = "Judging"
	trendGroup   = "Trend"
	otherGroup   = "Other"
)

var groups = []string{
	reproGroup, loadGroup, shapeGroup, faultsGroup, sizingGroup, podsGroup, whereGroup, judgingGroup, trendGroup, otherGroup,
}

// localFlags belong to one run on one machine, so the command that repeats the run omits them.
var localFlags = []cli.Flag{
	runIDFlag, shardFlag, kubeconfigFlag, outFlag, configFlag, jsonFlag, verboseFlag, recordFlag, metricsFlag,
	fullFlag, dryRunFlag, historyFlag, trendFlag, sinceFlag, trendChangeFlag, trendLatencyFlag,
}

func nameOf(flag cli.Flag) string { return flag.Names()[0] }

// usageOf splits a flag's usage into the placeholder in backticks that opens it, and the rest. A switch has none.
func usageOf(flag cli.Flag) (placeholder, usage string) {
	usage = flag.(cli.DocGenerationFlag).GetUsage() //nolint:errcheck // All of urfave's flags are.
	if placeholder, rest, ok := strings.Cut(usage, "` "); ok {
		return placeholder[1:], rest
	}
	return "", usage
}

// withUsage returns a copy of a flag with one command's own default and help text.
func withUsage(flag *cli.StringFlag, defaultValue, usage string) *cli.StringFlag {
	placeholder, _ := usageOf(flag)
	return &cli.StringFlag{
		Name:     flag.Name,
		Aliases:  flag.Aliases,
		Category: flag.Category,
		Value:    defaultValue,
		Usage:    "`" + placeholder + "` " + usage,
	}
}

func flagNamed(flags []cli.Flag, name string) cli.Flag {
	if i := slices.IndexFunc(flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) }); i >= 0 {
		return flags[i]
	}
	return nil
}

func flagNames(flags []cli.Flag, prefix string) (names []string) {
	for _, flag := range flags {
		names = append(names, prefix+nameOf(flag))
	}
	return names
}

// allFlags are those of every command.
func allFlags() []cli.Flag {
	flags := churnCommand().Flags
	for _, command := range subcommands() {
		flags = append(flags, command.Flags...)
	}
	return flags
}

// The flags that several commands share. Numbers and durations are taken as text, so that a flag,
// a variable and a config file get the same checks and the same errors.
var (
	countFlag   = &cli.StringFlag{Name: "count", Category: loadGroup, Usage: "`N` stop after creating this many pods"}
	workersFlag = &cli.StringFlag{
		Name:     "workers",
		Category: loadGroup,
		Usage:    "`N` concurrent creates, and as many deletes (default from the rate: 16 to 128)",
	}
	maxInFlightFlag = &cli.StringFlag{
		Name:     "max-in-flight",
		Category: loadGroup,
		Usage: "`N` the most pods of the load that exist at once, Terminating ones included " +
			"(default 80% of what fits the nodes and the ResourceQuota, or 100)",
	}
	seedFlag  = &cli.StringFlag{Name: "seed", Category: loadGroup, Usage: "`N` seed of the mix and the delete times (default random)"}
	runIDFlag = &cli.StringFlag{Name: "run-id", Category: loadGroup, Usage: "`ID` label of the run's pods (default from the time)"}

	scenarioFlag = &cli.StringSliceFlag{
		Name:     "scenario",
		Category: podsGroup,
		Usage:    "`NAME[:WEIGHT]` a scenario or a group, whose members share its weight (default churn)",
	}
	skipScenarioFlag = &cli.StringSliceFlag{
		Name:     "skip-scenario",
		Category: podsGroup,
		Usage:    "`NAME` leave a scenario or a group out",
	}
	scenarioFileFlag = &cli.StringSliceFlag{
		Name:      "scenario-file",
		Category:  podsGroup,
		TakesFile: true,
		KeepSpace: true,
		Usage:     "`FILE` your own scenarios, which are the mix unless --scenario is given",
	}
	podTemplateFlag = &cli.StringSliceFlag{
		Name:      "pod-template",
		Category:  podsGroup,
		TakesFile: true,
		KeepSpace: true,
		Usage:     "`FILE` your own manifests, with their ConfigMaps, Secrets and ServiceAccounts; a folder, or - for standard input",
	}
	createClaimsFlag = &cli.BoolFlag{
		Name:     "create-claims",
		Category: podsGroup,
		Usage:    "also create the manifests' PersistentVolumeClaims, shared or per pod; each may provision a paid disk",
	}
	expectExitFlag = &cli.StringSliceFlag{
		Name:     "expect-exit",
		Category: podsGroup,
		Usage:    "`CONTAINER=CODE` the code that a container exits with by itself, or never",
	}
	expectExitOnTermFlag = &cli.StringSliceFlag{
		Name:     "expect-exit-on-term",
		Category: podsGroup,
		Usage:    "`CONTAINER=CODE` the code that a container exits with on SIGTERM (default any)",
	}
	imageFlag     = &cli.StringFlag{Name: "image", Category: podsGroup, Value: scenario.DefaultImage, Usage: "`IMAGE` a busybox image"}
	grpcImageFlag = &cli.StringFlag{
		Name:     "grpc-image",
		Category: podsGroup,
		Value:    scenario.DefaultGRPCImage,
		Usage:    "`IMAGE` image of the gRPC probe scenarios",
	}
	pullSecretFlag     = &cli.StringSliceFlag{Name: "image-pull-secret", Category: podsGroup, Usage: "`NAME` a pull secret in the --namespace"}
	serviceAccountFlag = &cli.StringFlag{
		Name:     "service-account",
		Category: podsGroup,
		Usage:    "`NAME` the pods' ServiceAccount in the --namespace",
	}
	annotationFlag = &cli.StringSliceFlag{
		Name:     "annotation",
		Category: podsGroup,
		Usage:    "`KEY=VALUE` an annotation for the pods, such as a setting of Kata",
	}
	labelFlag    = &cli.StringSliceFlag{Name: "label", Category: podsGroup, Usage: "`KEY=VALUE` a label for the pods"}
	requestsFlag = &cli.StringSliceFlag{
		Name:     "requests",
		Category: podsGroup,
		Usage:    "`NAME=AMOUNT` requests of scenarios' containers that set none (default cpu=5m,memory=10Mi)",
	}
	limitsFlag = &cli.StringSliceFlag{
		Name:     "limits",
		Category: podsGroup,
		Usage:    "`NAME=AMOUNT` limits of containers that set none, for a ResourceQuota that requires them",
	}

	kubeconfigFlag = &cli.StringFlag{
		Name:     "kubeconfig",
		Category: whereGroup,
		Usage:    "`FILE` the kubeconfig (default as kubectl: KUBECONFIG, ~/.kube/config, in-cluster)",
	}
	contextFlag = &cli.StringFlag{
		Name:     "context",
		Category: whereGroup,
		Usage:    "`NAME` the kubeconfig's context (default the current one)",
	}
	namespaceFlag = &cli.StringFlag{
		Name:     "namespace",
		Aliases:  []string{"n"},
		Category: whereGroup,
		Usage:    "`NAME` an existing namespace (default a new one, removed at the end)",
	}
	runtimeClassFlag = &cli.StringFlag{
		Name:     "runtime-class",
		Category: whereGroup,
		Usage:    "`NAME|none` the pods' RuntimeClass (default the one Kata class that a node can run)",
	}
	versusFlag = &cli.StringSliceFlag{
		Name:     "versus",
		Category: whereGroup,
		Usage:    "`CLASS|none` interleave the same pods on this RuntimeClass, and compare the classes; --qps is the total",
	}
	expectClassFlag = &cli.StringFlag{
		Name:     "expect-runtime-class",
		Category: whereGroup,
		Usage:    "`NAME` the class that pods must end up with, where a webhook injects it",
	}
	nodeFlag          = &cli.StringSliceFlag{Name: "node", Category: whereGroup, Usage: "`NAME` use only this node"}
	nodeSelectorFlag  = &cli.StringSliceFlag{Name: "node-selector", Category: whereGroup, Usage: "`KEY=VALUE` use only nodes with this label"}
	tolerationFlag    = &cli.StringSliceFlag{Name: "toleration", Category: whereGroup, Usage: "`KEY[=VALUE][:EFFECT]` tolerate this taint"}
	simulateFlag      = &cli.BoolFlag{Name: "simulate", Category: whereGroup, Usage: "use a cluster in memory, to try podchurn out"}
	simulateFaultFlag = &cli.StringFlag{
		Name:     "simulate-fault",
		Category: whereGroup,
		Usage:    "`FAULT` simulate a runtime bug: exit-code-9, false-success, never-starts or never-stops",
	}

	startTimeoutFlag = &cli.StringFlag{
		Name:     "start-timeout",
		Category: judgingGroup,
		Value:    "5m",
		Usage:    "`DURATION` how long a bound pod may take to start",
	}
	deleteTimeoutFlag = &cli.StringFlag{
		Name:     "delete-timeout",
		Category: judgingGroup,
		Value:    "5m",
		Usage:    "`DURATION` how long past its grace period a pod may stay Terminating",
	}
	outageLimitFlag = &cli.StringFlag{
		Name:     "outage-limit",
		Category: judgingGroup,
		Value:    "5m",
		Usage:    "`DURATION` how long the API server may be unreachable before the run stops as inconclusive",
	}
	thresholdFlag = &cli.StringSliceFlag{
		Name:     "threshold",
		Category: judgingGroup,
		Usage:    "`LIMIT` fail beyond a limit such as 'start.p99<5s', 'anomalies<1%' or 'apiErrors<1%'; add @10m for every 10 minutes",
	}
	allowFlag = &cli.StringSliceFlag{
		Name:     "allow",
		Category: judgingGroup,
		Usage:    "`RULE[=RATE]` do not fail for a known bug, up to a rate such as 2%",
	}
	knownFlag = &cli.StringSliceFlag{
		Name:      "known",
		Category:  judgingGroup,
		TakesFile: true,
		KeepSpace: true,
		Usage:     "`FILE` do not fail for the findings that it lists; a failed run writes a known.yaml to start from",
	}
	allowHostKernelFlag = &cli.BoolFlag{
		Name:     "allow-host-kernel",
		Category: judgingGroup,
		Usage:    "let a run pass whose Kata class runs its pods on the node's own kernel, not in a VM",
	}
	failFastFlag   = &cli.BoolFlag{Name: "fail-fast", Category: judgingGroup, Usage: "stop at the first violation that is not allowed"}
	nodeChecksFlag = &cli.BoolFlag{
		Name:     "node-checks",
		Category: judgingGroup,
		Usage:    "read the kubelets' metrics before and after the load; needs get on nodes/proxy",
	}
	ignorePressureFlag = &cli.BoolFlag{
		Name:     "ignore-pressure",
		Category: loadGroup,
		Usage:    "keep loading a node that has MemoryPressure, DiskPressure or PIDPressure, or that evicts other workloads' pods",
	}
	nodeAgentFlag = &cli.BoolFlag{
		Name:     "node-agent",
		Category: judgingGroup,
		Usage:    "run a privileged pod on each node, to find the processes, mounts and IP addresses that pods leak; needs create on pods/exec",
	}

	outFlag = &cli.StringFlag{
		Name:     "out",
		Category: otherGroup,
		Usage:    "`DIR` the result folder (default results/RUN-ID, or under $ARTIFACTS or $ARTIFACT_DIR)",
	}
	configFlag  = &cli.StringFlag{Name: "config", Category: otherGroup, Usage: "`FILE` a YAML file of flags"}
	jsonFlag    = &cli.BoolFlag{Name: "json", Category: otherGroup, Usage: "print the result as JSON, alone on standard output"}
	fullFlag    = &cli.BoolFlag{Name: "full", Category: otherGroup, Usage: "print the whole report, in place of one screen"}
	verboseFlag = &cli.BoolFlag{
		Name:     "verbose",
		Category: otherGroup,
		Usage:    "log API retries, watch resumes and each excuse to standard error",
	}
	windowFlag = &cli.StringFlag{Name: "window", Category: otherGroup, Value: "10s", Usage: "`DURATION` how often results are saved"}
	recordFlag = &cli.StringFlag{
		Name:     "record",
		Category: otherGroup,
		Usage:    "`FILE` save all that is observed, for podchurn verify; .gz is compressed",
	}
	recordEachFlag = withUsage(recordFlag, "", "save each load for podchurn verify, with its number added to this name")
	dryRunFlag     = &cli.BoolFlag{Name: "dry-run", Category: otherGroup, Usage: "stop after the server-side dry run, and print the pods"}
	noCanaryFlag   = &cli.BoolFlag{
		Name:     "no-canary",
		Category: otherGroup,
		Usage:    "skip the canary pod, which checks by its kernel that pods run in a VM",
	}
	versionFlag = &cli.BoolFlag{Name: "version", Category: otherGroup, Usage: "print podchurn's version"}
)

// clusterFlags are those of every command that creates pods.
var clusterFlags = []cli.Flag{
	ignorePressureFlag, workersFlag, seedFlag, runIDFlag, podTemplateFlag, createClaimsFlag, expectExitFlag,
	expectExitOnTermFlag, imageFlag, pullSecretFlag, serviceAccountFlag, labelFlag, annotationFlag, requestsFlag, limitsFlag,
	kubeconfigFlag, contextFlag, namespaceFlag, runtimeClassFlag, expectClassFlag, nodeFlag, nodeSelectorFlag,
	tolerationFlag, simulateFlag, simulateFaultFlag, startTimeoutFlag, deleteTimeoutFlag, outageLimitFlag,
	allowFlag, knownFlag, allowHostKernelFlag, nodeAgentFlag, outFlag, configFlag, jsonFlag, verboseFlag, dryRunFlag, noCanaryFlag,
}
