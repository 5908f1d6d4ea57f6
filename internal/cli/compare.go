package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"podchurn/internal/compare"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

var (
	minChangeFlag = &cli.StringFlag{
		Name:     "min-change",
		Category: judgingGroup,
		Value:    "25%",
		Usage:    "`SHARE` the smallest rise in a rate or a latency that is a regression",
	}
	minLatencyChangeFlag = &cli.StringFlag{
		Name:     "min-latency-change",
		Category: judgingGroup,
		Value:    "500ms",
		Usage:    "`DURATION` a latency must also rise by this much",
	}
)

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: "compare", ArgsUsage: "BASE NEW", Usage: "Find regressions between two result folders.",
		Description: `# Exit 1 for a regression, and 3 if the runs cannot be compared
podchurn compare results/monday results/tuesday`,
		Flags: []cli.Flag{
			minChangeFlag, minLatencyChangeFlag,
			withUsage(outFlag, "", "write compare.json, report.html and summary.md here (default none)"),
			configFlag, jsonFlag, verboseFlag,
		},
		Action: action(2, 2, runCompare),
	}
}

func runCompare(c *call) (int, error) {
	sizes := result.MinChange{Relative: c.share(minChangeFlag), Latency: model.Duration(c.duration(minLatencyChangeFlag, 0))}
	out := c.text(outFlag)
	terminal := c.terminal()
	base, baseErr := result.LoadSummaries(result.Folders(c.Args().Slice()[:1]), verdict.Decide)
	next, nextErr := result.LoadSummaries(result.Folders(c.Args().Tail()), verdict.Decide)
	if err := cmp.Or(c.err, baseErr, nextErr); err != nil {
		return 0, err
	}
	comparison, err := compare.Compare(base, next, sizes)
	if err == nil && out != "" {
		write := func(store *result.Store) error { return result.WriteJSON(store, result.CompareFile, comparison) }
		err = report.WriteNew(out, report.OfComparison(comparison), write)
	}
	if err != nil {
		return 0, err
	}
	for _, note := range comparison.Notes {
		terminal.Note(note)
	}
	return conclude(c, terminal, report.OfComparison(comparison), out, false, comparison)
}
