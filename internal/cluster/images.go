package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// This file tries each of the run's images once.

// passedTrial is a trial, with its pod as it ran.
type passedTrial struct {
	trial
	pod *corev1.Pod
}

// hasStarted waits for one container, or for all regular ones if name is empty.
func hasStarted(name string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		statuses := p.Status.ContainerStatuses
		if name != "" {
			statuses = slices.DeleteFunc(slices.Concat(p.Status.InitContainerStatuses, statuses), func(s corev1.ContainerStatus) bool { return s.Name != name })
		}
		waits := func(s corev1.ContainerStatus) bool {
			return s.State.Waiting != nil && s.LastTerminationState.Terminated == nil
		}
		return model.IsTerminal(p.Status.Phase) || len(statuses) > 0 && !slices.ContainsFunc(statuses, waits)
	}
}

// tryImages runs a pod of each template, and one for each further image of the scenarios.
func (c *session) tryImages(ctx context.Context) (passed []passedTrial, err error) {
	tried := map[string]error{c.options.Image: nil}
	for _, prepared := range slices.Clone(c.result.Scenarios) {
		try := func(container string) error {
			t := trial{title: "a trial pod of " + prepared.Name, template: prepared.Template, arrived: hasStarted(container)}
			return c.try(ctx, t, func(p *corev1.Pod, _ time.Duration) error {
				if prepared.Variant == "" {
					passed = append(passed, passedTrial{t, p})
				}
				return startError(p, "Correct its command or its image")
			})
		}
		if err = nil; prepared.IsTemplate() {
			err, c.result.Tried = try(""), append(c.result.Tried, prepared.Name)
		}
		for _, container := range slices.Concat(prepared.Template.Spec.InitContainers, prepared.Template.Spec.Containers) {
			if _, known := tried[container.Image]; !known && !prepared.IsTemplate() && err == nil {
				tried[container.Image] = try(container.Name)
			}
			err = cmp.Or(err, tried[container.Image])
		}
		if prepared.NeedsGRPC() && errors.Is(err, errImage) {
			c.result.skip(prepared.Name, "no gRPC image: the nodes cannot pull "+c.options.GRPCImage+"; pass --grpc-image")
		} else if err != nil {
			return nil, fmt.Errorf("a trial pod of %s %w", prepared.Name, err)
		}
	}
	return passed, nil
}
