package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/pod"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

const (
	pollInterval = 200 * time.Millisecond
	// A canary that the scheduler or the kubelet has given a reason for is waited for this long.
	unschedulablePatience, sandboxPatience = 5 * time.Second, 20 * time.Second
)

var errImage = errors.New("cannot use its image")

// kernelCanary says which kernel it is on. Kata can lose the termination message, so it logs it too.
var kernelCanary = scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{{
	Name:    "main",
	Command: []string{"sh", "-c", `seen="$(uname -r) $(cat /proc/sys/kernel/random/boot_id)"; echo "$seen"; echo "$seen" >/dev/termination-log; true`},
}}}}

// Canary runs one pod to see that pods run at all, and whether in a VM. Scenarios that bring
// another image each get one more.
func (c *Client) Canary(ctx context.Context, plan Plan, site *Site) error {
	usesImage := slices.ContainsFunc(site.Kinds, func(kind workload.Kind) bool { return !kind.IsTemplate() })
	canary := kernelCanary.Build(c.options)
	if !usesImage && len(site.Kinds) > 0 {
		// The answer should hold for the nodes that the user's own pods go to.
		own := &site.Kinds[0].Template.Spec
		canary.Spec.NodeSelector, canary.Spec.Tolerations, canary.Spec.ImagePullSecrets = own.NodeSelector, own.Tolerations, own.ImagePullSecrets
	}
	err := c.fly(ctx, plan, canary, func(p *corev1.Pod) bool { return pod.IsTerminal(p.Status.Phase) }, func(p *corev1.Pod, took time.Duration) error {
		site.CanaryStart = took
		return c.compareKernels(ctx, p, site)
	})
	if err != nil && (usesImage || ctx.Err() != nil) {
		return fmt.Errorf("the canary pod %w", err)
	} else if err != nil {
		site.notef("the VM check is left out, since its pod did not run; pass --image with a busybox that the nodes can pull")
	}

	tried := map[string]error{c.options.Image: nil}
	for _, kind := range slices.Clone(site.Kinds) {
		err := c.tryImages(ctx, plan, kind, tried)
		if kind.NeedsGRPC() && errors.Is(err, errImage) {
			site.skip(kind.Name, "no gRPC image: the nodes cannot pull "+c.options.GRPCImage+"; pass --grpc-image")
		} else if err != nil {
			return fmt.Errorf("a trial pod of %s %w", kind.Name, err)
		}
	}
	return nil
}

func (c *Client) tryImages(ctx context.Context, plan Plan, kind workload.Kind, tried map[string]error) error {
	for _, container := range slices.Concat(kind.Template.Spec.InitContainers, kind.Template.Spec.Containers) {
		if _, known := tried[container.Image]; !known || kind.IsTemplate() {
			hasStarted := func(p *corev1.Pod) bool {
				waits := func(s corev1.ContainerStatus) bool {
					return s.State.Waiting != nil && s.LastTerminationState.Terminated == nil
				}
				statuses := p.Status.ContainerStatuses
				if !kind.IsTemplate() {
					statuses = slices.DeleteFunc(slices.Concat(p.Status.InitContainerStatuses, statuses), func(s corev1.ContainerStatus) bool { return s.Name != container.Name })
				}
				return pod.IsTerminal(p.Status.Phase) || len(statuses) > 0 && !slices.ContainsFunc(statuses, waits)
			}
			err := c.fly(ctx, plan, kind.Template, hasStarted, func(p *corev1.Pod, _ time.Duration) error { return startError(p, "Correct its command or its image") })
			if kind.IsTemplate() {
				return err
			}
			tried[container.Image] = err
		}
		if err := tried[container.Image]; err != nil {
			return err
		}
	}
	return nil
}

// fly creates a pod, waits until it has arrived, lets inspect look at it, and deletes it.
func (c *Client) fly(ctx context.Context, plan Plan, template *corev1.Pod, arrived func(*corev1.Pod) bool, inspect func(*corev1.Pod, time.Duration) error) error {
	canary := *template
	canary.GenerateName, canary.Labels = "canary-", labels.Merge(template.Labels, labels.Set{pod.CanaryLabel: "true"})
	ctx, cancel := context.WithTimeout(ctx, plan.StartTimeout+callTimeout)
	defer cancel()
	p, err := c.podsIn(c.namespace).Create(ctx, &canary, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("was refused: %w.\n%s", err, mendRefusal(err))
	}
	defer c.retire(ctx, p)

	created := time.Now()
	bound := created
	for !arrived(p) {
		if p.Spec.NodeName == "" {
			bound = time.Now()
		}
		if err := c.findObstacle(ctx, p, time.Since(created), plan.StartTimeout); err != nil {
			return err
		}
		if !pod.Pause(ctx, pollInterval) {
			return fmt.Errorf("was not waited for: %w", ctx.Err())
		}
		if latest, err := c.findPod(ctx, p.Name); err == nil && latest == nil {
			return errors.New("was deleted by someone else.\nPass a --namespace that nothing else cleans")
		} else if err == nil {
			p = latest
		}
	}
	if p.Status.Reason != "" {
		return fmt.Errorf("failed on %s: %s: %s.\nPass another --node or --node-selector", p.Spec.NodeName, p.Status.Reason, p.Status.Message)
	}
	return inspect(p, time.Since(bound))
}

