package cli

import (
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

func checkCommand() *command {
	return &command{
		name: "check", summary: "Run each scenario once, to its end.",
		examples: [][2]string{
			{"podchurn check", "Run every scenario"},
			{"podchurn check --scenario probes --count 3", "Run each probe scenario three times"},
			{"podchurn check --scenario-file mine.yaml", "Try your own scenario"},
		},
		options: slices.Concat(
			[]*option{
				countFlag.reworded("1", "pods of each scenario"),
				qpsFlag.reworded("2", "the most pods to create each second"),
				maxInFlightFlag.reworded("", "pods at a time (default 16 a node, room permitting)"),
				scenarioFlag.reworded("", "a scenario or a group (default all)"), scenarioFileFlag,
			},
			clusterOptions(),
			[]*option{grpcImageFlag, thresholdFlag, failFastFlag, nodeChecksFlag, windowFlag, recordFlag},
		),
		run: runCheck,
	}
}

func runCheck(c *call) (int, error) {
	if err := c.wantArguments(0, 0); err != nil {
		return 0, err
	}
	config := c.runConfig(model.Check, nil)
	config.Load.QPS, config.Load.Rounds, config.Load.KeepAll = c.rate(qpsFlag), int(c.whole(countFlag, 1, 100_000)), true
	mix, notes, err := c.mix(scenario.Catalog.Names)
	if err != nil {
		return 0, err
	}
	config.Notes = notes
	return c.churn(config, mix, sim.Config{})
}
