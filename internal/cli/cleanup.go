package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
)

var (
	allFlag   = &option{name: "all", group: whereGroup, usage: "every run, but for those that are still making pods"}
	forceFlag = &option{name: "force", group: otherGroup, usage: "remove pods without waiting for their node; their sandboxes may live on there"}
	waitFlag  = &option{name: "wait", group: otherGroup, value: "DURATION", fallback: "1m", usage: "how long to wait for the pods to go"}
)

func cleanupCommand() *command {
	runID := runIDFlag.reworded("", "the run to clean up after")
	runID.group = whereGroup
	return &command{
		name: "cleanup", summary: "Remove what earlier runs left.",
		examples: [][2]string{
			{"podchurn cleanup --run-id 20260101-020000-k3x9q", "Clean up after one run, such as a killed one"},
			{"podchurn cleanup --all --force", "Remove all leftovers, stuck pods too"},
		},
		options: []*option{
			runID, allFlag, kubeconfigFlag, contextFlag, namespaceFlag.reworded("", "look only here (default everywhere that can be listed)"),
			forceFlag, waitFlag, configFlag,
		},
		run: runCleanup,
	}
}

func runCleanup(c *call) (int, error) {
	if err := c.wantArguments(0, 0); err != nil {
		return 0, err
	}
	what := cluster.Cleanup{RunID: c.runID(), Namespace: c.namespace(), Force: c.isOn(forceFlag), Timeout: c.duration(waitFlag, time.Second)}
	if c.isOn(allFlag) == (what.RunID != "") && c.err == nil {
		return 0, errors.New("say what to remove: either --run-id ID or --all")
	}
	client, err := c.connect()
	if err != nil {
		return 0, err
	}
	stops, terminal := c.CatchSignals(), c.terminal()
	cleaned, err := client.Clean(stops.Interrupt, what)
	code := exitPass
	for _, run := range cleaned {
		switch {
		case run.Spared:
			terminal.Status(fmt.Sprintf("%s: spared, since it was active in the last %s; --run-id removes it all the same", run.RunID, model.Duration(cluster.ActiveFor)))
		case len(run.Stuck) > 0:
			code = exitFail
			hint := "add --force to remove them without waiting for their node"
			if what.Force {
				hint = "look at their finalizers"
			}
			terminal.Status(fmt.Sprintf("%s: removed %d pods, but %d stay (%.200s); %s", run.RunID, run.Pods, len(run.Stuck), strings.Join(run.Stuck, ", "), hint))
		default:
			terminal.Status(fmt.Sprintf("%s: removed %d pods and %d namespaces", run.RunID, run.Pods, run.Namespaces))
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
