package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/agent"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

var sleepScenario = helperpod.Scenario(corev1.Container{Name: "main", Command: []string{"sleep", "600"}})

// inspectCanary has an agent look at one running pod, since a short load may have none that lives long enough. It
// takes the pod's memory and versions, and fails if the pod has no process of the kind that a --chaos fault kills.
func (a *Agents) inspectCanary(ctx context.Context, fleet agent.Fleet, nodes []string) error {
	if a.result.Environment.Classes()[0].IsRemote() {
		a.result.Notef("the VMs of peer pods are not checked for leaks: a node has only their shims")
		if len(a.faults) == 0 {
			return nil
		}
	}
	template := buildForRunNodes(sleepScenario, a.options.OfVariant(""), a.result)
	scenario.Pin(&template.Spec, nodes)
	pod := helperpod.Pod{Title: "the agents' canary", Template: template, Until: helperpod.HasStarted}
	var unsupported error
	err := a.helpers.Run(ctx, pod, func(p helperpod.Started) error {
		kinds, err := fleet[p.Spec.NodeName].InspectCanary(ctx, p.UID)
		if err != nil {
			return fmt.Errorf("could not be inspected: %w", err)
		}
		unsupported = checkFaultTargets(a.faults, kinds, p.Spec.NodeName)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		a.result.Notef("no sandbox was inspected before the load: the agents' canary %s", hint.Strip(err))
	}
	return errors.Join(unsupported, ctx.Err())
}

func checkFaultTargets(faults []model.Fault, kinds []model.ResourceKind, node string) error {
	hasNoTarget := func(fault model.Fault) bool { return !slices.Contains(kinds, model.FaultTargets[fault]) }
	i := slices.IndexFunc(faults, hasNoTarget)
	if i < 0 {
		return nil
	}
	err := fmt.Errorf("--chaos %s: a running pod has no %s on node %s", faults[i], model.FaultTargets[faults[i]].Noun(1), node)
	possible := slices.DeleteFunc(slices.Sorted(maps.Keys(model.FaultTargets)), hasNoTarget)
	if len(possible) == 0 {
		return hint.Add(err, "Leave --chaos out: the agent finds nothing to kill on this runtime")
	}
	return hint.Add(err, fmt.Sprintf("Pass another --runtime-class, or one of the faults %v. Dragonball's VM is a part of its shim", possible))
}
