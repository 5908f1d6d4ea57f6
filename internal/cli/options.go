package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"podchurn/internal/scenario"
)

// The groups of flags, in the order of --help.
const (
	loadGroup    = "Load"
	sizingGroup  = "Sizing"
	podsGroup    = "Pods"
	whereGroup   = "Where"
	judgingGroup = "Judging"
	otherGroup   = "Other"
)

var groups = []string{loadGroup, sizingGroup, podsGroup, whereGroup, judgingGroup, otherGroup}

// option is a flag. All values are taken as text and parsed in one place, so that a flag, a
// variable and a config file are held to the same rules.
type option struct {
	name, alias, group string
	// value is the placeholder in --help. A switch has none.
	value, fallback, usage string
	// A list may be repeated, and unless it holds paths, separated by commas.
	list, paths bool
	// local options belong to one run on one machine, so a command that repeats it leaves them out.
	local bool
}

func (o *option) flag() cli.Flag {
	aliases := strings.Fields(o.alias)
	switch {
	case o.value == "":
		return &cli.BoolFlag{Name: o.name, Aliases: aliases}
	case o.list:
		return &cli.StringSliceFlag{Name: o.name, Aliases: aliases, KeepSpace: true}
	default:
		return &cli.StringFlag{Name: o.name, Aliases: aliases}
	}
}

