package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

// chartValues has the keys of kata-deploy's chart that values.yaml may set.
type chartValues struct {
	Shims map[string]chartShim `json:"shims"`
}

type chartShim struct {
	DropIn       string `json:"dropIn"`
	RuntimeClass struct {
		OverheadEnabled bool `json:"overheadEnabled"`
		Overhead        struct {
			CPU    string `json:"cpu"`
			Memory string `json:"memory"`
		} `json:"overhead"`
	} `json:"runtimeClass"`
}

func wantShim(cpu, memory, dropIn string) (shim chartShim) {
	shim.DropIn = dropIn
	shim.RuntimeClass.OverheadEnabled = true
	shim.RuntimeClass.Overhead.CPU = cpu
	shim.RuntimeClass.Overhead.Memory = memory
	return shim
}

func withOverhead(handler string, guestMiB, hostMiB int64) result.Capacity {
	advice := &result.OverheadAdvice{
		PodFixed:         result.Shape{MilliCPU: 300, Memory: (guestMiB + hostMiB) << 20},
		Guest:            result.Shape{Memory: guestMiB << 20},
		LeastGuestMemory: guestMiB << 20,
	}
	overhead := &result.Overhead{Hypervisor: "qemu", MemorySetting: "default_memory", Advice: advice}
	if strings.HasSuffix(handler, "-rs") {
		overhead.MemorySetting = "overhead_memory"
		advice.Guest.MilliCPU = 100
	}
	nodeRoom := &result.NodeRoom{Pods: 64, MaxPods: 67, PodsWithMoreBacking: 100, Backing: 128 << 30, Allocatable: 256 << 30}
	return result.Capacity{
		Environment: model.Environment{RuntimeClass: handler, Handler: handler},
		VM:          room.VM{Memory: 2 << 30, Backing: room.SharedMemory},
		NodeTypes:   []result.NodeType{{Name: "large", Overhead: overhead, AdvisedRoom: nodeRoom}},
	}
}

func parseValues(t *testing.T, c *result.Capacity) map[string]chartShim {
	t.Helper()
	var values chartValues
	if err := yaml.UnmarshalStrict(Values(c), &values); err != nil {
		t.Fatalf("%v:\n%s", err, Values(c))
	}
	return values.Shims
}

func TestValuesHaveEachShimsOwnSettings(t *testing.T) {
	c := withOverhead("kata-qemu-runtime-rs", 128, 240)
	c.Versus = []result.Capacity{withOverhead("kata-qemu", 512, 208)}
	want := map[string]chartShim{
		"qemu-runtime-rs": wantShim("300m", "368Mi", "[hypervisor.qemu]\noverhead_memory = 128\noverhead_vcpus = 0.10\n"),
		"qemu":            wantShim("300m", "720Mi", "[hypervisor.qemu]\ndefault_memory = 512\n"),
	}
	if diff := cmp.Diff(want, parseValues(t, &c)); diff != "" {
		t.Error(diff)
	}
	for _, comment := range []string{"#   maxPods: 67\n", "maxPods can be 103", "size=262144M /dev/shm"} {
		if !strings.Contains(string(Values(&c)), comment) {
			t.Errorf("%q is missing from:\n%s", comment, Values(&c))
		}
	}
}

func TestValuesDoForEveryTypeOfNode(t *testing.T) {
	c := withOverhead("kata-qemu", 256, 400)
	c.NodeTypes = append(c.NodeTypes, withOverhead("kata-qemu", 512, 200).NodeTypes...)
	if got := parseValues(t, &c)["qemu"]; got != wantShim("300m", "912Mi", "[hypervisor.qemu]\ndefault_memory = 512\n") {
		t.Errorf("%+v", got)
	}
}

func TestValuesSetNothingThatTheChartDoesNotKnow(t *testing.T) {
	c := withOverhead("kata-mine", 128, 240)
	c.RunID = "a\nimage: evil"
	c.NodeTypes[0].Name = "b\rimage: evil\u2028debug: true\u0085env: {}"
	c.NodeTypes[0].Overhead.Hypervisor = "qemu]\npath = '/evil'"
	if shims := parseValues(t, &c); len(shims) > 0 || !strings.Contains(string(Values(&c)), `memory: "368Mi"`) {
		t.Errorf("%s", Values(&c))
	}
}

func TestNoValuesWithoutAnOverhead(t *testing.T) {
	if values := Values(&result.Capacity{NodeTypes: []result.NodeType{{Overhead: &result.Overhead{}}}}); values != nil {
		t.Errorf("%s", values)
	}
}
