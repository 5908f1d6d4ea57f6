package cli

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/urfave/cli/v2"
)

// help opens with examples, and lists the flags by group. urfave's own template would sort both
// the groups and their flags by name, and put the rate and the duration on the second screen.
func help(command *cli.Command, program string) string {
	const width, flagColumn = 100, 32
	var text strings.Builder
	examples := strings.NewReplacer("\npodchurn", "\n  "+program, "\n", "\n  ").Replace(command.Description)
	fmt.Fprintf(&text, "%s\n\nExamples:\n  %s\n\nUsage:\n  %s\n", command.Usage, examples, strings.TrimSpace("{{.HelpName}} [flags] "+command.ArgsUsage))
	if command.Name == "" {
		text.WriteString("  {{.HelpName}} COMMAND [flags]\n\nCommands:\n{{range .VisibleCommands}}  {{printf `%-12s` .Name}}{{.Usage}}\n{{end}}")
	}
	for _, group := range groups {
		heading, indent := "\n"+group+":\n", "\n"+strings.Repeat(" ", flagColumn)
		for _, flag := range command.Flags {
			if member, ok := flag.(cli.CategorizableFlag); !ok || member.GetCategory() != group {
				continue
			}
			placeholder, usage := usageOf(flag)
			head := "  --" + nameOf(flag) + " " + placeholder
			if names := flag.Names(); len(names) > 1 {
				head = "  -" + names[1] + "," + head[1:]
			}
			if len(head) >= flagColumn {
				head += indent
			}
			if _, isList := flag.(*cli.StringSliceFlag); isList {
				usage += "; repeatable"
			}
			if described, ok := flag.(cli.DocGenerationFlag); ok && described.GetValue() != "" {
				usage += " (default " + strings.Trim(described.GetValue(), `"`) + ")"
			}
			fmt.Fprintf(&text, "%s%-*s%s\n", heading, flagColumn, head, strings.ReplaceAll(wordwrap.WrapString(usage, width-flagColumn), "\n", indent))
			heading = ""
		}
	}
	if flagNamed(command.Flags, configFlag.Name) != nil {
		text.WriteString("\nA flag can also come from a variable (--max-in-flight is PODCHURN_MAX_IN_FLIGHT), or else from --config.\n" +
			"Exit codes: 0 pass, 1 fail, 2 could not start, 3 inconclusive, 130 interrupted with no failure.\n")
	}
	return text.String()
}
