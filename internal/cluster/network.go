package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file finds what actions compare a pod's network with: a pod to reach, and the MTU that is due.

const peerPort = 8080

var peerCanary = scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{{
	Name: "web", Command: []string{"sh", "-c", "mkdir /tmp/www && hostname >/tmp/www/index.html && exec httpd -f -h /tmp/www -p " + strconv.Itoa(peerPort)},
	ReadinessProbe: &corev1.Probe{PeriodSeconds: 2, TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(peerPort)}}},
}}}}

type networkValues struct{ peerURL, peerName, peerNode, mtu string }

// network is shared by all actions. Each part is found when it is first needed.
type network struct {
	peerLock sync.Mutex
	// peer stays through the run. It is no part of the load, so no delete is aimed at it.
	peer *corev1.Pod
	// noPeer is set where the preflight has shown that the class under test cannot have one.
	noPeer error

	mtuLock sync.Mutex
	// mtus is by node. Until a pod differs from it, the first that was measured stands for all.
	mtus     map[string]string
	firstMTU string
}

func needsPeer(action model.Action) bool { return action.Names(model.PeerURL, model.PeerName) }
func needsMTU(action model.Action) bool  { return action.Names(model.MTU) }

func urlOf(peer *corev1.Pod) string {
	return "http://" + net.JoinHostPort(peer.Status.PodIP, strconv.Itoa(peerPort)) + "/"
}

func (a *actor) networkValues(ctx context.Context, action model.Action) (values networkValues, err error) {
	if needsPeer(action) {
		peer, err := a.findPeer(ctx)
		if err != nil {
			return values, err
		}
		values.peerURL, values.peerName, values.peerNode = urlOf(peer), peer.Name, peer.Spec.NodeName
	}
	if needsMTU(action) {
		values.mtu, err = a.findMTU(ctx, a.pod, false)
	}
	return values, err
}

// confirm follows a wrong answer. It fails if the peer is to blame, and measures the MTU of the pod's own node.
func (a *actor) confirm(ctx context.Context, action model.Action, values networkValues) (_ networkValues, err error) {
	if needsPeer(action) {
		err = a.checkPeer(ctx, values.peerName)
	}
	if needsMTU(action) && err == nil {
		values.mtu, err = a.findMTU(ctx, a.pod, true)
	}
	return values, err
}

func serves(p *corev1.Pod) bool {
	return p != nil && p.DeletionTimestamp == nil && isReady(p, "web") && p.Status.PodIP != ""
}

func (c *session) startPeer(ctx context.Context, template *corev1.Pod) (*corev1.Pod, error) {
	p, _, err := c.launch(ctx, "canary-peer-", trial{title: "the pod that others are to reach", template: template, arrived: serves})
	if err != nil {
		if p != nil {
			c.deleteCanary(ctx, p)
		}
		return nil, errors.New("the pod that others are to reach " + firstLine(err))
	}
	return p, nil
}

func (c *session) findPeer(ctx context.Context) (_ *corev1.Pod, err error) {
	c.network.peerLock.Lock()
	defer c.network.peerLock.Unlock()
	if c.network.noPeer != nil {
		return nil, c.network.noPeer
	} else if c.network.peer == nil {
		c.network.peer, err = c.startPeer(ctx, peerCanary.Build(c.options))
	}
	return c.network.peer, err
}

// checkPeer has one that no longer serves replaced.
func (c *session) checkPeer(ctx context.Context, name string) error {
	p, err := c.Get(ctx, name)
	if err != nil || serves(p) {
		return err
	}
	c.network.peerLock.Lock()
	defer c.network.peerLock.Unlock()
	if peer := c.network.peer; peer != nil && peer.Name == name {
		c.deleteCanary(ctx, peer)
		c.network.peer = nil
	}
	return fmt.Errorf("the pod that it was to reach, %s, is gone or not ready", name)
}

// plainPod builds a pod of the default runtime for the node of another. It shows what the network does by itself.
func (c *session) plainPod(ctx context.Context, s *scenario.Scenario, beside *corev1.Pod) (*corev1.Pod, error) {
	p := s.Build(c.options.OfVariant(model.NoRuntimeClass))
	p.Spec.Tolerations, p.Spec.Affinity = beside.Spec.Tolerations, nil
	scenario.Pin(&p.Spec, []string{beside.Spec.NodeName})
	admitted, err := c.dryRun(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("a pod of the default runtime is refused: %w", err)
	} else if class := admitted.Spec.RuntimeClassName; class != nil {
		return nil, fmt.Errorf("a webhook gives a pod of the default runtime the RuntimeClass %s", *class)
	}
	return p, nil
}

