package cli

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/session"
	"podchurn/internal/input"
	"podchurn/internal/known"
	"podchurn/internal/model"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

const maxRunIDLength = 48

// runConfig reads what all commands that create pods share. It leaves errors in c.err.
func (c *call) runConfig(kind model.RunKind, shard *model.Shard) *run.Config {
	config := &run.Config{Kind: kind, NoCanary: c.isOn(noCanaryFlag), Simulated: c.isOn(simulateFlag) || c.isSet(simulateFaultFlag)}
	config.Plan = cluster.Plan{
		RunID: cmp.Or(c.runID(), time.Now().UTC().Format("20060102-150405-")+run.Token()), Shard: shard,
		Namespace: c.namespace(), Pods: c.podOptions(), StartTimeout: c.duration(startTimeoutFlag, time.Second),
	}
	config.Load.Workers = int(c.integer(workersFlag, 1, 2000))
	config.Load.MaxInFlight = int(c.integer(maxInFlightFlag, 1, 1_000_000))
	config.Judging = run.Judging{
		DeleteTimeout: c.duration(deleteTimeoutFlag, time.Second), OutageLimit: c.duration(outageLimitFlag, time.Second),
		ExpectClass: c.text(expectClassFlag), Thresholds: c.thresholds(), Allow: c.allowances(),
		FailFast: c.isOn(failFastFlag), NodeChecks: c.isOn(nodeChecksFlag), IgnorePressure: c.isOn(ignorePressureFlag),
		Known: c.knownIssues(), AllowHostKernel: c.isOn(allowHostKernelFlag),
	}
	if c.isOn(nodeAgentFlag) {
		// An agent must outlast any outage that the run does.
		config.Plan.AgentIdle = config.OutageLimit + time.Minute
		if config.Simulated {
			c.fail(nodeAgentFlag, "a simulated cluster has no node to inspect; leave it or --simulate out")
		}
	}

	var seedWords []string
	config.Load.Seed = c.integer(seedFlag, 0, math.MaxInt64)
	if !c.isSet(seedFlag) {
		config.Load.Seed = rand.Int64N(1e9) //nolint:gosec // It is no secret.
		seedWords = []string{"--seed", strconv.FormatInt(config.Load.Seed, 10)}
	}
	cleanup := []string{c.App.Name, "cleanup", "--run-id", config.Plan.RunID}
	cleanup = append(cleanup, c.formatFlags(kubeconfigFlag, contextFlag, namespaceFlag)...)
	config.Output = run.Output{
		Terminal: c.terminal(), Dir: cmp.Or(c.text(outFlag), defaultDir(config.Plan.RunID, shard)),
		Record: c.text(recordFlag), Window: c.duration(windowFlag, time.Second),
		Version: buildVersion(), Command: c.repeatCommand(seedWords...), CleanupCommand: strings.Join(cleanup, " "),
	}
	return config
}

// artifactsDir is where a CI system collects files, or "".
func artifactsDir() string { return cmp.Or(os.Getenv("ARTIFACTS"), os.Getenv("ARTIFACT_DIR")) }

func resultsDir() string { return cmp.Or(artifactsDir(), "results") }

func defaultDir(runID string, shard *model.Shard) string {
	dir := filepath.Join(resultsDir(), runID)
	if artifactsDir() != "" {
		dir = filepath.Join(resultsDir(), "podchurn-"+runID)
	}
	if shard != nil {
		dir = filepath.Join(dir, fmt.Sprint("shard-", shard.Index))
	}
	return dir
}

func (c *call) runID() string {
	want := fmt.Sprintf("an id of up to %d lower-case letters, digits and inner dashes", maxRunIDLength)
	return parsed(c, runIDFlag, want, func(id string) (string, bool) {
		return id, len(id) <= maxRunIDLength && len(validation.IsDNS1123Label(id)) == 0
	})
}

func (c *call) namespace() string {
	return parsed(c, namespaceFlag, "a namespace's name: use lower-case letters, digits and inner dashes", func(name string) (string, bool) {
		return name, len(validation.IsDNS1123Label(name)) == 0
	})
}

