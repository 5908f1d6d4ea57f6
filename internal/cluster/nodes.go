package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/watch"
)

// kubeletSkew is how many minor versions a kubelet may be behind its API server.
const kubeletSkew = 3

// readNodes leaves c.nodes nil where the user may not list them.
func (c *session) readNodes(ctx context.Context) (err error) {
	if c.result.Environment.Server, err = c.serverVersion(ctx); err != nil {
		return err
	}
	// No rule may be stricter than the oldest kubelet that an unseen node could have.
	if server, err := version.ParseGeneric(c.result.Environment.Server); err == nil {
		c.result.KubeletVersion = server.SubtractMinor(kubeletSkew).String()
	}
	c.nodes, err = c.listNodes(ctx)
	if apierrors.IsForbidden(err) {
		c.result.notef("nodes are not checked: this user may not list them")
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot list the nodes: %w.\nCheck the credentials of context %s, or pass another --context", err, c.contextName)
	}
	var names []string
	for i := range c.nodes {
		names = append(names, c.nodes[i].Name)
	}
	for _, wanted := range c.plan.Pods.Nodes {
		if !slices.Contains(names, wanted) {
			return fmt.Errorf("this cluster has no node %q%s.\nPass --node with a name from kubectl get nodes", wanted, input.Suggest(wanted, names))
		}
	}
	return nil
}

func (c *session) eachNode(ctx context.Context, visit func(*corev1.Node)) error {
	pages := watch.Pager(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return typed[corev1.Node, corev1.NodeList](&c.clients, c.core, "nodes", "").List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if node, ok := item.(*corev1.Node); ok {
			visit(node)
		}
		return nil
	})
}

// listNodes leaves out their images and bookkeeping, which are most of a node.
func (c *session) listNodes(ctx context.Context) ([]corev1.Node, error) {
	nodes := []corev1.Node{}
	err := c.eachNode(ctx, func(node *corev1.Node) {
		node.ManagedFields, node.Annotations, node.Status.Images = nil, nil, nil
		nodes = append(nodes, *node)
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

// accepts reports whether the scheduler could put p on the node, room aside.
func accepts(node *corev1.Node, p *corev1.Pod) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(p).Match(node) // The dry run reports a bad affinity.
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return matches && !repelled && model.NodeOf(node).Ready
}

func (c *session) findEligibleNodes(ctx context.Context) {
	var eligible []room.Node
	for i := range c.nodes {
		node, info := &c.nodes[i], &c.nodes[i].Status.NodeInfo
		if slices.ContainsFunc(slices.Collect(maps.Values(c.result.Admitted)), func(p *corev1.Pod) bool { return accepts(node, p) }) {
			eligible = append(eligible, room.Node{
				Name: node.Name, InstanceType: node.Labels[corev1.LabelInstanceTypeStable], Architecture: info.Architecture,
				KubeletVersion: info.KubeletVersion, RuntimeVersion: info.ContainerRuntimeVersion, KernelVersion: info.KernelVersion,
				Allocatable: room.Of(node.Status.Allocatable).Only(c.result.PerPod),
			})
		}
	}
	// A node with none of an extended resource can no more take the pods than one with a taint.
	if equipped := slices.DeleteFunc(slices.Clone(eligible), c.suitsNoPod); len(equipped) > 0 {
		eligible = equipped
	}
	if c.result.Environment.Nodes = eligible; len(eligible) > 0 && c.chargeOtherPods(ctx, eligible) != nil {
		c.result.notef("other pods are not checked: they cannot be listed, so the nodes count as empty")
	}
}

// findFakeNodes keeps what kwok plays from passing for a runtime's work.
func (c *session) findFakeNodes() {
	nodes := c.result.Environment.Nodes
	switch fake := len(nodes) - len(realNodes(nodes)); {
	case fake == 0:
	case fake == len(nodes):
		c.result.Sandbox = model.NoSandbox
		for i := range c.result.Environment.Versus {
			c.result.Environment.Versus[i].Sandbox = model.NoSandbox
		}
		c.result.notef("kwok plays the nodes, and no container runs: this tests podchurn and the control plane, not a runtime")
	default:
		c.result.notef("kwok plays %d of the %d nodes, and the pods there test no runtime; --node-selector can leave them out", fake, len(nodes))
	}
}

func realNodes(nodes []room.Node) (found []*room.Node) {
	for i := range nodes {
		if !nodes[i].IsFake() {
			found = append(found, &nodes[i])
		}
	}
	return found
}

func (c *session) suitsNoPod(node room.Node) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(c.result.Admitted)), func(p *corev1.Pod) bool { return node.Allocatable.Lacks(room.Requested(p)) == "" })
}

func (c *session) chargeOtherPods(ctx context.Context, nodes []room.Node) error {
	byName := map[string]*room.Node{}
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
	}
	pages := watch.Pager(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.podsIn("").List(ctx, options)
	})
	// Other shards' pods are left out, since the cap that this leads to is shared with them.
	options := metav1.ListOptions{
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!=",
		LabelSelector: model.RunLabel + "!=" + c.options.Labels[model.RunLabel],
	}
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		p, ok := item.(*corev1.Pod)
		if !ok || byName[p.Spec.NodeName] == nil {
			return nil
		}
		node, takes := byName[p.Spec.NodeName], room.Requested(p).Only(c.result.PerPod)
		if owner := metav1.GetControllerOf(p); owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node") {
			node.DaemonSets = node.DaemonSets.Plus(takes)
		} else {
			node.Others = node.Others.Plus(takes)
		}
		return nil
	})
}
