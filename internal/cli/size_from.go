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
		if report.Values(answer) != nil {
			if err := result.CheckFree(store.Dir, result.ValuesFile); err != nil {
				return err
			}
		}
		return errors.Join(store.AddFindings(findings...), report.WriteSize(store, answer))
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
	if c.isSet(jobDurationFlag) {
		job = c.duration(jobDurationFlag, 0)
	}
	target := c.sizeTarget(job)
	out := c.text(outFlag)
	terminal := c.terminal()
	if !c.isSet(targetQPSFlag) && !c.isSet(targetBurstFlag) {
		c.fail(fromFlag, "add the target to answer: --target-qps, or --target-burst")
	}
	for _, class := range answer.Classes() {
		c.resolvePodRequests(class)
		c.resolveVM(class)
	}
	if c.err != nil {
		return 0, c.err
	}
	measuring := []cli.Flag{
		maxQPSFlag, holdFlag, densityFlag, thresholdFlag, podTemplateFlag, runtimeClassFlag, nodeFlag, nodeSelectorFlag,
		overheadFlag, shapeFlag, backgroundFlag, backgroundLoadFlag, versusFlag,
	}
	measuring = slices.DeleteFunc(measuring, func(flag cli.Flag) bool { return !c.isSet(flag) })
	if len(measuring) > 0 {
		terminal.Note("--from measures nothing, so these change nothing: " + strings.Join(flagNames(measuring, "--"), ", "))
	}
	for _, lack := range capacity.Lacks(answer) {
		terminal.Note("these measurements lack " + lack)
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

// resolvePodRequests takes a pod's requests from --requests, or else from the result.
// A result of an earlier release has them only if it had a target.
func (c *call) resolvePodRequests(answer *result.Capacity) {
	for i := range answer.NodeTypes {
		if s := answer.NodeTypes[i].Sizing; s != nil && answer.PerPod.IsZero() {
			answer.PerPod, answer.QuotaRoom = s.PerPod, s.QuotaRoom
		}
	}
	stored, _ := parseCommand(answer.Command) // Of a damaged command, the flags before the damage still count.
	hadOwnPod := stored[requestsFlag.Name] != nil || stored[limitsFlag.Name] != nil || stored[podTemplateFlag.Name] != nil
	switch {
	case !c.isSet(requestsFlag) && !answer.PerPod.IsZero():
	case !c.isSet(requestsFlag) && hadOwnPod:
		c.fail(fromFlag, "this result does not say what its pod requests; add --requests, as in --requests cpu=1,memory=2Gi")
	default:
		pod := scenario.Resident().Build(scenario.Options{Requests: c.resources(requestsFlag)})
		perPod := room.Requested(pod).Plus(answer.Environment.Overhead)
		// What a quota admits of the measured pod says nothing of another.
		if perPod.String() != answer.PerPod.String() {
			answer.PerPod, answer.QuotaRoom = perPod, 0
		}
	}
}

// resolveVM gives the pod the VM that the memory of --limits would.
func (c *call) resolveVM(answer *result.Capacity) {
	limit := room.Of(c.resources(limitsFlag)).Memory
	if limit == 0 || answer.VM.Memory == 0 {
		return
	}
	if answer.VM.MemoryLimit == 0 {
		answer.Notes = append(answer.Notes, "the measured pod had no memory limit, so the VM for --limits is an upper bound: "+
			"that of the Go shim. Run size with --limits on the cluster for runtime-rs")
	}
	answer.VM = answer.VM.ForLimit(limit)
}
