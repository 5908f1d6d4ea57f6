package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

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

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "bash|zsh|fish", Usage: "Print a script for shell completion.",
		Description: `# Complete commands, flags, scenarios and rules
source <(podchurn completion bash)`,
		Action: action(1, 1, func(c *call) (int, error) {
			script, ok := completionScripts[c.Args().First()]
			if !ok {
				return 0, fmt.Errorf("there is no completion for %q; choose bash, zsh or fish", c.Args().First())
			}
			_, err := fmt.Fprint(c.Stdout, script)
			return exitPass, err
		}),
	}
}

// complete returns what the last of words may become. With nothing, the shell offers files.
func complete(words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	partial := words[len(words)-1]
	before := words[:len(words)-1]
	command := churnCommand()
	previous := ""
	for _, word := range before {
		if i := slices.Index(commandNames(), word); i >= 0 && command.Name == "" {
			command = subcommands()[i]
		}
		previous = word
	}
	var choices []string
	switch {
	case previous == "--scenario":
		choices = scenarioChoices()
	case previous == "--allow":
		choices = verify.RuleNames()
	case strings.HasPrefix(previous, "-") && takesValue(flagNamed(command.Flags, strings.TrimLeft(previous, "-"))):
	case strings.HasPrefix(partial, "-"):
		choices = append(flagNames(command.Flags, "--"), "--help")
	default:
		choices = argumentChoices(command)
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, partial) })
}

func argumentChoices(command *cli.Command) []string {
	switch command.Name {
	case "":
		return commandNames()
	case "scenarios":
		return scenarioChoices()
	case "rules":
		return verify.RuleNames()
	default:
		return nil
	}
}

func scenarioChoices() []string {
	catalog := scenario.Builtin()
	choices := catalog.Names()
	for _, s := range catalog {
		if !slices.Contains(choices, s.Group) {
			choices = append(choices, s.Group)
		}
	}
	return choices
}
