package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// kernelCanary says which kernel it is on. Kata can lose the termination message, so it logs it too.
var kernelCanary = scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{{
	Name:    "main",
	Command: []string{"sh", "-c", `seen="$(uname -r) $(cat /proc/sys/kernel/random/boot_id)"; echo "$seen"; echo "$seen" >/dev/termination-log; true`},
}}}}

// Canary runs one pod of each class, to see that pods run at all, and whether in a VM. Then it tries the
// other images, has every node pull them, and tries the paths that the scenarios need.
func (c *session) Canary(ctx context.Context) error {
	defer c.keepAliveMeanwhile(ctx)()
	var passed []passedTrial
	for i, variant := range c.result.Variants() {
		canary := trial{title: "the canary pod", template: c.canaryOf(&kernelCanary, variant), arrived: func(p *corev1.Pod) bool { return model.IsTerminal(p.Status.Phase) }}
		if i > 0 {
			canary.title += " of --versus " + variant
		}
		err := c.try(ctx, canary, func(p *corev1.Pod, took time.Duration) error {
			if err := startError(p, "Pass --image with a busybox"); err != nil {
				return err
			}
			kernel, sandbox := c.compareKernels(ctx, p)
			if i > 0 {
				class := &c.result.Environment.Versus[i-1]
				class.GuestKernel, class.Sandbox = kernel, sandbox
				return nil
			}
			c.noteSandbox(kernel, sandbox)
			if c.usesImage() || len(c.result.Controls) > 0 {
				passed = append(passed, passedTrial{canary, p})
			}
			c.result.CanaryStart = took
			return nil
		})
		switch {
		case err == nil:
		case c.usesImage() || ctx.Err() != nil:
			return fmt.Errorf("%s %w", canary.title, err)
		case errors.Is(err, errImage) && len(c.result.Controls) > 0:
			return fmt.Errorf("%s, whose image the control pods need too, %w.\n%s", canary.title, err, withoutControls)
		default:
			c.result.notef("the VM check is left out, since its pod did not run; pass --image with a busybox that the nodes can pull")
		}
	}
	more, err := c.tryImages(ctx)
	if err != nil {
		return err
	}
	c.pullEverywhere(ctx, append(passed, more...))
	for _, variant := range c.result.Variants() {
		c.tryPaths(ctx, variant)
	}
	return ctx.Err()
}

func (c *session) usesImage() bool {
	return c.result.anyScenario(func(s *scenario.Scenario) bool { return !s.IsTemplate() })
}

// canaryOf builds a pod whose answer holds for the nodes that the run's pods go to, the user's own too.
func (c *session) canaryOf(s *scenario.Scenario, variant string) *corev1.Pod {
	p := s.Build(c.options.OfVariant(variant))
	if !c.usesImage() && len(c.result.Scenarios) > 0 {
		own := &c.result.Scenarios[0].Template.Spec
		p.Spec.NodeSelector, p.Spec.Tolerations, p.Spec.ImagePullSecrets = own.NodeSelector, own.Tolerations, own.ImagePullSecrets
	}
	return p
}

func (c *session) logOf(ctx context.Context, p *corev1.Pod) (string, error) {
	options := &corev1.PodLogOptions{Container: p.Spec.Containers[0].Name, LimitBytes: new(int64(1024))}
	data, err := c.podCall(http.MethodGet, p.Name, "log").VersionedParams(options, c.parameters).Timeout(callTimeout).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	return string(data), nil
}

// mendStart blames the pod only where the runtime's message does.
func mendStart(message, wayOut string) string {
	const judge = "see the node's log, or pass --no-canary to have the run judge this"
	switch model.CauseOfStartError(message) {
	case model.BadCommand:
		return wayOut
	case model.BrokenLink:
		return "The connection to the shim or kata-agent failed: " + judge
	case model.TimedOut:
		return "The runtime timed out, as it does when a pull in the guest takes too long: " + judge
	default:
		return "Either the pod or the runtime is at fault: try --runtime-class none, " + judge
	}
}

func startError(p *corev1.Pod, wayOut string) error {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.Reason == "StartError" {
			return fmt.Errorf("could not start its container %s: %s.\n%s", status.Name, end.Message, mendStart(end.Message, wayOut))
		}
	}
	return nil
}

// lastWords is the termination message of a pod with one container.
func lastWords(p *corev1.Pod) (said string) {
	for _, status := range p.Status.ContainerStatuses {
		if end := status.State.Terminated; end != nil {
			said = end.Message
		}
	}
	return said
}

func (c *session) compareKernels(ctx context.Context, p *corev1.Pod) (kernel string, sandbox model.Sandbox) {
	if c.result.Sandbox == model.NoSandbox {
		return "", model.NoSandbox
	}
	said := lastWords(p)
	if said == "" {
		said, _ = c.logOf(ctx, p)
	}
	kernel, bootID, _ := strings.Cut(strings.TrimSpace(said), " ")
	i := slices.IndexFunc(c.nodes, func(node corev1.Node) bool { return node.Name == p.Spec.NodeName })
	if kernel == "" || i < 0 {
		return kernel, model.UnknownSandbox
	}
	return kernel, sandboxOf(kernel, bootID, &c.nodes[i].Status.NodeInfo)
}

// noteSandbox takes what the canary of the class under test saw.
func (c *session) noteSandbox(kernel string, sandbox model.Sandbox) {
	switch c.result.Environment.GuestKernel, c.result.Sandbox = kernel, sandbox; sandbox {
	case model.UnknownSandbox:
		c.result.notef("whether pods run in a VM is not checked: the canary's kernel or its node's could not be read")
	case model.OnHost:
		c.result.notef("the pods are NOT in a VM: the canary ran on its node's own kernel, %s", kernel)
	default:
	}
}

// sandboxOf goes by the boot id too, since a guest can have its host's version, as on OpenShift.
func sandboxOf(kernel, bootID string, node *corev1.NodeSystemInfo) model.Sandbox {
	if kernel != node.KernelVersion || bootID != "" && node.BootID != "" && bootID != node.BootID {
		return model.InVM
	}
	return model.OnHost
}