func (o *option) variable() string {
	return "PODCHURN_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

func (o *option) describe() string {
	text := o.usage
	if o.list {
		text += "; repeatable"
	}
	if o.fallback != "" {
		text += " (default " + o.fallback + ")"
	}
	return text
}

// reworded returns the same flag as one command describes it.
func (o option) reworded(fallback, usage string) *option {
	o.fallback, o.usage = fallback, usage
	return &o
}

func (c *command) option(name string) *option {
	if i := slices.IndexFunc(c.options, func(o *option) bool { return o.name == name || o.alias == name && name != "" }); i >= 0 {
		return c.options[i]
	}
	return nil
}

func (c *command) flagNames() []string {
	var names []string
	for _, o := range c.options {
		names = append(names, "--"+o.name)
	}
	return names
}

// anyOption finds a flag of any command.
func anyOption(name string) *option {
	for _, c := range commands() {
		if o := c.option(name); o != nil {
			return o
		}
	}
	return nil
}

// The flags that several commands share.
var (
	countFlag       = &option{name: "count", group: loadGroup, value: "N", usage: "stop after creating this many pods"}
	workersFlag     = &option{name: "workers", group: loadGroup, value: "N", usage: "concurrent creates, and as many deletes (default from the rate: 16 to 128)"}
	maxInFlightFlag = &option{name: "max-in-flight", group: loadGroup, value: "N", usage: "cap on pods between create and gone (default 80% of the room on the nodes and in the quota, or 100)"}
	seedFlag        = &option{name: "seed", group: loadGroup, value: "N", usage: "seed of the mix and the delete times (default random)"}
	runIDFlag       = &option{name: "run-id", group: loadGroup, value: "ID", local: true, usage: "label of the run's pods (default from the time)"}

	scenarioFlag       = &option{name: "scenario", group: podsGroup, value: "NAME[:WEIGHT]", list: true, usage: "a scenario or a group, whose members share its weight (default churn)"}
	scenarioFileFlag   = &option{name: "scenario-file", group: podsGroup, value: "FILE", list: true, paths: true, usage: "your own scenarios, which are the mix unless --scenario is given"}
	podTemplateFlag    = &option{name: "pod-template", group: podsGroup, value: "FILE", list: true, paths: true, usage: "your own pods: a Pod, Deployment, Job, CronJob, StatefulSet or DaemonSet"}
	expectExitFlag     = &option{name: "expect-exit", group: podsGroup, value: "CONTAINER=CODE", list: true, usage: "the code that a container exits with by itself, or never"}
	imageFlag          = &option{name: "image", group: podsGroup, value: "IMAGE", fallback: scenario.DefaultImage, usage: "a busybox image"}
	grpcImageFlag      = &option{name: "grpc-image", group: podsGroup, value: "IMAGE", fallback: scenario.DefaultGRPCImage, usage: "image of the gRPC probe scenarios"}
	pullSecretFlag     = &option{name: "image-pull-secret", group: podsGroup, value: "NAME", list: true, usage: "a pull secret in the --namespace"}
	serviceAccountFlag = &option{name: "service-account", group: podsGroup, value: "NAME", usage: "the pods' ServiceAccount in the --namespace"}
	labelFlag          = &option{name: "label", group: podsGroup, value: "KEY=VALUE", list: true, usage: "a label for the pods"}
	requestsFlag       = &option{name: "requests", group: podsGroup, value: "NAME=AMOUNT", list: true, usage: "requests of scenarios' containers that set none (default cpu=5m,memory=10Mi)"}
	limitsFlag         = &option{name: "limits", group: podsGroup, value: "NAME=AMOUNT", list: true, usage: "limits of containers that set none, for a quota that demands them"}

	kubeconfigFlag   = &option{name: "kubeconfig", group: whereGroup, value: "FILE", local: true, usage: "the kubeconfig (default as kubectl: KUBECONFIG, ~/.kube/config, in-cluster)"}
	contextFlag      = &option{name: "context", group: whereGroup, value: "NAME", usage: "the kubeconfig's context (default the current one)"}
	namespaceFlag    = &option{name: "namespace", alias: "n", group: whereGroup, value: "NAME", usage: "an existing namespace (default a new one, removed at the end)"}
	runtimeClassFlag = &option{name: "runtime-class", group: whereGroup, value: "NAME|none", usage: "the pods' RuntimeClass (default the one Kata class that a node can run)"}
	expectClassFlag  = &option{name: "expect-runtime-class", group: whereGroup, value: "NAME", usage: "the class that pods must end up with, where a webhook injects it"}
	nodeFlag         = &option{name: "node", group: whereGroup, value: "NAME", list: true, usage: "use only this node"}
	nodeSelectorFlag = &option{name: "node-selector", group: whereGroup, value: "KEY=VALUE", list: true, usage: "use only nodes with this label"}
	tolerationFlag   = &option{name: "toleration", group: whereGroup, value: "KEY[=VALUE][:EFFECT]", list: true, usage: "tolerate this taint"}
	simulateFlag     = &option{name: "simulate", group: whereGroup, usage: "use a cluster in memory, to try podchurn out"}
	faultFlag        = &option{name: "simulate-fault", group: whereGroup, value: "FAULT", usage: "simulate a runtime that lies: exit-code-9, false-success, never-starts or never-stops"}

	startTimeoutFlag  = &option{name: "start-timeout", group: judgingGroup, value: "DURATION", fallback: "5m", usage: "how long a bound pod may take to start"}
	deleteTimeoutFlag = &option{name: "delete-timeout", group: judgingGroup, value: "DURATION", fallback: "5m", usage: "how long past its grace period a pod may take to go"}
	outageLimitFlag   = &option{name: "outage-limit", group: judgingGroup, value: "DURATION", fallback: "5m", usage: "how long the API server may be lost before the run stops as inconclusive"}
	thresholdFlag     = &option{name: "threshold", group: judgingGroup, value: "LIMIT", list: true, usage: "fail beyond a limit such as 'start.p99<5s', 'anomalies<1%' or 'apiErrors<1%'; add @10m for every 10 minutes"}
	allowFlag         = &option{name: "allow", group: judgingGroup, value: "RULE[=RATE]", list: true, usage: "do not fail for a known bug, up to a rate such as 2%"}
	failFastFlag      = &option{name: "fail-fast", group: judgingGroup, usage: "stop at the first violation that is not allowed"}
	nodeChecksFlag    = &option{name: "node-checks", group: judgingGroup, usage: "read the kubelets' metrics to find leaks; needs get on nodes/proxy"}

	outFlag      = &option{name: "out", group: otherGroup, value: "DIR", local: true, usage: "the result folder (default results/RUN-ID, or under $ARTIFACTS or $ARTIFACT_DIR)"}
	configFlag   = &option{name: "config", group: otherGroup, value: "FILE", local: true, usage: "a YAML file of flags"}
	jsonFlag     = &option{name: "json", group: otherGroup, local: true, usage: "print the result as JSON, alone on standard output"}
	windowFlag   = &option{name: "window", group: otherGroup, value: "DURATION", fallback: "10s", usage: "how often results are saved"}
	recordFlag   = &option{name: "record", group: otherGroup, value: "FILE", local: true, usage: "save all that is observed, for podchurn verify; .gz is compressed"}
	dryRunFlag   = &option{name: "dry-run", group: otherGroup, local: true, usage: "stop after the server-side dry run, and print the pods"}
	noCanaryFlag = &option{name: "no-canary", group: otherGroup, usage: "send no canary pod, and so leave the VM check out"}
	versionFlag  = &option{name: "version", group: otherGroup, local: true, usage: "print podchurn's version"}
)

// clusterOptions are those of every command that makes pods.
func clusterOptions() []*option {
	return []*option{
		workersFlag, seedFlag, runIDFlag,
		podTemplateFlag, expectExitFlag, imageFlag, pullSecretFlag, serviceAccountFlag, labelFlag, requestsFlag, limitsFlag,
		kubeconfigFlag, contextFlag, namespaceFlag, runtimeClassFlag, expectClassFlag, nodeFlag, nodeSelectorFlag, tolerationFlag, simulateFlag, faultFlag,
		startTimeoutFlag, deleteTimeoutFlag, outageLimitFlag, allowFlag,
		outFlag, configFlag, jsonFlag, dryRunFlag, noCanaryFlag,
	}
}
