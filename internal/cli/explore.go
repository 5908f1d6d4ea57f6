package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/shell"
	"podchurn/internal/sim"
)

var historyFlag = &cli.StringFlag{
	Name:     "history",
	Category: loadGroup,
	Usage:    "`DIR` where what is learned is kept, for the next run to go on from (default explore-history, beside the default --out)",
}

const defaultExploration = 10 * time.Minute

func exploreCommand() *cli.Command {
	ownPodFlags := []cli.Flag{podTemplateFlag, createClaimsFlag, expectExitFlag, expectExitOnTermFlag}
	return &cli.Command{
		Name: "explore", Usage: "Generate pods to find new bugs, and shrink each to the minimal pod that shows it.",
		Description: `# Search for an hour. The next run goes on from there
podchurn explore --duration 1h --seed 7
# Look for leaks too, and keep off what has been reported
podchurn explore --duration 8h --node-agent --known known.yaml
# Kill the shim of one pod in ten, at some moment of its life
podchurn explore --duration 1h --node-agent --chaos kill-shim=10%`,
		Flags: slices.Concat(
			[]cli.Flag{
				withUsage(durationFlag, "", "how long pods are sent; those in flight then run to their end (default 10m, or no limit with --count)"),
				withUsage(countFlag, "", "stop after generating this many pods; those that try a finding again are extra"),
				withUsage(qpsFlag, "2", "the maximum number of pods to create each second"),
				withUsage(maxInFlightFlag, "", "pods at a time (default 16 per node, if they fit)"),
				historyFlag, chaosFlag,
			},
			slices.DeleteFunc(slices.Clone(clusterFlags), func(flag cli.Flag) bool { return slices.Contains(ownPodFlags, flag) }),
			[]cli.Flag{failFastFlag, recordEachFlag, fullFlag},
		),
		Action: action(0, 0, runExplore),
	}
}

func runExplore(c *call) (int, error) {
	config := c.runConfig(model.Explore, nil)
	c.replaceAutoRate(qpsFlag.Value)
	config.Load.QPS = c.rate(qpsFlag)
	config.Load.Count = int(c.integer(countFlag, 1, 1e9))
	config.Load.Duration = c.duration(durationFlag, time.Second)
	if config.Load.Count == 0 {
		config.Load.Duration = cmp.Or(config.Load.Duration, defaultExploration)
	}
	c.readChaos(&config.Plan)
	c.checkInNamespace(pullSecretFlag, scenario.Secret, nil)
	c.checkInNamespace(serviceAccountFlag, scenario.ServiceAccount, nil)
	options := run.ExploreOptions{
		HistoryDir:   cmp.Or(c.text(historyFlag), filepath.Join(resultsDir(), "explore-history")),
		AddsDefault:  c.text(runtimeClassFlag) != model.NoRuntimeClass && !c.isSet(expectClassFlag),
		CheckCommand: c.checkCommand,
	}
	mix := run.ExploreMix(config.Plan.StartTimeout)
	return c.runOnCluster(config, mix, sim.Config{Events: true}, func(stops run.Stops, target run.Cluster) (int, error) {
		r, err := run.Explore(stops, target, config, options)
		if err != nil {
			return 0, err
		}
		return conclude(c, config.Terminal, report.OfRun(r), config.Dir, r.Summary.Interrupted, &r.Summary)
	})
}

// checkCommand runs a scenario file as this call runs its pods. It goes into bug reports, so it names no context.
func (c *call) checkCommand(path string) string {
	flags := slices.DeleteFunc(slices.Clone(clusterFlags), func(flag cli.Flag) bool {
		return slices.Contains(localFlags, flag) || slices.Contains([]cli.Flag{contextFlag, seedFlag, allowFlag, knownFlag}, flag)
	})
	words := []string{"podchurn", "check", "--scenario-file", shell.Quote(path)}
	return strings.Join(append(words, c.formatFlags(flags...)...), " ")
}
