package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file gets the run's images onto its nodes before the clock starts.

// parallelPulls spares the registry.
const parallelPulls = 50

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

// isUnusedImage goes by the last part of a name, which a webhook that names a mirror keeps.
func (c *session) isUnusedImage() func(corev1.ContainerImage) bool {
	used := sets.New(path.Base(c.plan.Pods.Image))
	for _, s := range c.plan.Mix {
		for _, container := range scenario.Containers(&s.Build(c.plan.Pods).Spec) {
			used.Insert(path.Base(container.Image))
		}
	}
	return func(image corev1.ContainerImage) bool {
		return !slices.ContainsFunc(image.Names, func(name string) bool { return used.Has(path.Base(name)) })
	}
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
	var pulls []pull
	for i := range passed {
		for n := range c.nodes {
			if t, node := &passed[i], &c.nodes[n]; node.Name != t.pod.Spec.NodeName && accepts(node, t.pod) && lacksImage(node, t.pod) {
				pulls = append(pulls, pull{of: &t.trial, node: node.Name})
			}
		}
	}
	if len(pulls) == 0 {
		return
	}
	c.plan.Progress(fmt.Sprintf("pulling images on the other nodes, with %d trial pods", len(pulls)))
	var group errgroup.Group
	group.SetLimit(max(min(parallelPulls, c.result.QuotaRoom), 1))
	var done atomic.Int64
	progress := rate.Sometimes{Interval: progressInterval}
	for i := range pulls {
		group.Go(func() error {
			pulls[i].err = c.try(ctx, pulls[i].trial(), func(*corev1.Pod, time.Duration) error { return nil })
			n := done.Add(1)
			progress.Do(func() { c.plan.Progress(fmt.Sprintf("pulling images: %d of %d trial pods are done", n, len(pulls))) })
			return nil
		})
	}
	_ = group.Wait() // Each pull has its own error.
	if ctx.Err() == nil {
		c.noteFailedPulls(slices.DeleteFunc(pulls, func(p pull) bool { return p.err == nil }))
	}
}

// pull is a trial that is repeated on one node.
type pull struct {
	of   *trial
	node string
	err  error
}

func (p *pull) trial() trial {
	pinned := trial{title: p.of.title + " for node " + p.node, template: p.of.template.DeepCopy(), arrived: p.of.arrived, isOneOfMany: true}
	scenario.Pin(&pinned.template.Spec, []string{p.node})
	return pinned
}

func (c *session) noteFailedPulls(failed []pull) {
	const shown = 3
	var others []string
	for i := range failed {
		if i < shown {
			c.result.notef("an image may still be missing: %s %s", failed[i].trial().title, firstLine(failed[i].err))
		} else if !slices.Contains(others, failed[i].node) {
			others = append(others, failed[i].node)
		}
	}
	if len(others) > 0 {
		c.result.notef("an image may also be missing on %s", model.Few(others, shown))
	}
}
