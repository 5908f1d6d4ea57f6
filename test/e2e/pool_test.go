package e2e

import (
	"testing"

	"podchurn/internal/model"
)

func TestPoolPassesAndSaysThatNoRuntimeWasTested(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	mustRun(t, "", clusterScript(), "add-pool", "20")
	defer kubectl(t, "delete runtimeclass kata-kwok")
	defer kubectl(t, "delete nodes -l type=kwok")

	const onPool = "--runtime-class kata-kwok "
	p := newRun(t).start(onPool + "--qps 10 --duration 20s").exits(0).tripped().leftNothing()
	s := p.says("with 19 preflight pods", "no runtime was tested", "podchurn cleanup --run-id").summary()
	if !s.Simulated || s.Sandbox != model.NoSandbox || len(s.Anomalies) > 0 || len(s.Nodes) != 20 {
		t.Errorf("simulated: %v, in the sandbox %q, on %d nodes, with the anomalies %v", s.Simulated, s.Sandbox, len(s.Nodes), s.Anomalies)
	}
	if boot := s.Latency[model.SandboxLatency]; boot.P50Ms < 900 || s.Stages.Distorted || s.DeletedAt[model.Creating] == 0 || s.RuledOut["raw-signal-exit"].Of == 0 {
		t.Errorf("%d boots took %v ms, with %+v; deletes landed at %v", boot.Count, boot.P50Ms, s.Stages, s.DeletedAt)
	}
	newRun(t).start(onPool + "--node-agent").refuses("nodes that kwok simulates")
}
