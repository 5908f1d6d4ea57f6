package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/agent"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
)

// This file has the checks of --restart-every, which affects other people's pods too.

const orNoRestarts = ", or leave --restart-every out"

// admitRestarts says what else runs on the nodes.
func (a *Agents) admitRestarts(ctx context.Context) error {
	if len(a.restarts) == 0 {
		return nil
	}
	daemons := strings.Join(slices.Sorted(maps.Keys(a.restarts)), " and the ")
	for _, node := range a.options.Nodes {
		if !slices.Contains(a.chosen, node) {
			return hint.Add(fmt.Errorf("--restart-every: node %s gets no agent", node),
				fmt.Sprintf("Name at most %d nodes, each of them Ready and able to run the pods", maxAgents))
		}
		others, err := a.otherPodsOn(ctx, node)
		if err != nil {
			return hint.Add(fmt.Errorf("--restart-every cannot tell what else runs on node %s: %w", node, err),
				"Grant list on pods in all namespaces"+orNoRestarts)
		}
		a.result.Notef("--restart-every kills the %s of node %s. Other pods that run there: %d", daemons, node, len(others))
		// Other people's names stay out of the result.
		if len(others) > 0 {
			const shown = 20
			a.helpers.Progress("these pods of node " + node + " will lose their execs and log streams at each restart: " + phrase.Few(others, shown))
		}
	}
	return nil
}

func (a *Agents) otherPodsOn(ctx context.Context, node string) (names []string, err error) {
	options := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + node}
	err = a.helpers.Namespace.Client.EachPod(ctx, options, func(p *corev1.Pod) {
		if p.Labels[model.RunLabel] != a.options.Labels[model.RunLabel] {
			names = append(names, p.Namespace+"/"+p.Name)
		}
	})
	return names, err
}

// checkRestarts fails where a daemon would not come back.
func (a *Agents) checkRestarts(ctx context.Context, fleet agent.Fleet) error {
	for _, daemon := range slices.Sorted(maps.Keys(a.restarts)) {
		for _, node := range fleet.Nodes() {
			if err := fleet[node].CheckRestart(ctx, daemon, time.Duration(a.restarts[daemon])); err != nil {
				return hint.Add(fmt.Errorf("--restart-every %s is refused on node %s: %w", daemon, node, err),
					"Choose another --node"+orNoRestarts)
			}
		}
	}
	return nil
}
