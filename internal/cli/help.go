package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/urfave/cli/v2"
)

const helpWidth, flagColumn = 100, 32

// essentialFlags are all that a first run needs. The main command's help has them on its first screen.
var essentialFlags = []cli.Flag{qpsFlag, durationFlag, contextFlag, namespaceFlag, runtimeClassFlag, imageFlag, outFlag, simulateFlag}

const exitCodes = "Exit codes: 0 pass, 1 fail, 2 could not start, 3 inconclusive, 130 interrupted with no failure.\n"

// help opens with examples, and lists the flags by group. urfave's own template would sort both
// the groups and their flags by name, and put the rate and the duration on the second screen.
func help(command *cli.Command, program string) string {
	indented := strings.NewReplacer("\npodchurn", "\n  "+program, "\n", "\n  ").Replace
	examples, moreExamples, _ := strings.Cut(command.Description, "\n\n")
	flags, isMain := command.Flags, command.Name == ""

	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nExamples:\n  %s\n", command.Usage, indented(examples))
	if isMain {
		text.WriteString(describeFlags("A first run", essentialFlags) + "\n" + exitCodes)
		flags = slices.DeleteFunc(slices.Clone(flags), func(flag cli.Flag) bool { return flagNamed(essentialFlags, nameOf(flag)) != nil })
	}
	fmt.Fprintf(&text, "\nUsage:\n  %s\n", strings.TrimSpace("{{.HelpName}} [flags] "+command.ArgsUsage))
	if isMain {
		text.WriteString("  {{.HelpName}} COMMAND [flags]\n\nCommands:\n{{range .VisibleCommands}}  {{printf `%-12s` .Name}}{{.Usage}}\n{{end}}")
	}
	if moreExamples != "" {
		fmt.Fprintf(&text, "\nMore examples:\n  %s\n", indented(moreExamples))
	}
	for _, group := range groups {
		text.WriteString(describeFlags(group, slices.DeleteFunc(slices.Clone(flags), func(flag cli.Flag) bool {
			member, ok := flag.(cli.CategorizableFlag)
			return !ok || member.GetCategory() != group
		})))
	}
	if flagNamed(flags, configFlag.Name) != nil {
		text.WriteString("\nA flag can also come from a variable (--max-in-flight is PODCHURN_MAX_IN_FLIGHT), or else from --config.\n")
		if !isMain {
			text.WriteString(exitCodes)
		}
	}
	return text.String()
}

// describeFlags returns "" for none.
func describeFlags(heading string, flags []cli.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n" + heading + ":\n")
	indent := "\n" + strings.Repeat(" ", flagColumn)
	for _, flag := range flags {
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
		fmt.Fprintf(&text, "%-*s%s\n", flagColumn, head, strings.ReplaceAll(wordwrap.WrapString(usage, helpWidth-flagColumn), "\n", indent))
	}
	return text.String()
}
