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
	"podchurn/internal/room"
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
	var unsupported error
	err := a.withSettledPod(ctx, "", nodes, func(p *corev1.Pod) error {
		node := fleet[p.Spec.NodeName]
		kinds, err := node.InspectCanary(ctx, p.UID)
		if err != nil {
			return fmt.Errorf("could not be inspected: %w", err)
		}
		unsupported = checkFaultTargets(a.faults, kinds, node.Name)
		return a.measureVM(ctx, node, p, "")
	})
	for _, class := range a.result.Environment.Versus {
		if err == nil && class.VM.Memory > 0 {
			err = a.withSettledPod(ctx, class.Name, nodes, func(p *corev1.Pod) error {
				return a.measureVM(ctx, fleet[p.Spec.NodeName], p, class.Name)
			})
		}
	}
	if err != nil && ctx.Err() == nil {
		a.result.Notef("a sandbox was not inspected before the load: the agents' canary %s", hint.Strip(err))
	}
	return errors.Join(unsupported, ctx.Err())
}

func (a *Agents) withSettledPod(ctx context.Context, variant string, nodes []string, inspect func(*corev1.Pod) error) error {
	template := buildForRunNodes(sleepScenario, a.options.OfVariant(variant), a.result)
	scenario.Pin(&template.Spec, nodes)
	pod := helperpod.Pod{Title: "the agents' canary", Template: template, Until: helperpod.HasStarted}
	return a.helpers.Run(ctx, pod, func(p helperpod.Started) error {
		if err := agent.Settle(ctx); err != nil {
			return err
		}
		return inspect(p.Pod)
	})
}

// measureVM sees where a class keeps its guests' memory, and what a sandbox takes beside it.
func (a *Agents) measureVM(ctx context.Context, node *agent.Node, p *corev1.Pod, variant string) error {
	if a.result.Environment.ClassOf(variant).VM.Memory == 0 {
		return nil
	}
	footprint, err := node.Footprint(ctx, p.UID)
	if err != nil {
		return fmt.Errorf("could not be measured: %w", err)
	}
	a.result.ChangeVMs(variant, func(vm *room.VM) {
		vm.Backing = footprint.Backing
		vm.HostMemory = footprint.HostMemory
	})
	return nil
}

// readFreeMemory leaves a node whose agent does not answer as if it had none.
func (a *Agents) readFreeMemory(ctx context.Context, fleet agent.Fleet) {
	for _, node := range realNodes(a.result.Environment.Nodes) {
		if fleet[node.Name] == nil {
			continue
		}
		if load, err := fleet[node.Name].Load(ctx); err == nil {
			node.FreeMemory = &load.Free
		}
	}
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
