package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/guest"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/room"
)

// canaryScenario reports its kernel and its VM. Kata can lose the termination message, so it logs them too.
var canaryScenario = helperpod.Scenario(corev1.Container{
	Name:    "main",
	Command: []string{"sh", "-c", `sh -c "$0" | tee /dev/termination-log; true`, guest.Script},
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
			class := c.inspect(ctx, p.Pod, variant)
			if isVersus {
				c.result.Environment.Versus[i-1] = class
				return nil
			}
			c.recordSandbox(class)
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
func (c *PodChecks) recordSandbox(class model.Class) {
	c.result.Environment.GuestKernel = class.GuestKernel
	c.result.Environment.VM = class.VM
	c.result.Sandbox = class.Sandbox
	switch class.Sandbox {
	case model.UnknownSandbox:
		c.result.Notef("whether pods run in a VM is not checked: the canary's kernel or its node's could not be read")
	case model.OnHost:
		c.result.Notef("the pods are NOT in a VM: the canary ran on its node's own kernel, %s", class.GuestKernel)
	default:
	}
}

// inspect returns a variant's class, with what a canary of it reported.
func (c *PodChecks) inspect(ctx context.Context, canary *corev1.Pod, variant string) model.Class {
	class := c.result.Environment.ClassOf(variant)
	class.VM = room.VM{}
	if c.result.Sandbox == model.NoSandbox {
		class.Sandbox = model.NoSandbox
		return class
	}
	report, sandbox := readCanary(ctx, c.helpers.Namespace, canary, c.nodes)
	class.GuestKernel = report.Kernel
	class.Sandbox = sandbox
	// A peer pod's VM takes nothing of its node.
	if class.Sandbox == model.InVM && !class.IsRemote() {
		class.VM = report.VM(room.MemoryLimitOf(canary), class.Handler)
	}
	return class
}

// readCanary returns what a canary reported, and whether its kernel is its node's.
func readCanary(ctx context.Context, namespace *kube.Namespace, canary *corev1.Pod, nodes []corev1.Node) (guest.Report, model.Sandbox) {
	text := helperpod.TerminationMessage(canary)
	if text == "" {
		text, _ = namespace.LogHead(ctx, canary)
	}
	report := guest.Parse(text)
	i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == canary.Spec.NodeName })
	if report.Kernel == "" || i < 0 {
		return report, model.UnknownSandbox
	}
	return report, sandboxOf(report.Kernel, report.BootID, &nodes[i].Status.NodeInfo)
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
