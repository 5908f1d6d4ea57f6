// Package cli turns flags into the configuration of a command, and its outcome into an exit code.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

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

// Process is a command's interface to the operating system.
type Process struct {
	Argv           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// CatchSignals is called by the commands that have something to clean up.
	CatchSignals func() run.Stops
}

func subcommands() cli.Commands {
	return cli.Commands{
		checkCommand(), exploreCommand(), sizeCommand(), verifyCommand(), reportCommand(), compareCommand(), trendCommand(),
		reproCommand(), cleanupCommand(), scenariosCommand(), rulesCommand(), completionCommand(),
	}
}

func commandNames() (names []string) {
	for _, command := range subcommands() {
		names = append(names, command.Name)
	}
	return names
}

// Main runs podchurn and returns its exit code.
func Main(process Process) int {
	program := "podchurn"
	if strings.HasPrefix(filepath.Base(process.Argv[0]), "kubectl-") {
		program = "kubectl podchurn"
	}
	if len(process.Argv) > 1 && process.Argv[1] == completeCommand {
		fmt.Fprintln(process.Stdout, strings.Join(complete(process.Argv[2:]), "\n"))
		return exitPass
	}
	output := &checkedOutput{out: process.Stdout}
	process.Stdout = output.writer()
	root := churnCommand()
	app := &cli.App{
		Name:                      program,
		HelpName:                  program,
		Flags:                     root.Flags,
		Action:                    root.Action,
		Commands:                  subcommands(),
		CustomAppHelpTemplate:     help(root, program),
		Writer:                    process.Stdout,
		ErrWriter:                 process.Stderr,
		HideVersion:               true,
		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true,
		OnUsageError:              explainUsage,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
	for _, command := range app.Commands {
		command.CustomHelpTemplate = help(command, program)
		command.HideHelpCommand = true
		command.OnUsageError = explainUsage
	}
	c := &call{Process: process, origins: map[string]origin{}, output: output}
	ctx := context.WithValue(context.Background(), callKey{}, c)
	args := append([]string{program}, flagsFirst(process.Argv[1:])...)
	if err := app.RunContext(ctx, args); err != nil {
		fmt.Fprintln(process.Stderr, "podchurn: "+report.PlainLines(err.Error()))
		return exitCannotStart
	}
	return output.exitCode(c.exitCode, process.Stderr)
}

type callKey struct{}

// unlimitedArgs is the maxArgs of a command that takes any number of arguments.
const unlimitedArgs = math.MaxInt

// action wraps a command's run, which returns the exit code. An error is exit code 2.
func action(minArgs, maxArgs int, run func(*call) (int, error)) cli.ActionFunc {
	return func(ctx *cli.Context) (err error) {
		c, _ := ctx.Context.Value(callKey{}).(*call)
		c.Context = ctx
		switch {
		case c.isOn(versionFlag):
			_, err = fmt.Fprintln(c.Stdout, "podchurn "+buildVersion())
			return err
		case c.NArg() > 0 && c.Command.Name == c.App.Name:
			return fmt.Errorf("unknown command %q%s; see %s --help", c.Args().First(), input.Suggest(c.Args().First(), commandNames()), c.App.Name)
		case c.NArg() < minArgs || c.NArg() > maxArgs:
			return fmt.Errorf("got %d arguments; the usage is: %s [flags] %s", c.NArg(), c.Command.HelpName, c.Command.ArgsUsage)
		}
		if err := c.applyEnvAndConfig(); err != nil {
			return err
		}
		// Without --verbose, client-go would log the errors that podchurn counts and reports itself.
		handler := slog.DiscardHandler
		if c.isOn(verboseFlag) {
			handler = slog.NewTextHandler(c.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})
		}
		slog.SetDefault(slog.New(handler))
		klog.SetSlogLogger(slog.Default())
		c.exitCode, err = run(c)
		return err
	}
}

// flagsFirst orders arguments as urfave/cli v2 wants them: command, flags, the rest. It stops at
// the first argument, and people write flags on either side, as with kubectl.
func flagsFirst(args []string) []string {
	var flags, rest []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			rest = append(rest, args[i+1:]...)
			i = len(args)
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			rest = append(rest, arg)
		case !takesValue(flagNamed(allFlags(), strings.TrimLeft(arg, "-"))):
			flags = append(flags, arg)
		case i+1 == len(args) || isFlag(args[i+1]):
			// The parser must see that the value is missing. It would take the next flag for one.
			return slices.Concat(commandOf(rest), flags, []string{arg})
		default:
			flags = append(flags, arg, args[i+1])
			i = i + 1
		}
	}
	if len(rest) > 0 && rest[0] == "help" {
		rest, flags = rest[1:], []string{"--help"}
	}
	name := commandOf(rest)
	rest = rest[len(name):]
	wantsHelp := slices.Contains(flags, "--help") || slices.Contains(flags, "-h")
	if len(rest) == 0 || wantsHelp {
		return slices.Concat(name, flags)
	}
	return slices.Concat(name, flags, []string{"--"}, rest)
}

// isFlag tells a flag, even a mistyped one, from a value such as - or -1.
func isFlag(word string) bool {
	name, hasDash := strings.CutPrefix(word, "-")
	isShort := len(name) == 1 && (name == "h" || flagNamed(allFlags(), name) != nil)
	return hasDash && (isShort || strings.HasPrefix(name, "-"))
}

func takesValue(flag cli.Flag) bool {
	described, ok := flag.(cli.DocGenerationFlag)
	return ok && described.TakesValue()
}

// commandOf returns the first argument if it names a command.
func commandOf(arguments []string) []string {
	if len(arguments) > 0 && slices.Contains(commandNames(), arguments[0]) {
		return arguments[:1]
	}
	return nil
}

// explainUsage rewords the errors of package flag, which have no types.
func explainUsage(ctx *cli.Context, err error, _ bool) error {
	text := err.Error()
	if name, ok := strings.CutPrefix(text, "flag provided but not defined: -"); ok && flagNamed(allFlags(), name) != nil {
		text = "--" + name + " does not apply to this command"
	} else if ok {
		text = "unknown flag --" + name + input.Suggest("--"+name, flagNames(ctx.Command.Flags, "--"))
	} else if name, ok := strings.CutPrefix(text, "flag needs an argument: -"); ok {
		text = "--" + name + " needs a value"
	}
	return fmt.Errorf("%s; see %s --help", text, ctx.Command.HelpName)
}

// buildVersion is the module's version as the Go toolchain stamped it.
func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return fmt.Sprintf("%s (%s)", strings.Trim(info.Main.Version, "()"), info.GoVersion)
}
