package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/scenario"
)

// skipForFeatureGates skips the scenarios that need a feature that some kubelet has turned off. The
// first node of each version stands for the rest.
func (c *session) skipForFeatureGates(ctx context.Context) {
	if !c.result.anyScenario(func(s *scenario.Scenario) bool { return len(s.FeatureGates) > 0 }) {
		return
	}
	nodeOf := map[string]string{}
	for _, node := range slices.Backward(c.result.Environment.Nodes) {
		nodeOf[node.KubeletVersion] = node.Name
	}
	if len(nodeOf) == 0 {
		nodeOf[c.result.Environment.Server] = ""
	}
	for kubelet, node := range nodeOf {
		for gate, isOn := range c.featureGates(ctx, node, kubelet) {
			needs := func(s *scenario.Scenario) bool { return !isOn && slices.Contains(s.FeatureGates, gate) }
			c.result.skipWhere(needs, fmt.Sprintf("it needs the feature gate %s, which is off in this cluster's kubelet %s", gate, kubelet))
		}
	}
}

// featureGates returns the gates that a kubelet's configuration sets. Few users may read that, so
// it starts from what GKE is known to set.
func (c *session) featureGates(ctx context.Context, node, kubelet string) map[string]bool {
	var configz struct {
		KubeletConfig struct{ FeatureGates map[string]bool }
	}
	if strings.Contains(kubelet, "-gke.") && predates(kubelet, version.MajorMinor(1, 35)) {
		configz.KubeletConfig.FeatureGates = map[string]bool{"ExecProbeTimeout": false}
	}
	if data, err := c.NodeProxy(ctx, node, "configz"); err == nil {
		_ = json.Unmarshal(data, &configz) // An answer that does not parse sets nothing.
	}
	return configz.KubeletConfig.FeatureGates
}
