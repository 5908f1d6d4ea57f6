package cli

import (
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/scenario"
	"podchurn/internal/verify"
)

// completeCommand is what the shell calls. urfave/cli's own completion puts a flag at the end
// of the line, and after a "--" would start the run itself.
const completeCommand = "__complete"

const bashCompletion = `_podchurn() {
  local IFS=$'\n'
  COMPREPLY=($("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:$COMP_CWORD}"))
}
complete -o default -F _podchurn podchurn kubectl-podchurn
`

var completionScripts = map[string]string{
	"bash": bashCompletion,
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion,
	"fish": "complete -c podchurn -a '(podchurn __complete (commandline -opc)[2..] (commandline -ct | string collect -a))'\n",
}

func completionCommand() *command {
	return &command{
		name: "completion", arguments: "bash|zsh|fish", summary: "Print a script for shell completion.",
		examples: [][2]string{{"source <(podchurn completion bash)", "Complete commands, flags, scenarios and rules"}},
		run: func(c *call) (int, error) {
			if err := c.wantArguments(1, 1); err != nil {
				return 0, err
			}
			script, ok := completionScripts[c.arguments[0]]
			if !ok {
				return 0, fmt.Errorf("there is no completion for %q; choose bash, zsh or fish", c.arguments[0])
			}
			_, err := fmt.Fprint(c.Stdout, script)
			return exitPass, err
		},
	}
}

// complete returns what the last of words may become. With nothing, the shell offers files.
func complete(words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	partial, before := words[len(words)-1], words[:len(words)-1]
	c, previous := churnCommand(), (*option)(nil)
	if i := slices.IndexFunc(before, func(word string) bool { return slices.Contains(commandNames(), word) }); i >= 0 {
		c = commandNamed(before[i])
	}
	if n := len(before); n > 0 && strings.HasPrefix(before[n-1], "-") {
		previous = c.option(strings.TrimLeft(before[n-1], "-"))
	}
	var choices []string
	switch takesValue := previous != nil && previous.value != ""; {
	case takesValue && previous.name == scenarioFlag.name:
		choices = scenarioChoices()
	case takesValue && previous.name == allowFlag.name:
		choices = verify.RuleNames()
	case takesValue:
	case strings.HasPrefix(partial, "-"):
		choices = append(c.flagNames(), "--help")
	case c.name == "":
		choices = commandNames()
	case c.name == "scenarios":
		choices = scenarioChoices()
	case c.name == "rules":
		choices = verify.RuleNames()
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, partial) })
}

func scenarioChoices() []string {
	catalog, _ := scenario.Builtin() // Completion has nowhere to put an error.
	choices := catalog.Names()
	for _, s := range catalog {
		if !slices.Contains(choices, s.Group) {
			choices = append(choices, s.Group)
		}
	}
	return choices
}
