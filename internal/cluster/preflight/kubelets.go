package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// This file skips the scenarios that need something that a node or its kubelet lacks.

func isOlder(actual string, needed *version.Version) bool {
	parsed, err := version.ParseGeneric(actual)
	return err == nil && needed != nil && parsed.LessThan(needed)
}

func skipForOldKubelets(result *cluster.PreflightResult) {
	versions := []string{result.Environment.Server}
	for i := range result.Environment.Nodes {
		versions = append(versions, result.Environment.Nodes[i].KubeletVersion)
	}
	for _, prepared := range slices.Clone(result.Scenarios) {
		needed := prepared.OldestKubelet()
		for _, actual := range versions {
			if isOlder(actual, needed) {
				result.Skip(prepared.Name, fmt.Sprintf("it needs Kubernetes %s, and this cluster has %s", needed, actual))
				break
			}
		}
	}
}

func skipForSmallNodes(nodes []corev1.Node, result *cluster.PreflightResult) {
	if nodes == nil {
		needsCPUs := func(s *scenario.Scenario) bool { return s.MinCPUs > 0 }
		result.SkipWhere(needsCPUs, "it needs nodes with enough CPUs, and this user may not list them")
	}
	eligible := room.Names(result.Environment.Nodes)
	for i := range nodes {
		node := &nodes[i]
		if !slices.Contains(eligible, node.Name) {
			continue
		}
		cpus := node.Status.Capacity.Cpu().Value()
		needsMore := func(s *scenario.Scenario) bool { return s.MinCPUs > cpus }
		result.SkipWhere(needsMore, fmt.Sprintf("it needs more CPUs than the %d of node %s", cpus, node.Name))
	}
}

// skipForKubeletConfig reads the configuration of the first node of each kubelet version.
func skipForKubeletConfig(ctx context.Context, client *kube.Client, result *cluster.PreflightResult) {
	needsConfig := func(s *scenario.Scenario) bool {
		return len(s.FeatureGates) > 0 || s.MinLogSize != nil || s.MaxLogSize != nil
	}
	if !result.AnyScenario(needsConfig) {
		return
	}
	nodeByVersion := map[string]string{}
	for _, node := range slices.Backward(result.Environment.Nodes) {
		nodeByVersion[node.KubeletVersion] = node.Name
	}
	if len(nodeByVersion) == 0 {
		nodeByVersion[result.Environment.Server] = ""
	}
	for kubelet, node := range nodeByVersion {
		config := readKubeletConfig(ctx, client, node, kubelet)
		for gate, isEnabled := range config.FeatureGates {
			if isEnabled {
				continue
			}
			needsGate := func(s *scenario.Scenario) bool { return slices.Contains(s.FeatureGates, gate) }
			result.SkipWhere(needsGate, fmt.Sprintf("it needs the feature gate %s, which is off in this cluster's kubelet %s", gate, kubelet))
		}
		maxSize := config.ContainerLogMaxSize
		logsTooMuch := func(s *scenario.Scenario) bool { return s.MinLogSize != nil && s.MinLogSize.Cmp(maxSize) > 0 }
		result.SkipWhere(logsTooMuch, fmt.Sprintf("its log would be rotated, which this cluster's kubelet does at %s", &maxSize))
		if !config.isRead {
			needsRotation := func(s *scenario.Scenario) bool { return s.MaxLogSize != nil }
			result.SkipWhere(needsRotation, "it needs the size at which the kubelet rotates logs, which takes get on nodes/proxy to read")
		}
		logsTooLittle := func(s *scenario.Scenario) bool { return s.MaxLogSize != nil && s.MaxLogSize.Cmp(maxSize) < 0 }
		result.SkipWhere(logsTooLittle, fmt.Sprintf("its log would not be rotated, which this cluster's kubelet does only at %s", &maxSize))
	}
}

type kubeletConfig struct {
	FeatureGates        map[string]bool
	ContainerLogMaxSize resource.Quantity
	isRead              bool
}

// readKubeletConfig starts from the defaults and from what GKE is known to set, since few users may read /configz.
func readKubeletConfig(ctx context.Context, client *kube.Client, node, kubelet string) kubeletConfig {
	var configz struct{ KubeletConfig kubeletConfig }
	configz.KubeletConfig.ContainerLogMaxSize = resource.MustParse("10Mi")
	if strings.Contains(kubelet, "-gke.") && isOlder(kubelet, version.MajorMinor(1, 35)) {
		configz.KubeletConfig.FeatureGates = map[string]bool{"ExecProbeTimeout": false}
	}
	if data, err := client.NodeProxy(ctx, node, "configz"); err == nil {
		err = json.Unmarshal(data, &configz)
		configz.KubeletConfig.isRead = err == nil
	}
	return configz.KubeletConfig
}
