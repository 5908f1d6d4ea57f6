package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

func loadSize(dir string) (*result.Capacity, []model.Finding, error) {
	var answer result.Capacity
	if err := result.ReadVersioned(filepath.Join(dir, result.SizeFile), &answer); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%s has no %s; give the folder that podchurn size printed as its results", dir, result.SizeFile)
	} else if err != nil {
		return nil, nil, err
	}
	findings, err := result.LoadFindings(dir)
	return &answer, findings, err
}

func writeSize(answer *result.Capacity, findings []model.Finding) func(*result.Store) error {
	return func(store *result.Store) error {
		return errors.Join(store.AddFindings(findings...), result.WriteJSON(store, result.SizeFile, answer))
	}
}

// sizeFrom answers a target from stored measurements, which it leaves as they are.
func (c *call) sizeFrom(dir string) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	answer, findings, err := loadSize(dir)
	if err != nil {
		return 0, err
	}
	job := time.Duration(answer.JobDuration)
	if c.has(jobDurationFlag) {
		job = c.duration(jobDurationFlag, 0)
	}
	target, out, terminal := c.sizeTarget(job), c.text(outFlag), c.terminal()
	if !c.has(targetQPSFlag) && !c.has(targetBurstFlag) {
		c.fail(fromFlag, "add the target to answer: --target-qps, or --target-burst")
	}
	if c.findPerPod(answer); c.err != nil {
		return 0, c.err
	}
	measuring := slices.DeleteFunc([]cli.Flag{maxQPSFlag, holdFlag, densityFlag, thresholdFlag, podTemplateFlag, limitsFlag, runtimeClassFlag, nodeFlag, nodeSelectorFlag}, func(flag cli.Flag) bool { return !c.has(flag) })
	if len(measuring) > 0 {
		terminal.Note("--from measures nothing, so these change nothing: " + strings.Join(flagNames(measuring, "--"), ", "))
	}
	capacity.SizeFor(answer, target)
	d := report.OfSize(answer, findings)
	d.Headline = "from the stored measurements of " + answer.RunID + "; " + d.Headline
	if out != "" {
		if err := report.WriteNew(out, d, writeSize(answer, findings), result.AnomaliesFile); err != nil {
			return 0, err
		}
	}
	return conclude(c, terminal, d, out, false, answer)
}

// findPerPod takes the room of a pod from --requests, or else from the result. An older one has it only where it had a target.
func (c *call) findPerPod(answer *result.Capacity) {
	for i := range answer.NodeTypes {
		if s := answer.NodeTypes[i].Sizing; s != nil && answer.PerPod.IsZero() {
			answer.PerPod, answer.QuotaRoom = s.PerPod, s.QuotaRoom
		}
	}
	hadOwnPod := slices.ContainsFunc([]cli.Flag{requestsFlag, limitsFlag, podTemplateFlag}, func(flag cli.Flag) bool { return strings.Contains(answer.Command, " --"+nameOf(flag)+" ") })
	switch {
	case !c.has(requestsFlag) && !answer.PerPod.IsZero():
	case !c.has(requestsFlag) && hadOwnPod:
		c.fail(fromFlag, "this result does not say what its pod requests; add --requests, as in --requests cpu=1,memory=2Gi")
	default:
		perPod := room.Requested(scenario.Resident().Build(scenario.Options{Requests: c.resources(requestsFlag)})).Plus(answer.Environment.Overhead)
		// What a quota admits of the measured pod says nothing of another.
		if perPod.String() != answer.PerPod.String() {
			answer.PerPod, answer.QuotaRoom = perPod, 0
		}
	}
}
