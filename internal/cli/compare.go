package cli

import (
	"podchurn/internal/compare"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
)

var (
	minChangeFlag        = &option{name: "min-change", group: judgingGroup, value: "SHARE", fallback: "25%", usage: "the smallest rise in a rate or a latency that is a regression"}
	minLatencyChangeFlag = &option{name: "min-latency-change", group: judgingGroup, value: "DURATION", fallback: "500ms", usage: "a latency must also rise by this much"}
)

func compareCommand() *command {
	return &command{
		name: "compare", arguments: "BASE NEW", summary: "Find regressions between two result folders.",
		examples: [][2]string{
			{"podchurn compare results/monday results/tuesday", "Exit 1 for a regression, and 3 if the runs cannot be compared fairly"},
		},
		options: []*option{minChangeFlag, minLatencyChangeFlag, outFlag.reworded("", "write compare.json, report.html and summary.md here (default none)"), configFlag, jsonFlag},
		run:     runCompare,
	}
}

func runCompare(c *call) (int, error) {
	if err := c.wantArguments(2, 2); err != nil {
		return 0, err
	}
	sizes := compare.Sizes{Relative: c.share(minChangeFlag), Latency: model.Duration(c.duration(minLatencyChangeFlag, 0))}
	out, terminal := c.text(outFlag), c.terminal()
	if c.err != nil {
		return 0, c.err
	}
	base, err := result.LoadAll(result.Folders(c.arguments[:1]))
	if err != nil {
		return 0, err
	}
	next, err := result.LoadAll(result.Folders(c.arguments[1:]))
	if err != nil {
		return 0, err
	}
	comparison, err := compare.Compare(&base.Summary, &next.Summary, sizes)
	if err == nil && out != "" {
		err = report.WriteComparison(out, comparison)
	}
	if err != nil {
		return 0, err
	}
	return conclude(c, terminal, outcome{document: report.OfComparison(comparison), dir: out}, comparison)
}
