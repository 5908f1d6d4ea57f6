package actions

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Network provides the values of the network placeholders: a peer pod to connect to, and the expected MTU.
// Each is found when it is first needed. It is safe for concurrent use.
type Network struct {
	Helpers *helperpod.Runner
	Options scenario.Options

	peerLock sync.Mutex
	// peer runs until the sweep. It is not part of the load, so the load never deletes it.
	peer *corev1.Pod
	// peerErr is set if the preflight has shown that the class under test cannot run a peer.
	peerErr error

	mtuLock   sync.Mutex
	mtuByNode map[string]string
	// firstMTU is assumed for every node, until a pod on that node has another.
	firstMTU string
}

type networkValues struct{ peerURL, peerName, peerNode, mtu string }

// NeedsPeer reports whether an action has a placeholder for the peer pod.
func NeedsPeer(action model.Action) bool { return action.Names(model.PeerURL, model.PeerName) }

// NeedsMTU reports whether an action has the placeholder for the MTU.
func NeedsMTU(action model.Action) bool { return action.Names(model.MTU) }

func (n *Network) valuesFor(ctx context.Context, p *corev1.Pod, action model.Action) (values networkValues, err error) {
	if NeedsPeer(action) {
		peer, err := n.Peer(ctx)
		if err != nil {
			return values, err
		}
		values = networkValues{peerURL: peerURL(peer), peerName: peer.Name, peerNode: peer.Spec.NodeName}
	}
	if NeedsMTU(action) {
		values.mtu, err = n.MTU(ctx, p)
	}
	return values, err
}

// confirm is called after a mismatch. It fails if the peer is to blame, and measures the MTU on the pod's own node.
func (n *Network) confirm(ctx context.Context, p *corev1.Pod, action model.Action, values networkValues) (networkValues, error) {
	if NeedsPeer(action) {
		if err := n.checkPeer(ctx, values.peerName); err != nil {
			return values, err
		}
	}
	if !NeedsMTU(action) {
		return values, nil
	}
	n.mtuLock.Lock()
	defer n.mtuLock.Unlock()
	var err error
	values.mtu, err = n.nodeMTU(ctx, p)
	return values, err
}

// MTU returns the expected MTU of a pod. It may have been measured on another node.
func (n *Network) MTU(ctx context.Context, p *corev1.Pod) (string, error) {
	n.mtuLock.Lock()
	defer n.mtuLock.Unlock()
	if n.mtuByNode[p.Spec.NodeName] == "" && n.firstMTU != "" {
		return n.firstMTU, nil
	}
	return n.nodeMTU(ctx, p)
}

// nodeMTU reads it in a pod of the default runtime, since Kubernetes does not publish the MTU that the CNI plugin sets.
// The caller holds mtuLock.
func (n *Network) nodeMTU(ctx context.Context, p *corev1.Pod) (string, error) {
	if mtu := n.mtuByNode[p.Spec.NodeName]; mtu != "" {
		return mtu, nil
	}
	mtu, err := n.runOnDefaultRuntime(ctx, p, "cat /sys/class/net/eth0/mtu")
	if err != nil {
		return "", fmt.Errorf("cannot determine the expected MTU: %w", err)
	}
	if _, err := strconv.Atoi(mtu); err != nil {
		return "", fmt.Errorf("cannot determine the expected MTU: a pod of the default runtime returned %.100q", mtu)
	}
	if n.mtuByNode == nil {
		n.mtuByNode = map[string]string{}
		n.firstMTU = mtu
	}
	n.mtuByNode[p.Spec.NodeName] = mtu
	return mtu, nil
}

// defaultRuntimePod builds a pod of the default runtime for the node of another pod. It is the baseline for the network.
func (n *Network) defaultRuntimePod(ctx context.Context, s *scenario.Scenario, beside *corev1.Pod) (*corev1.Pod, error) {
	p := s.Build(n.Options.OfVariant(model.NoRuntimeClass))
	p.Spec.Tolerations = beside.Spec.Tolerations
	p.Spec.Affinity = nil
	scenario.Pin(&p.Spec, []string{beside.Spec.NodeName})
	admitted, err := n.Helpers.DryRun(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("a pod of the default runtime is refused: %w", err)
	}
	if class := admitted.Spec.RuntimeClassName; class != nil {
		return nil, fmt.Errorf("a webhook gives a pod of the default runtime the RuntimeClass %s", *class)
	}
	return p, nil
}

// runOnDefaultRuntime returns what a script prints in such a pod.
func (n *Network) runOnDefaultRuntime(ctx context.Context, beside *corev1.Pod, script string) (string, error) {
	s := helperpod.Scenario(corev1.Container{Name: "main", Command: []string{"sh", "-c", "{ " + script + "; } >/dev/termination-log 2>&1"}})
	template, err := n.defaultRuntimePod(ctx, s, beside)
	if err != nil {
		return "", err
	}
	var printed string
	pod := helperpod.Pod{Title: "a pod of the default runtime", Template: template, Until: helperpod.HasEnded}
	err = n.Helpers.Run(ctx, pod, func(p helperpod.Started) error {
		printed = strings.TrimSpace(helperpod.TerminationMessage(p.Pod))
		return helperpod.StartError(p.Pod, helperpod.UseBusybox)
	})
	if err != nil {
		return "", errors.New(pod.Title + " " + hint.Strip(err))
	}
	return printed, nil
}
