// Package cli turns flags into the configuration of a command, and its outcome into an exit code.
package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/urfave/cli/v2"
	"k8s.io/klog/v2"

	"podchurn/internal/input"
	"podchurn/internal/report"
	"podchurn/internal/run"
)

// The exit codes.
const (
	exitPass         = 0
	exitFail         = 1
	exitCannotStart  = 2
	exitInconclusive = 3
	exitInterrupted  = 130
)

// Process is what a command has of the operating system.
type Process struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// CatchSignals is called by the commands that have something to clean up.
	CatchSignals func() run.Stops
}

// command is one of podchurn's commands. The churn itself has no name.
type command struct {
	name, arguments, summary string
	// examples are command lines, each followed by what it does.
	examples [][2]string
	options  []*option
	// run returns the exit code. An error is exit code 2.
	run func(*call) (int, error)
}

func commands() []*command {
	return []*command{
		churnCommand(), checkCommand(), sizeCommand(), verifyCommand(), reportCommand(), compareCommand(),
		cleanupCommand(), scenariosCommand(), rulesCommand(), completionCommand(),
	}
}

func commandNamed(name string) *command {
	all := commands()
	if i := slices.IndexFunc(all, func(c *command) bool { return c.name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func commandNames() []string {
	var names []string
	for _, c := range commands()[1:] {
		names = append(names, c.name)
	}
	return names
}

// call is one use of a command.
type call struct {
	Process
	*settings
	// program is "podchurn", or "kubectl podchurn".
	program   string
	arguments []string
}

// Main runs podchurn and returns its exit code.
func Main(process Process) int {
	// client-go would log the errors that podchurn counts and reports itself.
	klog.SetLogger(logr.Discard())
	program := "podchurn"
	if strings.HasPrefix(filepath.Base(process.Args[0]), "kubectl-") {
		program = "kubectl podchurn"
	}
	if len(process.Args) > 1 && process.Args[1] == completeCommand {
		fmt.Fprintln(process.Stdout, strings.Join(complete(process.Args[2:]), "\n"))
		return exitPass
	}

	code := exitPass
	err := newApp(process, program, &code).Run(append([]string{program}, flagsFirst(process.Args[1:])...))
	if err != nil {
		fmt.Fprintln(process.Stderr, "podchurn: "+report.PlainLines(err.Error()))
		return exitCannotStart
	}
	return code
}

func newApp(process Process, program string, code *int) *cli.App {
	build := func(c *command) *cli.Command {
		built := &cli.Command{
			Name: c.name, CustomHelpTemplate: c.help(program), HideHelpCommand: true,
			OnUsageError: func(_ *cli.Context, err error, _ bool) error { return c.explainUsage(program, err) },
			Action: func(context *cli.Context) error {
				if context.Bool(versionFlag.name) {
					_, err := fmt.Fprintln(process.Stdout, "podchurn "+buildVersion())
					return err
				}
				given, err := newSettings(c, context)
				if err == nil {
					*code, err = c.run(&call{Process: process, settings: given, program: program, arguments: context.Args().Slice()})
				}
				return err
			},
		}
		for _, o := range c.options {
			built.Flags = append(built.Flags, o.flag())
		}
		return built
	}
	root := build(churnCommand())
	app := &cli.App{
		Name: program, Writer: process.Stdout, ErrWriter: process.Stderr, HideVersion: true, HideHelpCommand: true, DisableSliceFlagSeparator: true,
		Flags: root.Flags, Action: root.Action, OnUsageError: root.OnUsageError, CustomAppHelpTemplate: root.CustomHelpTemplate,
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, c := range commands()[1:] {
		app.Commands = append(app.Commands, build(c))
	}
	return app
}

// flagsFirst orders arguments as the flag parser wants them: command, flags, the rest. People
// write flags on either side, as with kubectl, and none may be silently left unread.
func flagsFirst(args []string) []string {
	var flags, rest []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			rest = append(rest, args[i+1:]...)
			break
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			rest = append(rest, arg)
			continue
		}
		flags = append(flags, arg)
		if o := anyOption(strings.TrimLeft(arg, "-")); o != nil && o.value != "" {
			if i++; i == len(args) {
				// The parser must see that the value is missing.
				return append(commandOf(rest), flags...)
			}
			flags = append(flags, args[i])
		}
	}
	if len(rest) > 0 && rest[0] == "help" {
		rest, flags = rest[1:], []string{"--help"}
	}
	name := commandOf(rest)
	if rest = rest[len(name):]; len(rest) == 0 || slices.Contains(flags, "--help") || slices.Contains(flags, "-h") {
		return slices.Concat(name, flags)
	}
	return slices.Concat(name, flags, []string{"--"}, rest)
}

// commandOf returns the first argument if it names a command.
func commandOf(arguments []string) []string {
	if len(arguments) > 0 && slices.Contains(commandNames(), arguments[0]) {
		return []string{arguments[0]}
	}
	return nil
}

func (c *command) explainUsage(program string, err error) error {
	text := err.Error()
	if name, ok := strings.CutPrefix(text, "flag provided but not defined: -"); ok {
		text = "unknown flag --" + name + input.Suggest("--"+name, c.flagNames())
		if anyOption(name) != nil {
			text = "--" + name + " does not apply to this command"
		}
	} else if name, ok := strings.CutPrefix(text, "flag needs an argument: -"); ok {
		text = "--" + name + " needs a value"
	}
	return fmt.Errorf("%s; see %s --help", text, strings.TrimSpace(program+" "+c.name))
}

// wantArguments fails unless there are from least to most arguments. A negative most is no limit.
func (c *call) wantArguments(least, most int) error {
	switch n := len(c.arguments); {
	case n >= least && (n <= most || most < 0):
		return nil
	case c.command.name == "":
		return fmt.Errorf("unknown command %q%s; see %s --help", c.arguments[0], input.Suggest(c.arguments[0], commandNames()), c.program)
	default:
		return fmt.Errorf("got %d arguments; the usage is: %s", n, c.command.usage(c.program))
	}
}

// buildVersion is the module's version as the Go toolchain stamped it.
func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return fmt.Sprintf("%s (%s)", strings.Trim(info.Main.Version, "()"), info.GoVersion)
}
