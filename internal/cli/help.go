package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

func (c *command) usage(program string) string {
	return strings.Join(strings.Fields(program+" "+c.name+" [flags] "+c.arguments), " ")
}

// help opens with examples, and lists the flags by group, in the order in which they are declared.
func (c *command) help(program string) string {
	const width, flagColumn = 100, 32
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nExamples:\n", c.summary)
	for _, example := range c.examples {
		fmt.Fprintf(&text, "  # %s\n  %s\n", example[1], strings.ReplaceAll(example[0], "podchurn", program))
	}
	fmt.Fprintf(&text, "\nUsage:\n  %s\n", c.usage(program))
	if c.name == "" {
		fmt.Fprintf(&text, "  %s COMMAND [flags]\n\nCommands:\n", program)
		for _, other := range commands()[1:] {
			fmt.Fprintf(&text, "  %-12s%s\n", other.name, other.summary)
		}
	}
	for _, group := range groups {
		members := slices.DeleteFunc(slices.Clone(c.options), func(o *option) bool { return o.group != group })
		if len(members) > 0 {
			fmt.Fprintf(&text, "\n%s:\n", group)
		}
		for _, o := range members {
			head, indent := "  --"+o.name+" "+o.value, "\n"+strings.Repeat(" ", flagColumn)
			if o.alias != "" {
				head = "  -" + o.alias + "," + head[1:]
			}
			if len(head) >= flagColumn {
				head += indent
			}
			fmt.Fprintf(&text, "%-*s%s\n", flagColumn, head, strings.ReplaceAll(wordwrap.WrapString(o.describe(), width-flagColumn), "\n", indent))
		}
	}
	if slices.Contains(c.options, configFlag) {
		text.WriteString("\nA flag can also come from a variable (--max-in-flight is PODCHURN_MAX_IN_FLIGHT), or else from --config.\n" +
			"Exit codes: 0 pass, 1 fail, 2 could not start, 3 inconclusive, 130 interrupted with no failure.\n")
	}
	return text.String()
}
