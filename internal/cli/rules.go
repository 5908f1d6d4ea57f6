package cli

import (
	"github.com/urfave/cli/v2"

	"podchurn/internal/report"
	"podchurn/internal/verify"
)

func rulesCommand() *cli.Command {
	return &cli.Command{
		Name: "rules", ArgsUsage: "[NAME]", Usage: "List the rules, or explain one.",
		Description: `# List them
podchurn rules
# Explain one, with its likely cause and its public reports
podchurn rules raw-signal-exit`,
		Action: action(0, 1, runRules),
	}
}

func runRules(c *call) (int, error) {
	section := report.Section{
		Title: "A violation fails a run. A warning is counted and shown.",
		Table: &report.Table{Head: []string{"rule", "level", "fires when"}},
	}
	for _, rule := range verify.Rules {
		section.Table.Rows = append(section.Table.Rows, []string{rule.Name, string(rule.Severity), rule.Summary})
	}
	if c.NArg() == 1 {
		if err := checkRule(c.Args().Get(0)); err != nil {
			return 0, err
		}
		rule, _ := verify.RuleNamed(c.Args().Get(0))
		section = report.Section{
			Title: rule.Name + " (" + string(rule.Severity) + ")",
			Text:  []string{rule.Summary, "Expected: " + rule.Expected, "Likely cause: " + rule.Cause, "It needs " + rule.Needs + "."},
		}
		for _, link := range rule.Links() {
			section.Text = append(section.Text, "Reported in "+link)
		}
	}
	c.terminal().Print(&report.Document{Sections: []report.Section{section}})
	return exitPass, nil
}