func (c *call) thresholds() []stats.Threshold {
	var thresholds []stats.Threshold
	for _, text := range c.texts(thresholdFlag) {
		threshold, err := stats.ParseThreshold(text)
		switch window := c.duration(windowFlag, time.Second); {
		case err != nil:
			c.fail(thresholdFlag, "%w", err)
		case threshold.Period() > 0 && window == 0:
			c.fail(thresholdFlag, "%s: each step is judged whole; leave the @ out", threshold)
		case threshold.Period() > 0 && threshold.Period() < window:
			c.fail(thresholdFlag, "%s: the period after @ is shorter than a window; lengthen it, or shorten --window", threshold)
		case !slices.Contains(thresholds, threshold):
			thresholds = append(thresholds, threshold)
		}
	}
	return thresholds
}

func (c *call) knownIssues() (issues []model.KnownIssue) {
	for _, path := range c.texts(knownFlag) {
		more, err := known.Read(path, time.Now())
		if err != nil {
			c.fail(knownFlag, "%w", err)
		}
		// A file with no entries still replaces those of a recording.
		issues = append(append([]model.KnownIssue{}, issues...), more...)
	}
	return issues
}

func (c *call) allowances() map[string]float64 {
	allow := map[string]float64{}
	for _, text := range c.texts(allowFlag) {
		rule, rate, hasRate := strings.Cut(text, "=")
		if err := checkRule(rule); err != nil {
			c.fail(allowFlag, "%w", err)
		}
		allow[rule] = 1
		if hasRate {
			var err error
			allow[rule], err = stats.ParseShare(rate)
			if err != nil {
				c.fail(allowFlag, "%w", err)
			}
		}
	}
	return allow
}

func checkRule(name string) error {
	if _, ok := verify.RuleNamed(name); !ok {
		return fmt.Errorf("no rule is called %q%s; \"podchurn rules\" lists them", name, input.Suggest(name, verify.RuleNames()))
	}
	return nil
}

func (c *call) connect() (*kube.Client, error) {
	access := kube.Config{Kubeconfig: c.text(kubeconfigFlag), Context: c.text(contextFlag), UserAgent: "podchurn"}
	if c.err != nil {
		return nil, c.err
	}
	return kube.Connect(access)
}

// clusterAction is the part of a command that needs a cluster. It returns the exit code.
type clusterAction func(run.Stops, run.Cluster) (int, error)

func defaultWorkers(load *run.LoadFlags) int {
	const fewest, most, podsPerWorker = 16, 128, 4
	if load.AutoRate != nil {
		return most
	}
	peakQPS := max(load.QPS, load.Shape.RampTo)
	workers := max(int(peakQPS), load.Shape.Burst) / podsPerWorker
	return min(max(workers, fewest), most)
}

// runOnCluster completes the config with the mix, and calls do with the cluster to run it on, unless
// this is a dry run. simulation is used only with --simulate.
func (c *call) runOnCluster(config *run.Config, mix []scenario.Weighted, simulation sim.Config, do clusterAction) (int, error) {
	config.Plan.Mix = mix
	config.Plan.RuntimeClass = c.runtimeClass(mix)
	config.Load.Workers = cmp.Or(config.Load.Workers, defaultWorkers(&config.Load))
	simulation.Seed = config.Load.Seed
	simulation.Fault = parsed(c, simulateFaultFlag, fmt.Sprint("one of ", sim.Faults), func(text string) (sim.Fault, bool) {
		return sim.Fault(text), slices.Contains(sim.Faults, sim.Fault(text))
	})
	var target run.Cluster = sim.New(simulation)
	if !config.Simulated {
		client, err := c.connect()
		if err != nil {
			return 0, err
		}
		target = session.Cluster{Client: client}
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.isOn(dryRunFlag) {
		return c.dryRun(target, config)
	}
	return do(c.CatchSignals(), target)
}

func (c *call) dryRun(target run.Cluster, config *run.Config) (int, error) {
	objects, err := run.DryRun(c.CatchSignals(), target, config)
	if err != nil {
		return 0, err
	}
	text, err := scenario.YAML(objects...)
	fmt.Fprint(c.Stdout, text)
	return exitPass, err
}
