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

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/shell"
	"podchurn/internal/verdict"
)

var (
	ruleFlag = &cli.StringFlag{
		Name:     "rule",
		Category: reproGroup,
		Usage:    "`NAME` the rule to reproduce (default the run's leading violation)",
	}
	budgetFlag = &cli.StringFlag{
		Name:     "budget",
		Category: reproGroup,
		Usage: "`DURATION` how long pods are sent; those in flight then run to their end " +
			"(default 10m, or more for a finding that took long to appear)",
	}
	forgetFlag = &cli.StringSliceFlag{
		Name:     "forget",
		Category: reproGroup,
		Usage:    "`FLAG` ignore this flag of the stored run, as in --forget context,namespace",
	}
)

func reproCommand() *cli.Command {
	return &cli.Command{
		Name: "repro", ArgsUsage: "DIR", Usage: "Reproduce a stored run's finding, narrow it down, and write a bug report.",
		Description: `# Write issue.md, pod.yaml and repro.sh. The load is that of the stored run
podchurn repro results/20260101-020000-k3x9q
# Flags that are privileged, or choose the cluster or the image, are never taken from a result
podchurn repro results/red-night --node-agent --forget context
# Prove a fix: exit 1 if the bug is still there, 0 if it is ruled out, and 3 if it cannot tell
podchurn repro results/red-night --rule raw-signal-exit --budget 30m`,
		Flags: slices.Concat([]cli.Flag{
			ruleFlag, budgetFlag, forgetFlag, recordEachFlag,
		}, storedFlags(), []cli.Flag{runIDFlag, kubeconfigFlag, outFlag, configFlag, jsonFlag, fullFlag, verboseFlag}),
		Action: action(1, 1, runRepro),
	}
}

func (c *call) loadAnomaly(dir string) (*repro.Anomaly, error) {
	if _, err := os.Stat(filepath.Join(result.FolderOf(dir), result.SizeFile)); err == nil {
		return nil, errors.New("this is the result of podchurn size, which has no one load to repeat; " +
			"churn at the rate that failed, and give that run's folder")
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
	anomaly, err := c.loadAnomaly(c.Args().First())
	if err != nil {
		return 0, err
	}
	stored := anomaly.Stored
	notes := c.takeStoredFlags(anomaly)
	config := c.runConfig(stored.RunKind(), nil)
	config.Command += " " + shell.Quote(c.Args().First())
	config.Notes = notes
	c.readLoad(config, nil)
	// If the cluster did not keep up with the stored run's rate, it need not keep up now.
	achievedShare := min(stored.Rate.Achieved/cmp.Or(stored.Rate.Requested, 1), 1)
	config.MinRate = 0.8 * achievedShare
	config.Load.Duration = 0

	options := run.ReproOptions{
		Anomaly:    anomaly,
		Budget:     cmp.Or(c.duration(budgetFlag, time.Second), anomaly.DefaultBudget()),
		Overridden: c.overridden(stored),
		Command:    func(only string) string { return c.equivalentCommand(stored, only) },
		FromResult: run.StoredChoices{
			RuntimeClass: c.isFromStoredRun(runtimeClassFlag) || c.isFromStoredRun(expectClassFlag),
			Versus:       c.isFromStoredRun(versusFlag),
			MaxInFlight:  c.isFromStoredRun(maxInFlightFlag),
		},
	}
	// A user's own pod may depend on VM isolation, so it runs on the default runtime only on request.
	hasUserPods := c.isSet(podTemplateFlag) || c.isSet(scenarioFileFlag)
	classes := append(c.texts(versusFlag), c.text(runtimeClassFlag))
	hasDefault := slices.Contains(classes, model.NoRuntimeClass)
	options.AddsDefault = !hasDefault && !hasUserPods && !c.isSet(expectClassFlag)
	if hasUserPods && !hasDefault {
		config.Notes = append(config.Notes, "your own pods are not tried on the default runtime, outside a VM, unless you pass --versus none")
	}
	fallback := []string{scenario.DefaultGroup}
	if config.Kind == model.Check {
		fallback = scenario.Builtin().Names()
	}
	return c.runWithMix(config, fallback, func(stops run.Stops, target run.Cluster) (int, error) {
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

// equivalentCommand is a command that sends the stored run's load again, of one scenario if only names one.
// It goes into bug reports, so it names no context.
func (c *call) equivalentCommand(stored *result.Summary, only string) string {
	words := []string{"podchurn"}
	accepted := churnCommand().Flags
	if stored.RunKind() == model.Check {
		words = append(words, "check")
		accepted = checkCommand().Flags
	}
	flags := slices.DeleteFunc(storedFlags(), func(flag cli.Flag) bool {
		isReplaced := flag == scenarioFlag && only != ""
		return isReplaced || flag == contextFlag || flagNamed(accepted, nameOf(flag)) == nil
	})
	words = append(words, c.formatFlags(flags...)...)
	if only != "" {
		words = append(words, "--scenario", shell.Quote(only))
	}
	if duration := stored.Settings.Duration; duration > 0 {
		words = append(words, "--duration", duration.String())
	}
	if count := stored.Settings.Count; count > 0 {
		words = append(words, "--count", strconv.Itoa(count))
	}
	return strings.Join(append(words, "--fail-fast"), " ")
}
