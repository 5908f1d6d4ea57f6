package preflight

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// withBuiltinScenarios returns a result with the one node "a".
func withBuiltinScenarios(kubelet string) *cluster.PreflightResult {
	result := cluster.NewPreflightResult(nil)
	result.Environment.Nodes = []room.Node{{Name: "a", KubeletVersion: kubelet}}
	for _, s := range scenario.Builtin() {
		result.Admit(workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: s}}, &corev1.Pod{})
	}
	return result
}

func TestExecTimeoutScenariosNeedTheirGate(t *testing.T) {
	const gateOff = `{"kubeletconfig":{"featureGates":{"ExecProbeTimeout":false}}}`
	const configz = "GET /api/v1/nodes/a/proxy/configz"
	for _, test := range []struct {
		kubelet   string
		responses map[string]string
		skipped   int
	}{
		{kubelet: "v1.34.3"},
		{kubelet: "v1.34.3", responses: map[string]string{configz: gateOff}, skipped: 4},
		{kubelet: "v1.34.1-gke.100", skipped: 4},
		{kubelet: "v1.35.0-gke.100"},
	} {
		namespace := kubetest.Serve(t, test.responses)
		result := withBuiltinScenarios(test.kubelet)
		skipForKubeletConfig(t.Context(), namespace.Client, result)
		delete(result.Skipped, "logs-rotated")
		if len(result.Skipped) != test.skipped {
			t.Errorf("%+v: skipped %v", test, result.Skipped)
		}
	}
}

func TestRotationIsExpectedOnlyWhereItIsKnownToCome(t *testing.T) {
	for size, want := range map[string]string{"": "nodes/proxy", "50Mi": "only at 50Mi", "10Mi": "", "1Mi": ""} {
		responses := map[string]string{}
		if size != "" {
			responses["GET /api/v1/nodes/a/proxy/configz"] = `{"kubeletconfig":{"containerLogMaxSize":"` + size + `"}}`
		}
		result := withBuiltinScenarios("v1.34.3")
		skipForKubeletConfig(t.Context(), kubetest.Serve(t, responses).Client, result)
		if got := result.Skipped["logs-rotated"]; (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("at %q: %q", size, got)
		}
	}
}

func TestScenariosAreSkippedForWhatANodeLacks(t *testing.T) {
	namespace := kubetest.Serve(t, map[string]string{
		"GET /api/v1/nodes/a/proxy/configz": `{"kubeletconfig":{"containerLogMaxSize":"5Mi","featureGates":{"InPlacePodVerticalScaling":false}}}`,
	})
	node := readyNode("a")
	node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	result := withBuiltinScenarios("v1.34.3")
	skipForSmallNodes([]corev1.Node{node}, result)
	skipForKubeletConfig(t.Context(), namespace.Client, result)
	if skipped := slices.Sorted(maps.Keys(result.Skipped)); !slices.Equal(skipped, []string{"cpu-usable", "logs-large", "resize"}) {
		t.Errorf("skipped %v", result.Skipped)
	}
}
