package preflight

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// PodChecks are the checks that run pods.
type PodChecks struct {
	helpers *helperpod.Runner
	actions *actions.Runner
	options scenario.Options
	// nodes is nil if they cannot be listed.
	nodes  []corev1.Node
	result *cluster.PreflightResult
}

// startedPod is a preflight pod that has run, and can be run again on other nodes to pull its images.
type startedPod struct {
	helper helperpod.Pod
	pod    *corev1.Pod
}

// Run runs a canary for each class, to see whether pods run at all, and whether in a VM. Then it tries the
// other images, pulls them on every node, and checks the subresources that the scenarios need.
func (c *PodChecks) Run(ctx context.Context) error {
	canaries, err := c.runCanaries(ctx)
	if err != nil {
		return err
	}
	others, err := c.checkImages(ctx)
	if err != nil {
		return err
	}
	c.pullOnAllNodes(ctx, append(canaries, others...))
	measure := func(s workload.PreparedScenario) (room.VM, error) { return c.measureVM(ctx, s) }
	sizeVMs(c.result, c.options.Annotations[defaultMemoryAnnotation], measure)
	subresources := &subresourceCheck{helpers: c.helpers, streams: c.actions.Streams, network: c.actions.Network, result: c.result}
	for _, variant := range c.result.Variants() {
		subresources.run(ctx, c.options.OfVariant(variant))
	}
	return ctx.Err()
}

// StartOn starts a helper pod of a variant's class on one node. If it was created, it is returned even with an error.
func (c *PodChecks) StartOn(ctx context.Context, s *scenario.Scenario, variant, node string) (*corev1.Pod, error) {
	template := buildForRunNodes(s, c.options.OfVariant(variant), c.result)
	scenario.Pin(&template.Spec, []string{node})
	p, err := c.helpers.Start(ctx, s.Name+"-", helperpod.Pod{Title: "the pod", Template: template, Until: helperpod.HasStarted})
	if err != nil {
		return p.Pod, err
	}
	return p.Pod, helperpod.StartError(p.Pod, helperpod.UseBusybox)
}

// Stop deletes a pod of StartOn.
func (c *PodChecks) Stop(ctx context.Context, p *corev1.Pod) { c.helpers.Delete(ctx, p) }

// usesImage reports whether a scenario runs --image. Templates have their own images.
func usesImage(result *cluster.PreflightResult) bool {
	return result.AnyScenario(func(s *scenario.Scenario) bool { return !s.IsTemplate() })
}

// buildForRunNodes builds a pod that is scheduled on the same nodes as the run's pods, even if those are all templates.
func buildForRunNodes(s *scenario.Scenario, options scenario.Options, result *cluster.PreflightResult) *corev1.Pod {
	p := s.Build(options)
	if !usesImage(result) && len(result.Scenarios) > 0 {
		template := &result.Scenarios[0].Template.Spec
		p.Spec.NodeSelector = template.NodeSelector
		p.Spec.Tolerations = template.Tolerations
		p.Spec.ImagePullSecrets = template.ImagePullSecrets
	}
	return p
}
