package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

// parallelPulls limits the load on the registry.
const parallelPulls = 50

// pull is a preflight pod that is run again on one node.
type pull struct {
	helper helperpod.Pod
	node   string
	err    error
}

func (p *pull) title() string { return p.helper.Title + " for node " + p.node }

func (p *pull) run(ctx context.Context, helpers *helperpod.Runner) {
	pinned := helperpod.Pod{Title: p.title(), Template: p.helper.Template.DeepCopy(), Until: p.helper.Until, IsParallel: true}
	scenario.Pin(&pinned.Template.Spec, []string{p.node})
	p.err = helpers.Run(ctx, pinned, func(helperpod.Started) error { return nil })
}

// pullOnAllNodes gets the images onto the other eligible nodes before the load starts. A failure is only noted.
func (c *PodChecks) pullOnAllNodes(ctx context.Context, started []startedPod) {
	// A remote class pulls inside each of its cloud VMs, which cost money.
	if len(c.nodes) < 2 || slices.ContainsFunc(c.result.Environment.Classes(), model.Class.IsRemote) {
		return
	}
	pulls, err := findPulls(ctx, c.helpers.Namespace.Client, started)
	if err != nil && ctx.Err() == nil {
		c.result.Notef("an image may still be missing on some nodes, which could not be listed again: %v", err)
	}
	if len(pulls) == 0 {
		return
	}
	c.helpers.Progress(fmt.Sprintf("pulling images on the other nodes, with %d preflight pods", len(pulls)))
	var group errgroup.Group
	group.SetLimit(max(min(parallelPulls, c.result.QuotaRoom), 1))
	var done atomic.Int64
	progress := rate.Sometimes{Interval: helperpod.ProgressInterval}
	for i := range pulls {
		group.Go(func() error {
			pulls[i].run(ctx, c.helpers)
			n := done.Add(1)
			progress.Do(func() {
				c.helpers.Progress(fmt.Sprintf("pulling images: %d of %d preflight pods are done", n, len(pulls)))
			})
			return nil
		})
	}
	_ = group.Wait() // Each pull has its own error.
	if ctx.Err() == nil {
		noteFailedPulls(slices.DeleteFunc(pulls, func(p pull) bool { return p.err == nil }), c.result)
	}
}

// findPulls lists the nodes again, since readNodes did not keep their images.
func findPulls(ctx context.Context, client *kube.Client, started []startedPod) ([]pull, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var pulls []pull
	err := client.EachNode(ctx, func(node *corev1.Node) {
		for _, s := range started {
			if node.Name != s.pod.Spec.NodeName && isSchedulable(node, s.pod) && !hasImages(node, s.pod) {
				pulls = append(pulls, pull{helper: s.helper, node: node.Name})
			}
		}
	})
	return pulls, err
}

// hasImages reads the node's status, which lists only its largest images. A miss costs one preflight pod.
func hasImages(node *corev1.Node, p *corev1.Pod) bool {
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if !hasImage(node, container.Image) {
			return false
		}
	}
	return true
}

func hasImage(node *corev1.Node, wanted string) bool {
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			if name == wanted || strings.HasSuffix(name, "/"+wanted) {
				return true
			}
		}
	}
	return false
}

func noteFailedPulls(failed []pull, result *cluster.PreflightResult) {
	const shown = 3
	var others []string
	for i := range failed {
		if i < shown {
			result.Notef("an image may still be missing: %s %s", failed[i].title(), hint.Strip(failed[i].err))
		} else if !slices.Contains(others, failed[i].node) {
			others = append(others, failed[i].node)
		}
	}
	if len(others) > 0 {
		result.Notef("an image may also be missing on %s", phrase.Few(others, shown))
	}
}
