package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
)

// canaryScenario reports its kernel and boot ID. Kata can lose the termination message, so it logs them too.
var canaryScenario = helperpod.Scenario(corev1.Container{
	Name: "main",
	Command: []string{
		"sh", "-c", `seen="$(uname -r) $(cat /proc/sys/kernel/random/boot_id)"; echo "$seen"; echo "$seen" >/dev/termination-log; true`,
	},
})

// runCanaries returns the canary of the class under test, if the run needs its image.
func (c *PodChecks) runCanaries(ctx context.Context) ([]startedPod, error) {
	var started []startedPod
	for i, variant := range c.result.Variants() {
		canary := helperpod.Pod{
			Title:    "the canary pod",
			Template: buildForRunNodes(canaryScenario, c.options.OfVariant(variant), c.result),
			Until:    helperpod.HasEnded,
		}
		isVersus := i > 0
		if isVersus {
			canary.Title += " of --versus " + variant
		}
		err := c.helpers.Run(ctx, canary, func(p helperpod.Started) error {
			if err := helperpod.StartError(p.Pod, helperpod.UseBusybox); err != nil {
				return err
			}
			kernel, sandbox := "", model.NoSandbox
			if c.result.Sandbox != model.NoSandbox {
				kernel, sandbox = compareKernels(ctx, c.helpers.Namespace, p.Pod, c.nodes)
			}
			if isVersus {
				class := &c.result.Environment.Versus[i-1]
				class.GuestKernel = kernel
				class.Sandbox = sandbox
				return nil
			}
			c.recordSandbox(kernel, sandbox)
			c.result.CanaryStart = p.SinceBinding
			if usesImage(c.result) || len(c.result.Controls) > 0 {
				started = append(started, startedPod{helper: canary, pod: p.Pod})
			}
			return nil
		})
		err = c.canaryError(ctx, canary.Title, err)
		if err != nil && isVersus {
			return nil, &cluster.VersusError{Class: variant, Err: err}
		}
		if err != nil {
			return nil, err
		}
	}
	return started, nil
}

// canaryError turns a canary's error into a note if the run does not need the canary's image.
func (c *PodChecks) canaryError(ctx context.Context, title string, err error) error {
	switch {
	case err == nil:
		return nil
	case usesImage(c.result) || ctx.Err() != nil:
		return fmt.Errorf("%s %w", title, err)
	case errors.Is(err, helperpod.ErrImage) && len(c.result.Controls) > 0:
		return hint.Add(fmt.Errorf("%s, whose image the control pods need too, %w", title, err), avoidControlPods)
	default:
		c.result.Notef("the VM check is left out, since its pod did not run; pass --image with a busybox that the nodes can pull")
		return nil
	}
}

// recordSandbox records what the canary of the class under test saw.
func (c *PodChecks) recordSandbox(kernel string, sandbox model.Sandbox) {
	c.result.Environment.GuestKernel = kernel
	c.result.Sandbox = sandbox
	switch sandbox {
	case model.UnknownSandbox:
		c.result.Notef("whether pods run in a VM is not checked: the canary's kernel or its node's could not be read")
	case model.OnHost:
		c.result.Notef("the pods are NOT in a VM: the canary ran on its node's own kernel, %s", kernel)
	default:
	}
}

// compareKernels returns the kernel that a canary reported, and whether that is its node's.
func compareKernels(ctx context.Context, namespace *kube.Namespace, canary *corev1.Pod, nodes []corev1.Node) (string, model.Sandbox) {
	reported := helperpod.TerminationMessage(canary)
	if reported == "" {
		reported, _ = namespace.LogHead(ctx, canary)
	}
	kernel, bootID, _ := strings.Cut(strings.TrimSpace(reported), " ")
	i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == canary.Spec.NodeName })
	if kernel == "" || i < 0 {
		return kernel, model.UnknownSandbox
	}
	return kernel, sandboxOf(kernel, bootID, &nodes[i].Status.NodeInfo)
}

// sandboxOf compares the boot IDs too, since a guest can have its host's kernel version, as on OpenShift.
func sandboxOf(kernel, bootID string, node *corev1.NodeSystemInfo) model.Sandbox {
	if kernel != node.KernelVersion {
		return model.InVM
	}
	hasBootIDs := bootID != "" && node.BootID != ""
	if hasBootIDs && bootID != node.BootID {
		return model.InVM
	}
	return model.OnHost
}
