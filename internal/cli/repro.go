package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/urfave/cli/v2"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/verdict"
)

var (
	ruleFlag   = &cli.StringFlag{Name: "rule", Category: reproGroup, Usage: "`NAME` the rule to reproduce (default the run's leading violation)"}
	budgetFlag = &cli.StringFlag{Name: "budget", Category: reproGroup, Usage: "`DURATION` how long pods are sent; those under way then get their time (default 10m, or more for a fault that is slow to show)"}
	forgetFlag = &cli.StringSliceFlag{Name: "forget", Category: reproGroup, Usage: "`FLAG` do not take this flag from the stored run, as in --forget context,namespace"}
)

const storedOrigin = "the stored run's --"

// storedFlags are those that a repro takes from its stored run.
func storedFlags() []cli.Flag {
	flags := slices.Concat(
		[]cli.Flag{qpsFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, maxInFlightFlag, deleteAfterFlag, keepFlag, chaosFlag, scenarioFlag, scenarioFileFlag},
		clusterFlags, []cli.Flag{versusFlag, grpcImageFlag, driftAfterFlag, nodeChecksFlag, windowFlag},
	)
	return slices.DeleteFunc(flags, func(flag cli.Flag) bool { return flag == allowFlag || slices.Contains(localFlags, flag) })
}

func reproCommand() *cli.Command {
	return &cli.Command{
		Name: "repro", ArgsUsage: "DIR", Usage: "Reproduce a stored run's fault, narrow it, and write a bug report.",
		Description: `# Write issue.md, pod.yaml and repro.sh. The flags default to those of the stored run
podchurn repro results/20260101-020000-k3x9q
# Prove a fix: exit 1 if the fault is still there, 0 if it is ruled out, and 3 if it cannot tell
podchurn repro results/red-night --rule raw-signal-exit --budget 30m`,
		Flags:  slices.Concat([]cli.Flag{ruleFlag, budgetFlag, forgetFlag}, storedFlags(), []cli.Flag{runIDFlag, kubeconfigFlag, outFlag, configFlag, jsonFlag, verboseFlag}),
		Action: action(1, 1, runRepro),
	}
}

func (c *call) loadFault(dir string) (*repro.Fault, error) {
	if _, err := os.Stat(filepath.Join(result.FolderOf(dir), result.SizeFile)); err == nil {
		return nil, errors.New("this is the result of podchurn size, which has no one load to repeat; churn at the rate that failed, and give that run's folder")
	}
	stored, err := result.LoadAll(result.Folders([]string{dir}), verdict.Decide)
	if err != nil {
		return nil, err
	}
	if rule := c.text(ruleFlag); rule != "" && stored.Summary.Anomalies[rule] == nil {
		if err := checkRule(rule); err != nil {
			return nil, fmt.Errorf("--rule: %w", err)
		}
	}
	return repro.Choose(stored, c.text(ruleFlag))
}

func runRepro(c *call) (int, error) {
	fault, err := c.loadFault(c.Args().First())
	if err != nil {
		return 0, err
	}
	stored := fault.Stored
	taken := c.takeStoredFlags(fault)
	config := c.runConfig(stored.RunKind(), nil)
	config.Command += " " + model.ShellQuote(c.Args().First())
	config.Notes = []string{"taken from the stored run: " + strings.Join(taken, " ")}
	c.readLoad(config, nil)
	// A load that the cluster did not keep up with then need not be kept up with now.
	config.MinRate, config.Load.Duration = 0.8*min(stored.Rate.Achieved/cmp.Or(stored.Rate.Requested, 1), 1), 0

	options := run.ReproOptions{Fault: fault, Budget: cmp.Or(c.duration(budgetFlag, time.Second), fault.DefaultBudget()), Overridden: c.overridden(stored), Command: func(only string) string { return c.churnLike(stored, only) }}
	// A user's own pod may count on the VM's wall, so it leaves that only when asked to.
	hasOwnPods, hasDefault := c.has(podTemplateFlag) || c.has(scenarioFileFlag), slices.Contains(append(c.texts(versusFlag), c.text(runtimeClassFlag)), model.NoRuntimeClass)
	if options.AddsDefault = !hasDefault && !hasOwnPods && !c.has(expectClassFlag); hasOwnPods && !hasDefault {
		config.Notes = append(config.Notes, "your own pods are not tried on the default runtime, outside a VM, unless you pass --versus none")
	}
	fallback := []string{scenario.DefaultGroup}
	if config.Kind == model.Check {
		fallback = scenario.Builtin().Names()
	}
	return c.onMix(config, fallback, func(stops run.Stops, target run.Cluster) (int, error) {
		r, err := run.Repro(stops, target, config, options)
		if err != nil {
			return 0, err
		}
		code, err := conclude(c, config.Terminal, report.OfRun(r), config.Dir, r.Summary.Interrupted, &r.Summary)
		if r.Summary.Repro.Reproduced {
			config.Terminal.Status("bug report: " + filepath.Join(config.Dir, result.IssueFile))
		}
		return code, err
	})
}

