package preflight

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

// This file skips the scenarios that need an MTU or a peer pod, if the cluster cannot provide one.

func (c *subresourceCheck) checkMTU(ctx context.Context, p *corev1.Pod) {
	needsMTU := hasAction(actions.NeedsMTU)
	if !c.result.AnyScenario(needsMTU) {
		return
	}
	if _, err := c.network.MTU(ctx, p); err != nil && ctx.Err() == nil {
		c.result.SkipWhere(needsMTU, err.Error())
	}
}

func (c *subresourceCheck) checkPeer(ctx context.Context, p *corev1.Pod) {
	needsPeer := hasAction(actions.NeedsPeer)
	if !c.result.AnyScenario(needsPeer) {
		return
	}
	peer, err := c.network.Peer(ctx)
	if err != nil {
		if !c.network.DefaultRuntimeServes(ctx, p) {
			c.result.SkipWhere(needsPeer, err.Error()+", and there is none of the default runtime either")
			return
		}
		// The scenarios stay, undecided, so that a runtime which blocks incoming traffic does not pass them.
		err = fmt.Errorf("%w, though one of the default runtime serves", err)
		c.network.DisablePeer(err)
		c.result.Notef("%v", err)
		return
	}
	fetch := model.Action{Container: "shell", Exec: []string{"sh", "-c", actions.FetchScript(peer)}, Want: peer.Name}
	mismatch, err := c.streams.RunOnce(ctx, p.Name, fetch)
	if err != nil || mismatch == "" {
		return
	}
	if reason := c.explainIsolation(ctx, p, peer); reason != "" {
		c.result.SkipWhere(needsPeer, "one pod cannot reach another, and "+reason)
	}
}

// explainIsolation returns evidence that the runtime is not why client cannot reach peer, or "".
func (c *subresourceCheck) explainIsolation(ctx context.Context, client, peer *corev1.Pod) string {
	if connects, err := c.network.DefaultRuntimeConnects(ctx, client, peer); err == nil {
		if connects {
			return ""
		}
		return "neither can two pods of the default runtime"
	}
	namespace := c.helpers.Namespace
	path := "/apis/networking.k8s.io/v1/namespaces/" + namespace.Name + "/networkpolicies"
	policies, err := kube.GetJSON[metav1.PartialObjectMetadataList](ctx, namespace.Client, path)
	if err != nil || len(policies.Items) == 0 {
		return ""
	}
	return "the namespace has the NetworkPolicy " + policies.Items[0].Name
}
