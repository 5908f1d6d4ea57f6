package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// This file keeps the node agent out of VMs. Its pod names no RuntimeClass and uses the host's network,
// and Kata warns that such a pod can take that network away from the node.

var errAgentInVM = errors.New("would start in a VM")

// checkAgentRuntime runs an unprivileged pod on the node, with the runtime that the agent would get.
func (c *session) checkAgentRuntime(ctx context.Context, node string) error {
	agent := c.result.Agent
	class := ptr.Deref(agent.Spec.RuntimeClassName, model.NoRuntimeClass)
	probe := kernelCanary.Build(c.options.OfVariant(class))
	probe.Labels[model.AgentLabel] = "true"
	probe.Spec.NodeName = node
	probe.Spec.Tolerations = agent.Spec.Tolerations
	probe.Spec.NodeSelector = nil
	probe.Spec.Affinity = nil

	admitted, err := c.dryRun(ctx, probe)
	if err != nil {
		return fmt.Errorf("is not started, since the pod that checks the node's default runtime was refused: %w.\n%s", err, mendRefusal(err))
	}
	if given := ptr.Deref(admitted.Spec.RuntimeClassName, model.NoRuntimeClass); given != class {
		// Kata's CI webhook gives its class to every pod that is not on the host's network.
		if c.runsHostNetworkPod(ctx, node, class) {
			return nil
		}
		return fmt.Errorf("is not started, since a webhook gives the RuntimeClass %s to the pod that checks the node's default runtime.\n"+
			"Exempt pods with the label %s from the webhook, %s", given, model.AgentLabel, withoutAgents)
	}

	hasEnded := func(p *corev1.Pod) bool { return model.IsTerminal(p.Status.Phase) }
	t := trial{title: "the pod that checks the default runtime of node " + node, template: probe, arrived: hasEnded}
	return c.try(ctx, t, func(p *corev1.Pod, _ time.Duration) error {
		if err := startError(p, "Pass --image with a busybox"); err != nil {
			return err
		}
		switch kernel, sandbox := c.compareKernels(ctx, p); sandbox {
		case model.OnHost:
			return nil
		case model.InVM:
			return fmt.Errorf("%w, with the kernel %s, since that is the node's default runtime. A privileged pod on the host's network "+
				"can break the node's network from there.\nMake runc the node's default runtime, choose other nodes with --node, %s",
				errAgentInVM, kernel, withoutAgents)
		default:
			return fmt.Errorf("is not started, since a pod of the node's default runtime did not report its kernel.\n"+
				"Pass --image with a busybox, %s", withoutAgents)
		}
	})
}

// runsHostNetworkPod reports whether the node already runs a pod of that class on its network, such as kube-proxy.
func (c *session) runsHostNetworkPod(ctx context.Context, node, class string) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	pods, err := c.podsIn("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + node})
	return err == nil && slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool {
		return p.Spec.HostNetwork && ptr.Deref(p.Spec.RuntimeClassName, model.NoRuntimeClass) == class
	})
}
