package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
)

// This file keeps the node agent out of VMs. Its pod names no RuntimeClass and uses the host's network,
// and Kata warns that such a pod can take that network away from the node.

const exemptFromWebhook = "Exempt pods with the label " + model.AgentLabel + " from the webhook" + orNoAgents

var errAgentInVM = errors.New("would start in a VM")

// checkDefaultRuntime runs a canary on the node, with the runtime that the agent would get.
func (a *Agents) checkDefaultRuntime(ctx context.Context, node string) error {
	class := classOf(a.result.Agent)
	canary := canaryScenario.Build(a.options.OfVariant(class))
	canary.Labels[model.AgentLabel] = "true"
	canary.Spec.NodeName = node
	canary.Spec.Tolerations = a.result.Agent.Spec.Tolerations
	canary.Spec.NodeSelector = nil
	canary.Spec.Affinity = nil

	admitted, err := a.helpers.DryRun(ctx, canary)
	if err != nil {
		return hint.Add(fmt.Errorf("is not started, since the pod that checks the node's default runtime was refused: %w", err),
			helperpod.AdmissionHint(err))
	}
	if injected := classOf(admitted); injected != class {
		// Kata's CI webhook gives its class to every pod that is not on the host's network.
		if runsHostNetworkPod(ctx, a.helpers.Namespace.Client, node, class) {
			return nil
		}
		err := fmt.Errorf("is not started, since a webhook gives the RuntimeClass %s to the pod that checks the node's default runtime", injected)
		return hint.Add(err, exemptFromWebhook)
	}

	pod := helperpod.Pod{Title: "the pod that checks the default runtime of node " + node, Template: canary, Until: helperpod.HasEnded}
	return a.helpers.Run(ctx, pod, func(p helperpod.Started) error {
		if err := helperpod.StartError(p.Pod, helperpod.UseBusybox); err != nil {
			return err
		}
		report, sandbox := readCanary(ctx, a.helpers.Namespace, p.Pod, a.nodes)
		switch sandbox {
		case model.OnHost:
			return nil
		case model.InVM:
			err := fmt.Errorf("%w, with the kernel %s, since that is the node's default runtime. "+
				"A privileged pod on the host's network can break the node's network from there", errAgentInVM, report.Kernel)
			return hint.Add(err, "Make runc the node's default runtime, choose other nodes with --node"+orNoAgents)
		default:
			err := errors.New("is not started, since a pod of the node's default runtime did not report its kernel")
			return hint.Add(err, helperpod.UseBusybox+orNoAgents)
		}
	})
}

// runsHostNetworkPod reports whether the node already runs a pod of that class on its network, such as kube-proxy.
func runsHostNetworkPod(ctx context.Context, client *kube.Client, node, class string) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + node}
	pods, err := client.In(metav1.NamespaceAll).Pods().List(ctx, options)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return p.Spec.HostNetwork && classOf(&p) == class })
}