// askPlainPod returns what a script prints in such a pod.
func (c *session) askPlainPod(ctx context.Context, beside *corev1.Pod, script string) (said string, err error) {
	template, err := c.plainPod(ctx, &scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Command: []string{"sh", "-c", "{ " + script + "; } >/dev/termination-log 2>&1"},
	}}}}, beside)
	if err != nil {
		return "", err
	}
	const title = "a pod of the default runtime"
	err = c.try(ctx, trial{title: title, template: template, arrived: func(p *corev1.Pod) bool { return model.IsTerminal(p.Status.Phase) }}, func(p *corev1.Pod, _ time.Duration) error {
		said = strings.TrimSpace(lastWords(p))
		return startError(p, "")
	})
	if err != nil {
		return "", errors.New(title + " " + firstLine(err))
	}
	return said, nil
}

// findMTU asks a pod of the default runtime, since Kubernetes does not publish the MTU that its network plugin sets.
func (c *session) findMTU(ctx context.Context, beside *corev1.Pod, ofItsNode bool) (string, error) {
	n, node := &c.network, beside.Spec.NodeName
	n.mtuLock.Lock()
	defer n.mtuLock.Unlock()
	if n.mtus[node] != "" || n.firstMTU != "" && !ofItsNode {
		return cmp.Or(n.mtus[node], n.firstMTU), nil
	}
	mtu, err := c.askPlainPod(ctx, beside, "cat /sys/class/net/eth0/mtu")
	if _, notNumber := strconv.Atoi(mtu); err == nil && notNumber != nil {
		err = fmt.Errorf("a pod of the default runtime says %.100q", mtu)
	}
	if err != nil {
		return "", fmt.Errorf("the MTU that is due cannot be found: %w", err)
	} else if n.mtus == nil {
		n.mtus, n.firstMTU = map[string]string{}, mtu
	}
	n.mtus[node] = mtu
	return mtu, nil
}

// tryNetwork skips the scenarios whose values cannot be had. p is a running trial pod with a shell.
func (c *session) tryNetwork(ctx context.Context, p *corev1.Pod) {
	if c.result.anyScenario(hasAction(needsMTU)) {
		if _, err := c.findMTU(ctx, p, false); err != nil && ctx.Err() == nil {
			c.result.skipWhere(hasAction(needsMTU), err.Error())
		}
	}
	if !c.result.anyScenario(hasAction(needsPeer)) {
		return
	}
	peer, err := c.findPeer(ctx)
	if err != nil {
		c.judgeMissingPeer(ctx, p, err)
		return
	}
	// Some network plugins let a new pod's traffic through only after a moment.
	reach := model.Action{Container: "shell", Exec: []string{"sh", "-c", fetchScript(peer)}, Want: peer.Name}
	if got, err := c.askOnce(ctx, p.Name, reach); err != nil || got.mismatch() == "" {
		return
	}
	if why := c.whyPodsAreApart(ctx, p, peer); why != "" {
		c.result.skipWhere(hasAction(needsPeer), "one pod cannot reach another, and "+why)
	}
}

// judgeMissingPeer skips the scenarios that need a peer, unless one of the default runtime serves. They then
// stay undecided, so that a runtime which lets no traffic in does not pass them.
func (c *session) judgeMissingPeer(ctx context.Context, beside *corev1.Pod, failure error) {
	template, err := c.plainPod(ctx, &peerCanary, beside)
	var plain *corev1.Pod
	if err == nil {
		plain, err = c.startPeer(ctx, template)
	}
	if err != nil {
		c.result.skipWhere(hasAction(needsPeer), failure.Error()+", and there is none of the default runtime either")
		return
	}
	c.deleteCanary(ctx, plain)
	c.network.noPeer = fmt.Errorf("%w, though one of the default runtime serves", failure)
	c.result.notef("%v", c.network.noPeer)
}

func fetchScript(peer *corev1.Pod) string {
	return "for try in 1 2 3; do timeout 4 wget -q -Y off -O - '" + urlOf(peer) + "' && break; sleep 1; done"
}

// whyPodsAreApart returns evidence that the runtime is not the cause, or "".
func (c *session) whyPodsAreApart(ctx context.Context, client, peer *corev1.Pod) string {
	if template, err := c.plainPod(ctx, &peerCanary, peer); err == nil {
		if plain, err := c.startPeer(ctx, template); err == nil {
			defer c.deleteCanary(ctx, plain)
			if said, err := c.askPlainPod(ctx, client, fetchScript(plain)); err == nil && strings.Contains(said, plain.Name) {
				return ""
			} else if err == nil {
				return "neither can two pods of the default runtime"
			}
		}
	}
	var policies metav1.PartialObjectMetadataList
	if data, err := c.getJSON(ctx, "/apis/networking.k8s.io/v1/namespaces/"+c.namespace+"/networkpolicies"); err == nil && json.Unmarshal(data, &policies) == nil && len(policies.Items) > 0 {
		return "the namespace has the NetworkPolicy " + policies.Items[0].Name
	}
	return ""
}