// retire deletes a canary and gives it a moment to go, since it counts against a quota. Sweep
// deals with one that stays.
func (c *Client) retire(ctx context.Context, p *corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if c.Delete(ctx, p.Name, p.UID, new(int64(1))) != nil {
		return
	}
	for {
		if left, err := c.findPod(ctx, p.Name); left == nil || err != nil || !pod.Pause(ctx, pollInterval) {
			return
		}
	}
}

// findPod returns nil for a pod that is gone. It lists, so that a run needs no right to get.
func (c *Client) findPod(ctx context.Context, name string) (*corev1.Pod, error) {
	list, err := c.podsIn(c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

func (c *Client) findObstacle(ctx context.Context, p *corev1.Pod, waited, timeout time.Duration) error {
	if blocker := pod.Blocker(p); strings.HasPrefix(blocker, "CreateContainerConfigError") {
		return fmt.Errorf("cannot start: %s.\nPass a --namespace that has what the pod refers to", blocker)
	} else if blocker != "" {
		return fmt.Errorf("%w: %s.\nPass --image with one that the nodes can pull, or --image-pull-secret", errImage, blocker)
	}
	if waited < min(unschedulablePatience, timeout) {
		return nil
	}
	events := c.eventsOf(ctx, p)
	_, scalingUp := events["TriggeredScaleUp"]
	for _, condition := range p.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable && !scalingUp {
			return fmt.Errorf("cannot be scheduled: %s\nPass --toleration for a taint, or another --node-selector, --node or --runtime-class", condition.Message)
		}
	}
	if waited > min(sandboxPatience, timeout) {
		if event, ok := events["FailedCreatePodSandBox"]; ok && (event.Count > 1 || waited > timeout) {
			return fmt.Errorf("gets no sandbox: %s.\nPass a --runtime-class that the nodes can run, or choose the nodes with --node-selector", event.Message)
		}
		if event, ok := events["FailedMount"]; ok && event.Count > 3 {
			return fmt.Errorf("cannot mount a volume: %s.\nPass a --namespace that has what the pod refers to", event.Message)
		}
	}
	if waited > timeout {
		return fmt.Errorf("did not run within %s (it is %s).\nRaise --start-timeout, or pass --no-canary to have the run judge this", timeout, pod.StageOf(p))
	}
	return nil
}

// eventsOf returns a pod's Events by reason, or none where they cannot be read.
func (c *Client) eventsOf(ctx context.Context, p *corev1.Pod) map[string]corev1.Event {
	byReason := map[string]corev1.Event{}
	if !c.watchesEvents {
		return byReason
	}
	if list, err := c.eventsIn(c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.UID)}); err == nil {
		for _, event := range list.Items {
			// Failures with different messages are separate Events.
			event.Count += byReason[event.Reason].Count
			byReason[event.Reason] = event
		}
	}
	return byReason
}

func (c *Client) logOf(ctx context.Context, p *corev1.Pod) (string, error) {
	options := &corev1.PodLogOptions{Container: p.Spec.Containers[0].Name, LimitBytes: new(int64(1024))}
	data, err := c.core.Get().Namespace(c.namespace).Resource("pods").Name(p.Name).SubResource("log").
		VersionedParams(options, c.parameters).Timeout(callTimeout).DoRaw(ctx)
	return string(data), err
}

func startError(p *corev1.Pod, wayOut string) error {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.Reason == "StartError" {
			return fmt.Errorf("could not start its container %s: %s.\n%s", status.Name, end.Message, wayOut)
		}
	}
	return nil
}

func (c *Client) compareKernels(ctx context.Context, p *corev1.Pod, site *Site) error {
	if err := startError(p, "Pass --image with a busybox"); err != nil {
		return err
	}
	var said string
	for _, status := range p.Status.ContainerStatuses {
		if end := status.State.Terminated; end != nil {
			said = end.Message
		}
	}
	if said == "" {
		if log, err := c.logOf(ctx, p); err == nil {
			said = log
		}
	}
	kernel, bootID, _ := strings.Cut(strings.TrimSpace(said), " ")
	site.Environment.GuestKernel = kernel
	i := slices.IndexFunc(c.nodes, func(node corev1.Node) bool { return node.Name == p.Spec.NodeName })
	if kernel == "" || i < 0 {
		site.notef("whether pods run in a VM is not checked: the canary's kernel or its node's could not be read")
		return nil
	}
	if site.Sandbox = sandboxOf(kernel, bootID, &c.nodes[i].Status.NodeInfo); site.Sandbox == result.OnHost {
		site.notef("the pods are NOT in a VM: the canary ran on its node's own kernel, %s", kernel)
	}
	return nil
}

// sandboxOf goes by the boot id too, since a guest can have its host's version, as on OpenShift.
func sandboxOf(kernel, bootID string, node *corev1.NodeSystemInfo) result.Sandbox {
	if kernel != node.KernelVersion || bootID != "" && node.BootID != "" && bootID != node.BootID {
		return result.InVM
	}
	return result.OnHost
}