// takeStoredFlags fills in the flags that nothing else has set, and returns those.
func (c *call) takeStoredFlags(fault *repro.Fault) (taken []string) {
	values, err := flagsOf(fault.Stored.Settings.Command)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("the stored run's command cannot be read: %w; fetch its %s again", err, result.SummaryFile))
	}
	if values[expectClassFlag.Name] == nil && !c.has(expectClassFlag) || fault.Class != fault.Stored.Environment.ClassNames()[0] {
		values[runtimeClassFlag.Name] = []string{fault.Class}
	}
	if class := cmp.Or(c.text(runtimeClassFlag), fault.Class); slices.Contains(values[versusFlag.Name], class) {
		delete(values, versusFlag.Name)
	}
	// In a check each scenario stands by itself.
	if names := fault.Scenarios(); fault.Stored.RunKind() == model.Check && len(names) > 0 {
		values[scenarioFlag.Name] = names
	}
	if c.has(simulateFlag) {
		delete(values, faultFlag.Name)
	}
	for _, name := range c.texts(forgetFlag) {
		if name = strings.TrimLeft(name, "-"); flagNamed(storedFlags(), name) == nil {
			c.fail(forgetFlag, "no flag that is taken from a stored run is called %q%s", name, input.Suggest(name, flagNames(storedFlags(), "")))
		} else {
			delete(values, nameOf(flagNamed(storedFlags(), name)))
		}
	}
	for _, flag := range storedFlags() {
		if own := values[nameOf(flag)]; own != nil && !c.has(flag) {
			c.fillIn(flag, storedOrigin+nameOf(flag), own...)
			c.checkStoredFiles(flag)
			taken = append(taken, c.spell(flag)...)
		}
	}
	return taken
}

// overridden names the flags that shape the load, and that the user has set otherwise than the stored run.
func (c *call) overridden(stored *result.Summary) (names []string) {
	values, _ := flagsOf(stored.Settings.Command) // takeStoredFlags has reported an error.
	for _, flag := range []cli.Flag{qpsFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, maxInFlightFlag, deleteAfterFlag, keepFlag, chaosFlag, scenarioFlag, nodeFlag} {
		was, isTaken := values[nameOf(flag)], strings.HasPrefix(c.origins[nameOf(flag)], storedOrigin)
		if !isTaken && (c.has(flag) || was != nil) && !slices.Equal(c.texts(flag), was) {
			names = append(names, "--"+nameOf(flag))
		}
	}
	return names
}

func (c *call) checkStoredFiles(flag cli.Flag) {
	if flag != podTemplateFlag && flag != scenarioFileFlag {
		return
	}
	for _, path := range c.texts(flag) {
		if _, err := os.Stat(path); path == "-" {
			c.fail(flag, "it was standard input, of which a result holds no copy; pipe the manifests in again, with --pod-template -")
		} else if err != nil {
			c.fail(flag, "%s is not here, and a result holds no copy; pass --%s again, or run repro in the folder where the run was started", path, nameOf(flag))
		}
	}
}

// flagsOf reads a command that repeat wrote. It is only split into words, and never run.
func flagsOf(command string) (map[string][]string, error) {
	words, err := shellquote.Split(command)
	values, known := map[string][]string{}, allFlags()
	for i := 0; i < len(words); i++ {
		name, isFlag := strings.CutPrefix(words[i], "--")
		switch flag := flagNamed(known, name); {
		case !isFlag || flag == nil:
		case !takesValue(flag):
			values[name] = []string{"true"}
		case i+1 < len(words):
			values[name], i = append(values[name], words[i+1]), i+1
		}
	}
	return values, err
}

// churnLike is a command that sends the stored run's load again, of one scenario if that is named. It is for others, so it names no context.
func (c *call) churnLike(stored *result.Summary, only string) string {
	words, takes := []string{"podchurn"}, churnCommand().Flags
	if stored.RunKind() == model.Check {
		words, takes = append(words, "check"), checkCommand().Flags
	}
	words = append(words, c.spell(slices.DeleteFunc(storedFlags(), func(flag cli.Flag) bool {
		return flagNamed(takes, nameOf(flag)) == nil || flag == contextFlag || flag == scenarioFlag && only != ""
	})...)...)
	if only != "" {
		words = append(words, "--scenario", model.ShellQuote(only))
	}
	if duration := stored.Settings.Duration; duration > 0 {
		words = append(words, "--duration", duration.String())
	}
	if count := stored.Settings.Count; count > 0 {
		words = append(words, "--count", strconv.Itoa(count))
	}
	return strings.Join(append(words, "--fail-fast"), " ")
}
