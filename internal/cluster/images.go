package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file gets the run's images onto its nodes before the clock starts.

const parallelPulls = 16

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
			t := trial{"a trial pod of " + prepared.Name, prepared.Template, hasStarted(container)}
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

// lacksImage goes by the node's status, which lists only its largest images. A miss costs one trial pod.
func lacksImage(node *corev1.Node, p *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), func(c corev1.Container) bool {
		isSame := func(name string) bool { return strings.HasSuffix("/"+name, "/"+c.Image) }
		return !slices.ContainsFunc(node.Status.Images, func(image corev1.ContainerImage) bool { return slices.ContainsFunc(image.Names, isSame) })
	})
}

// pullEverywhere repeats the trials on the other eligible nodes. A node where one fails is left to
// the run to judge.
func (c *session) pullEverywhere(ctx context.Context, passed []passedTrial) {
	// A remote class pulls inside each of its paid VMs.
	if slices.ContainsFunc(c.result.Environment.Classes(), model.Class.IsRemote) {
		return
	}
	var pinned []trial
	for _, t := range passed {
		for i := range c.nodes {
			if node := &c.nodes[i]; node.Name != t.pod.Spec.NodeName && accepts(node, t.pod) && lacksImage(node, t.pod) {
				pinned = append(pinned, trial{t.title + " for node " + node.Name, t.template.DeepCopy(), t.arrived})
				scenario.Pin(&pinned[len(pinned)-1].template.Spec, []string{node.Name})
			}
		}
	}
	if len(pinned) == 0 {
		return
	}
	c.plan.Progress(fmt.Sprintf("pulling images on the other nodes, with %d trial pods", len(pinned)))
	var pulls errgroup.Group
	pulls.SetLimit(max(min(parallelPulls, c.result.QuotaRoom), 1))
	var done atomic.Int64
	errs := make([]error, len(pinned))
	for i, t := range pinned {
		pulls.Go(func() error {
			errs[i] = c.try(ctx, t, func(*corev1.Pod, time.Duration) error { return nil })
			c.plan.Progress(fmt.Sprintf("pulling images: %d of %d trial pods are done", done.Add(1), len(pinned)))
			return nil
		})
	}
	_ = pulls.Wait() // The errors are in errs.
	for i, err := range errs {
		if err != nil && ctx.Err() == nil {
			c.result.notef("an image may still be missing: %s %s", pinned[i].title, firstLine(err))
		}
	}
}
