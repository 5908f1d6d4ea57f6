package e2e

import (
	"path/filepath"
	"testing"

	"podchurn/hack/fault"
	"podchurn/internal/result"
)

// Generated pods have many containers and probes, so these tests have the node to themselves.

func TestGeneratedPodsPassOnAHealthyCluster(t *testing.T) {
	skipIfShort(t)
	p := newRun(t).start("explore --count 16 --qps 1 --history", t.TempDir()).exits(0).leftNothing()
	explored := p.summary().Explore
	if explored.Pods != 16 || explored.After.Paths < 8 || len(explored.Unsupported) > 0 {
		t.Errorf("%+v", explored)
	}
}

func TestExploreShrinksExitCodeNineToAPlainPod(t *testing.T) {
	skipIfShort(t)
	namespace := newNamespace(t)
	heal := inject(t, namespace, fault.Faults{RawSignal: true, Handler: "standin"})

	p := newRun(t).start("explore --count 50 --qps 1 --fail-fast -n "+namespace+" --history", t.TempDir()).exits(1).leftNothing()
	finding := p.summary().Explore.Findings[0]
	if !finding.Shrunk || len(finding.Features) > 0 || finding.OnDefault.Of == 0 || finding.OnDefault.Pods > 0 {
		t.Errorf("%+v", finding)
	}

	check := "check -n " + namespace + " --scenario-file"
	file := filepath.Join(p.out, result.ScenarioFile)
	newRun(t).start(check, file).exits(1).tripped(finding.Rule)
	heal()
	newRun(t).start(check, file).exits(0)
}
