package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"podchurn/internal/report"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
)

func scenariosCommand() *cli.Command {
	return &cli.Command{
		Name: "scenarios", ArgsUsage: "[NAME...]", Usage: "List the scenarios, or print some as YAML.",
		Description: `# List them
podchurn scenarios
# Start a scenario of your own from a built-in one
podchurn scenarios graceful > mine.yaml`,
		Flags: []cli.Flag{&cli.StringSliceFlag{
			Name:      scenarioFileFlag.Name,
			Category:  podsGroup,
			TakesFile: true,
			KeepSpace: true,
			Usage:     "`FILE` add your own scenarios, which also checks them",
		}},
		Action: action(0, unlimitedArgs, runScenarios),
	}
}

func runScenarios(c *call) (int, error) {
	own := c.userPods(&run.Config{})
	catalog := scenario.Builtin().With(own)
	chosen, err := catalog.Mix(c.Args().Slice())
	if err := cmp.Or(c.err, err); err != nil {
		return 0, err
	}
	if len(chosen) == 0 {
		c.terminal().Print(listScenarios(catalog))
	}
	for i, s := range chosen {
		text, err := s.YAML()
		if err != nil {
			return 0, err
		}
		if i > 0 {
			text = "---\n" + text
		}
		fmt.Fprint(c.Stdout, text)
	}
	return exitPass, nil
}

func listScenarios(catalog scenario.Catalog) *report.Document {
	d := &report.Document{}
	for _, s := range catalog {
		title := cmp.Or(s.Group, "in no group")
		i := slices.IndexFunc(d.Sections, func(section report.Section) bool { return section.Title == title })
		if i < 0 {
			i = len(d.Sections)
			d.Sections = append(d.Sections, report.Section{Title: title, Table: &report.Table{Head: []string{"scenario", "what it does"}}})
		}
		d.Sections[i].Table.Rows = append(d.Sections[i].Table.Rows, []string{s.Name, s.Description})
	}
	return d
}
