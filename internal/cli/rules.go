package cli

import (
	"strings"

	"podchurn/internal/report"
	"podchurn/internal/verify"
)

func rulesCommand() *command {
	return &command{
		name: "rules", arguments: "[NAME]", summary: "List the rules, or explain one.",
		examples: [][2]string{
			{"podchurn rules", "List them"},
			{"podchurn rules raw-signal-exit", "Explain one, with its likely cause and its public reports"},
		},
		run: runRules,
	}
}

func runRules(c *call) (int, error) {
	if err := c.wantArguments(0, 1); err != nil {
		return 0, err
	}
	section := report.Section{Title: "A violation fails a run. A warning is counted and shown.", Table: &report.Table{Head: []string{"rule", "level", "fires when"}}}
	for _, rule := range verify.Rules {
		section.Table.Rows = append(section.Table.Rows, []string{rule.Name, string(rule.Severity), rule.Summary})
	}
	if len(c.arguments) == 1 {
		if err := checkRule(c.arguments[0]); err != nil {
			return 0, err
		}
		rule := verify.RuleNamed(c.arguments[0])
		section = report.Section{
			Title: rule.Name + " (" + string(rule.Severity) + ")",
			Text:  []string{rule.Summary, "Likely cause: " + rule.Cause, "It needs " + string(rule.Needs) + "."},
		}
		for _, bug := range rule.Reports {
			section.Text = append(section.Text, "Reported in https://github.com/"+strings.Replace(bug, "#", "/issues/", 1))
		}
	}
	c.terminal().Print(&report.Document{Sections: []report.Section{section}})
	return exitPass, nil
}
