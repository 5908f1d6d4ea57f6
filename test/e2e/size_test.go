package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// answer is the result of size.
func (p *process) answer() *result.Capacity {
	p.t.Helper()
	var answer result.Capacity
	if err := result.ReadVersioned(filepath.Join(p.out, result.SizeFile), &answer); err != nil {
		p.t.Fatal(err)
	}
	return &answer
}

// Outside a VM, the sandbox is a shim and a pause container.
func TestOverheadOfTheStandIn(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	p := newRun(t).start("size --overhead --node-agent --shape 200mx128Mi").exits(0)
	overhead := p.answer().NodeTypes[0].Overhead
	s := overhead.Shapes[0]
	if s.Outcome != result.Lived || s.Filled < 100<<20 || s.GuestMemory != 0 || s.HostMemory < 1<<20 || s.HostMemory > 64<<20 {
		t.Errorf("%+v", s)
	}
	values, err := os.ReadFile(filepath.Join(p.out, result.ValuesFile))
	if want := fmt.Sprintf(`memory: "%dMi"`, overhead.Advice.PodFixed.Memory>>20); err != nil || !strings.Contains(string(values), want) {
		t.Errorf("%v: values.yaml lacks %s:\n%s", err, want, values)
	}
	wantNoLeftovers(t, p.id)
}

// With no fault, nothing but its CPUs holds the local node back.
func TestLongChurnThatIsShortOfCPUSaysSo(t *testing.T) {
	needLong(t)
	newRun(t).start("--qps 50 --duration 1m --node-agent --start-timeout 5m --delete-timeout 5m").exits(3).says("what gave out is cpu").leftNothing()
}

func TestLongSizeFindsAKnownPace(t *testing.T) {
	needLong(t)
	const pace = 1.25
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{Pace: model.Duration(800 * time.Millisecond)})
	p.start("size --node-agent --hold 30s --max-qps 4 --target-qps 20 --target-job-duration 90s").exits(0)
	t.Log(p.text())
	answer := p.answer()
	if qps := *answer.MaxSustainedQPS; qps < 0.75*pace || qps > 1.05*pace || answer.AtLeast || answer.LimitedBy != result.LimitNode {
		t.Errorf("found %v pods/s, limited by %s, where the pace is %v", qps, answer.LimitedBy, pace)
	}
	if answer.GaveOut == nil || answer.GaveOut.Name != "RunPodSandbox" {
		t.Errorf("what gave out is %+v", answer.GaveOut)
	}
	wantNoLeftovers(t, p.id)
}

func TestLongSizeFindsAKnownWave(t *testing.T) {
	needLong(t)
	const target = " --target-burst 200 --target-ready-within 20s"
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{Pace: model.Duration(500 * time.Millisecond)})
	p.start("size" + target).exits(0)
	t.Log(p.text())
	answer := p.answer()
	s := answer.NodeTypes[0].Sizing
	if s.BareNodes < 6 || s.BareNodes > 8 || s.BoundBy != result.BoundByWave {
		t.Errorf("%+v", s)
	}
	tool(t, "size --from "+p.out+target).exits(0).says(fmt.Sprintf("need %d nodes of this type (%d before", s.NodesNeeded, s.BareNodes))
	wantNoLeftovers(t, p.id)
}

func TestLongDensity(t *testing.T) {
	needLong(t)
	p := newRun(t).start("size --hold 8s --max-qps 1 --density --node-checks --requests cpu=100m").exits(0)
	t.Log(p.text())
	answer := p.answer()
	node, density := answer.Environment.Nodes[0], answer.NodeTypes[0].Density
	if want := min(node.Free().MilliCPU/100, node.Free().Pods); !density.Full || int64(density.PodsPerNode) != want || density.MemoryPerPod == 0 || !answer.AtLeast {
		t.Errorf("density %+v, want %d pods; at least: %v", density, want, answer.AtLeast)
	}
	wantNoLeftovers(t, p.id)
}
