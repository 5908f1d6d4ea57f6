package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "Run each scenario once, to its end.",
		Description: `# Run every scenario
podchurn check
# Run each probe scenario three times
podchurn check --scenario probes --count 3
# Try your own scenario
podchurn check --scenario-file mine.yaml`,
		Flags: slices.Concat(
			[]cli.Flag{
				withUsage(countFlag, "1", "pods of each scenario"),
				withUsage(qpsFlag, "2", "the maximum number of pods to create each second"),
				withUsage(maxInFlightFlag, "", "pods at a time (default 16 per node, if they fit)"),
				&cli.StringSliceFlag{Name: scenarioFlag.Name, Category: podsGroup, Usage: "`NAME[:WEIGHT]` a scenario or a group (default all)"},
				skipScenarioFlag, scenarioFileFlag,
			},
			clusterFlags,
			[]cli.Flag{versusFlag, grpcImageFlag, thresholdFlag, failFastFlag, nodeChecksFlag, windowFlag, recordFlag, fullFlag},
		),
		Action: action(0, 0, runCheck),
	}
}

func runCheck(c *call) (int, error) {
	config := c.runConfig(model.Check, nil)
	c.replaceAutoRate(qpsFlag.Value)
	config.Load.QPS = c.rate(qpsFlag)
	config.Load.Rounds = int(c.integer(countFlag, 1, 100_000))
	return c.churn(config, scenario.Builtin().Names()...)
}
