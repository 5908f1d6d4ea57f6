package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

// This file gets the run's images onto its other nodes before the clock starts.

// parallelPulls spares the registry.
const parallelPulls = 50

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
	if len(c.nodes) < 2 || slices.ContainsFunc(c.result.Environment.Classes(), model.Class.IsRemote) {
		return
	}
	var pulls []pull
	listing, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	err := c.eachNode(listing, func(node *corev1.Node) {
		for i := range passed {
			if t := &passed[i]; node.Name != t.pod.Spec.NodeName && accepts(node, t.pod) && lacksImage(node, t.pod) {
				pulls = append(pulls, pull{of: &t.trial, node: node.Name})
			}
		}
	})
	if err != nil && ctx.Err() == nil {
		c.result.notef("an image may still be missing on some nodes, which could not be listed again: %v", err)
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
	pinned := trial{title: p.of.title + " for node " + p.node, template: p.of.template.DeepCopy(), arrived: p.of.arrived, isParallel: true}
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
		c.result.notef("an image may also be missing on %s", phrase.Few(others, shown))
	}
}
