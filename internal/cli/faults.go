package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
)

var chaosFlag = &cli.StringSliceFlag{
	Name:     "chaos",
	Category: faultsGroup,
	Usage: "`FAULT=SHARE[@STAGE]` inject kill-vm, kill-shim, kill-virtiofsd or freeze-vm into this share of the pods, " +
		"while they are starting, running or stopping (default each in turn); needs --node-agent",
}

func (c *call) readChaos(plan *cluster.Plan) {
	if !c.isSet(chaosFlag) {
		return
	}
	plan.Chaos = map[model.Fault]float64{}
	plan.ChaosStages = map[model.Fault]model.FaultStage{}
	sum := 0.0
	c.pairs(chaosFlag, func(name, text string) error {
		fault := model.Fault(name)
		shareText, stageText, hasStage := strings.Cut(text, "@")
		stage := model.FaultStage(strings.ToLower(strings.TrimSpace(stageText)))
		share, err := stats.ParseShare(strings.TrimSpace(shareText))
		switch {
		case model.FaultTargets[fault] == "":
			return fmt.Errorf("no fault is called %q; choose from %v", name, slices.Sorted(maps.Keys(model.FaultTargets)))
		case plan.Chaos[fault] > 0:
			return fmt.Errorf("%s is given twice; give it one share, and one stage or none", name)
		case hasStage && !slices.Contains(model.FaultStages, stage):
			return fmt.Errorf("no stage is called %q; choose from %v", stageText, model.FaultStages)
		case err != nil || share == 0:
			return err
		}
		plan.Chaos[fault] = share
		sum += share
		if hasStage {
			plan.ChaosStages[fault] = stage
		}
		return nil
	})
	if sum > 1+1e-9 {
		c.fail(chaosFlag, "the shares add up to %s%%, and a pod gets one fault at most; lower them", result.Number(100*sum))
	} else if len(plan.Chaos) > 0 && !c.isOn(nodeAgentFlag) {
		c.fail(chaosFlag, "the faults are injected by privileged pods on the nodes; add --node-agent")
	}
}

// checkChaosStages refuses a fault that no pod of the mix would live long enough for.
func (c *call) checkChaosStages(plan *cluster.Plan, mix []scenario.Weighted) {
	if slices.ContainsFunc(mix, func(w scenario.Weighted) bool { return w.MayRunOn() }) {
		return
	}
	for _, fault := range slices.Sorted(maps.Keys(plan.ChaosStages)) {
		if stage := plan.ChaosStages[fault]; stage.NeedsRunningPod() {
			c.fail(chaosFlag, "%s@%s needs a pod that keeps running, and every pod of the mix ends by itself; add --scenario kill", fault, stage)
		}
	}
}
