package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
)

var chaosFlag = &cli.StringSliceFlag{
	Name:     "chaos",
	Category: faultsGroup,
	Usage: "`FAULT=SHARE[@STAGE]` inject kill-vm, kill-shim, kill-virtiofsd or freeze-vm into this share of the pods, " +
		"while they are starting, running or stopping (default each in turn); needs --node-agent",
}

var restartEveryFlag = &cli.StringSliceFlag{
	Name:     "restart-every",
	Category: faultsGroup,
	Usage: "`runtime|kubelet=DURATION` kill that daemon this often, on one node at a time, for its supervisor to restart; " +
		"this affects every pod there, and needs --node and --node-agent",
}

// minRestartInterval leaves a node some time to start pods between two restarts.
const minRestartInterval = 10 * time.Second

func (c *call) readRestarts(config *run.Config) {
	every := map[string]model.Duration{}
	c.pairs(restartEveryFlag, func(daemon, text string) error {
		interval, err := time.ParseDuration(text)
		switch {
		case !slices.Contains(model.Daemons, daemon):
			return fmt.Errorf("no daemon is called %q; choose from %v", daemon, model.Daemons)
		case every[daemon] > 0:
			return fmt.Errorf("%s is given twice; give it one interval", daemon)
		case err != nil || interval < minRestartInterval:
			return fmt.Errorf("%q is not a duration of %s or more, with a unit as in 5m", text, minRestartInterval)
		case c.Command.Name != "repro" && config.Load.Duration > 0 && interval >= config.Load.Duration:
			return fmt.Errorf("the run would end before the first restart of the %s; shorten %s, or raise --duration", daemon, text)
		}
		every[daemon] = model.Duration(interval)
		return nil
	})
	switch {
	case len(every) == 0:
		return
	case !c.isOn(nodeAgentFlag):
		c.fail(restartEveryFlag, "the restarts are done by privileged pods on the nodes; add --node-agent")
	case !c.isSet(nodeFlag) || c.isFromStoredRun(nodeFlag):
		c.fail(restartEveryFlag, "a restart affects every pod on its node, other people's too; name each node with --node")
	case c.isSet(shardFlag):
		c.fail(restartEveryFlag, "each shard would take the others' restarts for crashes; leave --shard out")
	}
	config.Plan.RestartEvery = every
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

// addScenarioFaults lets the node agents inject the faults that the scenarios themselves have.
func (c *call) addScenarioFaults(plan *cluster.Plan, mix []scenario.Weighted) {
	for _, s := range mix {
		if s.Chaos.Fault == "" {
			continue
		}
		if !c.isOn(nodeAgentFlag) {
			c.fail(scenarioFileFlag, "the scenario %s has the fault %s, which a privileged pod on the node injects; add --node-agent",
				s.Name, s.Chaos.Fault)
		}
		plan.Chaos = scenario.WithMissing(plan.Chaos, map[model.Fault]float64{s.Chaos.Fault: 0})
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
