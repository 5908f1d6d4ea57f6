package preflight

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/cluster"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// withVMs has a canary with no limit, whose VM has 2 GiB, and pods of four sizes.
func withVMs() *cluster.PreflightResult {
	result := cluster.NewPreflightResult(nil)
	result.Environment.VM = room.VM{Memory: 2048 << 20}
	for name, limit := range map[string]string{"unlimited": "0", "small": "256Mi", "large": "1Gi", "annotated": "0"} {
		limits := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(limit)}
		p := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}}}
		if name == "annotated" {
			p.Annotations = map[string]string{defaultMemoryAnnotation: "8192"}
		}
		s := workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: name}}}
		result.Scenarios = append(result.Scenarios, s)
		result.Admitted[s.Key()] = p
	}
	return result
}

func mebibytesOf(result *cluster.PreflightResult) map[string]int64 {
	sizes := map[string]int64{}
	for key, vm := range result.VMs {
		sizes[strings.TrimSpace(key)] = vm.Memory >> 20
	}
	return sizes
}

func TestOneVMIsBootedForEachWayOfSizing(t *testing.T) {
	result := withVMs()
	var booted []string
	sizeVMs(result, "", func(s workload.PreparedScenario) (room.VM, error) {
		booted = append(booted, s.Name)
		if s.Name == "annotated" {
			return room.VM{Memory: 8192 << 20}, nil
		}
		limit := room.MemoryLimitOf(result.Admitted[s.Key()])
		return room.VM{Memory: limit + 32<<20, MemoryLimit: limit}, nil
	})
	want := map[string]int64{"unlimited": 2048, "small": 288, "large": 1056, "annotated": 8192}
	if got := mebibytesOf(result); !maps.Equal(got, want) || !slices.Equal(booted, []string{"large", "annotated"}) {
		t.Errorf("got %v by booting %v", got, booted)
	}
}

func TestVMThatDoesNotBootIsEstimatedHigh(t *testing.T) {
	result := withVMs()
	sizeVMs(result, "", func(workload.PreparedScenario) (room.VM, error) { return room.VM{}, errors.New("did not start") })
	if got := mebibytesOf(result); got["large"] != 3072 || !strings.Contains(result.Notes[0], "large is estimated") {
		t.Errorf("got %v, with the notes %q", got, result.Notes)
	}
}

func TestPodsOutsideAVMBootNothing(t *testing.T) {
	result := withVMs()
	result.Environment.VM = room.VM{}
	sizeVMs(result, "", nil)
	if len(result.VMs) > 0 {
		t.Errorf("got %v", result.VMs)
	}
}
