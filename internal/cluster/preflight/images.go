package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/workload"
)

// imageCheck runs each of the run's images once.
type imageCheck struct {
	helpers *helperpod.Runner
	// errByImage has the result for each image that has been tried.
	errByImage map[string]error
	started    []startedPod
}

// checkImages runs a pod of each template, and one for each other image of the scenarios.
func (c *PodChecks) checkImages(ctx context.Context) ([]startedPod, error) {
	check := &imageCheck{helpers: c.helpers, errByImage: map[string]error{c.options.Image: nil}}
	for _, prepared := range slices.Clone(c.result.Scenarios) {
		var err error
		if prepared.IsTemplate() {
			c.result.Tried = append(c.result.Tried, prepared.Name)
			err = check.runPod(ctx, prepared, helperpod.HasStarted)
		} else {
			err = check.runNewImages(ctx, prepared)
		}
		if prepared.NeedsGRPC() && errors.Is(err, helperpod.ErrImage) {
			c.result.Skip(prepared.Name, "no gRPC image: the nodes cannot pull "+c.options.GRPCImage+"; pass --grpc-image")
		} else if err != nil {
			return nil, fmt.Errorf("a preflight pod of %s %w", prepared.Name, err)
		}
	}
	return check.started, nil
}

func (c *imageCheck) runNewImages(ctx context.Context, prepared workload.PreparedScenario) error {
	spec := &prepared.Template.Spec
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		err, wasTried := c.errByImage[container.Image]
		if !wasTried {
			err = c.runPod(ctx, prepared, helperpod.ContainerHasStarted(container.Name))
			c.errByImage[container.Image] = err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *imageCheck) runPod(ctx context.Context, prepared workload.PreparedScenario, until func(*corev1.Pod) bool) error {
	helper := helperpod.Pod{Title: "a preflight pod of " + prepared.Name, Template: prepared.Template, Until: until}
	return c.helpers.Run(ctx, helper, func(p helperpod.Started) error {
		if prepared.Variant == "" {
			c.started = append(c.started, startedPod{helper: helper, pod: p.Pod})
		}
		return helperpod.StartError(p.Pod, helperpod.FixCommand)
	})
}
