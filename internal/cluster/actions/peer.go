package actions

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
)

const peerPort = 8080

// peerScenario serves its own host name over HTTP.
var peerScenario = helperpod.Scenario(corev1.Container{
	Name:    "web",
	Command: []string{"sh", "-c", "mkdir /tmp/www && hostname >/tmp/www/index.html && exec httpd -f -h /tmp/www -p " + strconv.Itoa(peerPort)},
	ReadinessProbe: &corev1.Probe{
		PeriodSeconds:  2,
		TimeoutSeconds: 5,
		ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(peerPort)}},
	},
})

func peerURL(peer *corev1.Pod) string {
	return "http://" + net.JoinHostPort(peer.Status.PodIP, strconv.Itoa(peerPort)) + "/"
}

// FetchScript prints the peer's name. It retries, since some CNI plugins pass a new pod's traffic only after a moment.
func FetchScript(peer *corev1.Pod) string {
	return "for try in 1 2 3; do timeout 4 wget -q -Y off -O - '" + peerURL(peer) + "' && break; sleep 1; done"
}

func isServing(p *corev1.Pod) bool {
	if p == nil || p.DeletionTimestamp != nil {
		return false
	}
	return helperpod.IsReady(p, "web") && p.Status.PodIP != ""
}

// Peer returns the peer pod, and starts it if there is none.
func (n *Network) Peer(ctx context.Context) (*corev1.Pod, error) {
	n.peerLock.Lock()
	defer n.peerLock.Unlock()
	if n.peerErr != nil {
		return nil, n.peerErr
	}
	var err error
	if n.peer == nil {
		n.peer, err = n.startPeer(ctx, peerScenario.Build(n.Options))
	}
	return n.peer, err
}

// DisablePeer makes every action that needs the peer fail with err.
func (n *Network) DisablePeer(err error) {
	n.peerLock.Lock()
	defer n.peerLock.Unlock()
	n.peerErr = err
}

func (n *Network) startPeer(ctx context.Context, template *corev1.Pod) (*corev1.Pod, error) {
	pod := helperpod.Pod{Title: "the peer pod", Template: template, Until: isServing}
	started, err := n.Helpers.Start(ctx, "canary-peer-", pod)
	if err == nil {
		return started.Pod, nil
	}
	if started.Pod != nil {
		n.Helpers.Delete(ctx, started.Pod)
	}
	return nil, errors.New(pod.Title + " " + hint.Strip(err))
}

// checkPeer fails if the peer no longer serves, and deletes it so that the next action starts another.
func (n *Network) checkPeer(ctx context.Context, name string) error {
	p, err := n.Helpers.Namespace.GetPod(ctx, name)
	if err != nil || isServing(p) {
		return err
	}
	n.peerLock.Lock()
	defer n.peerLock.Unlock()
	if n.peer != nil && n.peer.Name == name {
		n.Helpers.Delete(ctx, n.peer)
		n.peer = nil
	}
	return fmt.Errorf("the peer pod %s is gone or not ready", name)
}

func (n *Network) startDefaultRuntimePeer(ctx context.Context, beside *corev1.Pod) (*corev1.Pod, error) {
	template, err := n.defaultRuntimePod(ctx, peerScenario, beside)
	if err != nil {
		return nil, err
	}
	return n.startPeer(ctx, template)
}

// DefaultRuntimeServes reports whether a peer of the default runtime becomes ready on the node of another pod.
func (n *Network) DefaultRuntimeServes(ctx context.Context, beside *corev1.Pod) bool {
	peer, err := n.startDefaultRuntimePeer(ctx, beside)
	if err != nil {
		return false
	}
	n.Helpers.Delete(ctx, peer)
	return true
}

// DefaultRuntimeConnects reports whether two pods of the default runtime can connect, on the nodes of client and server.
func (n *Network) DefaultRuntimeConnects(ctx context.Context, client, server *corev1.Pod) (bool, error) {
	peer, err := n.startDefaultRuntimePeer(ctx, server)
	if err != nil {
		return false, err
	}
	defer n.Helpers.Delete(ctx, peer)
	printed, err := n.runOnDefaultRuntime(ctx, client, FetchScript(peer))
	return strings.Contains(printed, peer.Name), err
}
