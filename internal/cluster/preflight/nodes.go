package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/room"
)

// kubeletSkew is how many minor versions a kubelet may be behind its API server.
const kubeletSkew = 3

func readServerVersion(ctx context.Context, client *kube.Client, result *cluster.PreflightResult) error {
	server, err := client.ServerVersion(ctx)
	if err != nil {
		return err
	}
	result.Environment.Server = server
	// If nodes cannot be listed, the rules assume the oldest kubelet that the version skew policy allows.
	if parsed, err := version.ParseGeneric(server); err == nil {
		result.KubeletVersion = parsed.SubtractMinor(kubeletSkew).String()
	}
	return nil
}

// readNodes returns nil if the user may not list nodes. It fails if one of the wanted nodes does not exist.
func readNodes(ctx context.Context, client *kube.Client, wanted []string, result *cluster.PreflightResult) ([]corev1.Node, error) {
	nodes := []corev1.Node{}
	var names []string
	err := client.EachNode(ctx, func(node *corev1.Node) {
		// These are most of a Node's size.
		node.ManagedFields = nil
		node.Annotations = nil
		node.Status.Images = nil
		nodes = append(nodes, *node)
		names = append(names, node.Name)
	})
	if apierrors.IsForbidden(err) {
		result.Notef("nodes are not checked: this user may not list them")
		return nil, nil
	}
	if err != nil {
		return nil, hint.Add(fmt.Errorf("cannot list the nodes: %w", err),
			fmt.Sprintf("Check the credentials of context %s, or pass another --context", client.ContextName))
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, hint.Add(fmt.Errorf("this cluster has no node %q%s", name, input.Suggest(name, names)),
				"Pass --node with a name from kubectl get nodes")
		}
	}
	return nodes, nil
}

// isSchedulable reports whether the scheduler could put p on the node, if the node had the resources.
func isSchedulable(node *corev1.Node, p *corev1.Pod) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(p).Match(node) // The dry run reports a bad affinity.
	isHard := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, isTainted := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.Spec.Tolerations, isHard, true)
	return matches && !isTainted && model.NodeOf(node).Ready
}

// findEligibleNodes puts into the result the nodes that can run at least one admitted pod.
func findEligibleNodes(ctx context.Context, client *kube.Client, nodes []corev1.Node, runID string, result *cluster.PreflightResult) {
	pods := slices.Collect(maps.Values(result.Admitted))
	var eligible, withResources []room.Node
	for i := range nodes {
		if !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return isSchedulable(&nodes[i], p) }) {
			continue
		}
		node := describeNode(&nodes[i], result.PerPod)
		eligible = append(eligible, node)
		if slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return node.Allocatable.Lacks(room.Requested(p)) == "" }) {
			withResources = append(withResources, node)
		}
	}
	// A node that lacks an extended resource is as unusable as one with a taint.
	if len(withResources) > 0 {
		eligible = withResources
	}
	result.Environment.Nodes = eligible
	if len(eligible) == 0 {
		return
	}
	if err := addOtherPods(ctx, client, eligible, runID, result.PerPod); err != nil {
		result.Notef("other pods are not checked: they cannot be listed, so the nodes count as empty")
	}
}

func describeNode(node *corev1.Node, perPod room.Resources) room.Node {
	info := &node.Status.NodeInfo
	return room.Node{
		Name:           node.Name,
		InstanceType:   node.Labels[corev1.LabelInstanceTypeStable],
		Architecture:   info.Architecture,
		KubeletVersion: info.KubeletVersion,
		RuntimeVersion: info.ContainerRuntimeVersion,
		KernelVersion:  info.KernelVersion,
		Allocatable:    room.Of(node.Status.Allocatable).Only(perPod),
	}
}

// addOtherPods adds to each node the requests of the pods that are already on it.
func addOtherPods(ctx context.Context, client *kube.Client, nodes []room.Node, runID string, perPod room.Resources) error {
	byName := map[string]*room.Node{}
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
	}
	// Other shards' pods are left out, since the shards share the limit that follows from this.
	options := metav1.ListOptions{
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!=",
		LabelSelector: model.RunLabel + "!=" + runID,
	}
	return client.EachPod(ctx, options, func(p *corev1.Pod) {
		node := byName[p.Spec.NodeName]
		if node == nil {
			return
		}
		requests := room.Requested(p).Only(perPod)
		if isDaemonOrStatic(p) {
			node.DaemonSets = node.DaemonSets.Plus(requests)
		} else {
			node.Others = node.Others.Plus(requests)
		}
	})
}

func isDaemonOrStatic(p *corev1.Pod) bool {
	owner := metav1.GetControllerOf(p)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// noteFakeNodes keeps kwok's simulated pods from counting as a runtime's work.
func noteFakeNodes(result *cluster.PreflightResult) {
	total := len(result.Environment.Nodes)
	fake := total - len(realNodes(result.Environment.Nodes))
	if fake == 0 {
		return
	}
	if fake < total {
		result.Notef("kwok simulates %d of the %d nodes, and the pods there test no runtime; --node-selector can leave them out", fake, total)
		return
	}
	result.Sandbox = model.NoSandbox
	for i := range result.Environment.Versus {
		result.Environment.Versus[i].Sandbox = model.NoSandbox
	}
	result.Notef("kwok simulates the nodes, and no container runs: this tests podchurn and the control plane, not a runtime")
}

func realNodes(nodes []room.Node) (found []*room.Node) {
	for i := range nodes {
		if !nodes[i].IsFake() {
			found = append(found, &nodes[i])
		}
	}
	return found
}
