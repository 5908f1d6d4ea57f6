package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// This file skips the scenarios that need what some node or its kubelet lacks.

func predates(text string, needed *version.Version) bool {
	have, err := version.ParseGeneric(text)
	return err == nil && needed != nil && have.LessThan(needed)
}

func (c *session) skipForOldKubelets() {
	kubelets := []string{c.result.Environment.Server}
	for i := range c.result.Environment.Nodes {
		kubelets = append(kubelets, c.result.Environment.Nodes[i].KubeletVersion)
	}
	for _, prepared := range slices.Clone(c.result.Scenarios) {
		needed := prepared.OldestKubelet()
		if i := slices.IndexFunc(kubelets, func(kubelet string) bool { return predates(kubelet, needed) }); i >= 0 {
			c.result.skip(prepared.Name, fmt.Sprintf("it needs Kubernetes %s, and this cluster has %s", needed, kubelets[i]))
		}
	}
}

func (c *session) skipForSmallNodes() {
	if c.nodes == nil {
		c.result.skipWhere(func(s *scenario.Scenario) bool { return s.MinCPUs > 0 }, "it needs nodes with enough CPUs, and this user may not list them")
	}
	eligible := room.Names(c.result.Environment.Nodes)
	for i := range c.nodes {
		if node, cpus := &c.nodes[i], c.nodes[i].Status.Capacity.Cpu().Value(); slices.Contains(eligible, node.Name) {
			c.result.skipWhere(func(s *scenario.Scenario) bool { return s.MinCPUs > cpus }, fmt.Sprintf("it needs more CPUs than the %d of node %s", cpus, node.Name))
		}
	}
}

// skipForKubeletSettings lets the first node of each version stand for the rest.
func (c *session) skipForKubeletSettings(ctx context.Context) {
	if !c.result.anyScenario(func(s *scenario.Scenario) bool { return len(s.FeatureGates) > 0 || s.MinLogSize != nil }) {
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
		settings := c.settingsOf(ctx, node, kubelet)
		for gate, isOn := range settings.FeatureGates {
			needs := func(s *scenario.Scenario) bool { return !isOn && slices.Contains(s.FeatureGates, gate) }
			c.result.skipWhere(needs, fmt.Sprintf("it needs the feature gate %s, which is off in this cluster's kubelet %s", gate, kubelet))
		}
		outgrows := func(s *scenario.Scenario) bool {
			return s.MinLogSize != nil && s.MinLogSize.Cmp(settings.ContainerLogMaxSize) > 0
		}
		c.result.skipWhere(outgrows, fmt.Sprintf("its log would be rotated, which this cluster's kubelet does at %s", &settings.ContainerLogMaxSize))
	}
}

type kubeletSettings struct {
	FeatureGates        map[string]bool
	ContainerLogMaxSize resource.Quantity
}

// settingsOf reads a kubelet's configuration. Few users may, so it starts from the defaults and what GKE is known to set.
func (c *session) settingsOf(ctx context.Context, node, kubelet string) kubeletSettings {
	configz := struct{ KubeletConfig kubeletSettings }{kubeletSettings{ContainerLogMaxSize: resource.MustParse("10Mi")}}
	if strings.Contains(kubelet, "-gke.") && predates(kubelet, version.MajorMinor(1, 35)) {
		configz.KubeletConfig.FeatureGates = map[string]bool{"ExecProbeTimeout": false}
	}
	if data, err := c.NodeProxy(ctx, node, "configz"); err == nil {
		_ = json.Unmarshal(data, &configz) // An answer that does not parse sets nothing.
	}
	return configz.KubeletConfig
}
