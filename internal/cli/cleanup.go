package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/model"
)

var (
	allFlag   = &cli.BoolFlag{Name: "all", Category: whereGroup, Usage: "every run, except those that are still creating pods"}
	forceFlag = &cli.BoolFlag{
		Name:     "force",
		Category: otherGroup,
		Usage:    "force-delete pods, without waiting for the kubelet; their sandboxes may keep running",
	}
	waitFlag = &cli.StringFlag{Name: "wait", Category: otherGroup, Value: "1m", Usage: "`DURATION` how long to wait for the pods to terminate"}
)

func cleanupCommand() *cli.Command {
	runID := withUsage(runIDFlag, "", "the run to clean up after")
	runID.Category = whereGroup
	return &cli.Command{
		Name: "cleanup", Usage: "Remove what earlier runs left.",
		Description: `# Clean up after one run, such as a killed one
podchurn cleanup --run-id 20260101-020000-k3x9q
# Remove all leftovers, stuck pods too
podchurn cleanup --all --force`,
		Flags: []cli.Flag{
			runID, allFlag, kubeconfigFlag, contextFlag, withUsage(namespaceFlag, "", "look only here (default everywhere that can be listed)"),
			forceFlag, waitFlag, configFlag, verboseFlag,
		},
		Action: action(0, 0, runCleanup),
	}
}

func runCleanup(c *call) (int, error) {
	what := cleanup.Options{RunID: c.runID(), Namespace: c.namespace(), Force: c.isOn(forceFlag), Timeout: c.duration(waitFlag, time.Second)}
	if c.isOn(allFlag) == (what.RunID != "") && c.err == nil {
		return 0, errors.New("say what to remove: either --run-id ID or --all")
	}
	client, err := c.connect()
	if err != nil {
		return 0, err
	}
	stops := c.CatchSignals()
	terminal := c.terminal()
	cleaned, err := cleanup.Clean(stops.Interrupt, client, what)
	code := exitPass
	for _, run := range cleaned {
		for _, note := range run.Notes {
			terminal.Note(note)
		}
		switch {
		case run.Spared:
			terminal.Status(fmt.Sprintf("%s: spared, since it was active in the last %s; --run-id removes it all the same",
				run.RunID, model.Duration(cleanup.ActiveFor)))
		case len(run.Stuck) > 0:
			code = exitFail
			hint := "add --force to remove them without waiting for their node"
			if what.Force {
				hint = "look at their finalizers"
			}
			terminal.Status(fmt.Sprintf("%s: removed %d pods, but %d stay (%.200s); %s",
				run.RunID, run.Pods, len(run.Stuck), strings.Join(run.Stuck, ", "), hint))
		default:
			objects := ""
			if run.Objects > 0 {
				objects = fmt.Sprintf(", and %d other objects", run.Objects)
			}
			terminal.Status(fmt.Sprintf("%s: removed %d pods and %d namespaces%s", run.RunID, run.Pods, run.Namespaces, objects))
		}
	}
	if stops.Interrupt.Err() != nil {
		return exitInterrupted, nil
	}
	if len(cleaned) == 0 && err == nil {
		terminal.Status("nothing to remove")
	}
	return code, err
}
