package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
)

func TestHealthyChurnPasses(t *testing.T) {
	p := newRun(t)
	recording := filepath.Join(t.TempDir(), "run.jsonl.gz")
	p.start("--qps 2 --duration 1m --node-checks --record", recording).exits(0).tripped().leftNothing()
	p.says("context", p.namespace(), "RuntimeClass", "in flight", "podchurn cleanup --run-id "+p.id)

	s := p.summary()
	if s.Pods.Created < 118 || s.Pods.Created > 122 {
		t.Errorf("created %d pods, want 120 within 2", s.Pods.Created)
	}
	stages := 0
	for _, deletes := range s.DeletedAt {
		stages += min(deletes, 1)
	}
	if stages < 3 {
		t.Errorf("deletes landed in %d stages: %v", stages, s.DeletedAt)
	}
	for _, latency := range model.PodLatencies {
		if s.Latency[latency].Count == 0 {
			t.Errorf("%s has no samples", latency)
		}
	}
	if os.Getenv("CLUSTER_DIR") != "" && (s.Sandbox != model.OnHost || s.RuledOut["node-leak"].Of != 1) {
		t.Errorf("on runc the sandbox is %q, and node-leak was checked on %d nodes", s.Sandbox, s.RuledOut["node-leak"].Of)
	}

	replayed := filepath.Join(t.TempDir(), "replayed")
	tool(t, "verify --out", replayed, recording).exits(0)
	again, err := result.Load(replayed)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(s.RuledOut, again.Summary.RuledOut) + cmp.Diff(s.Latency, again.Summary.Latency); diff != "" {
		t.Errorf("the replay differs from the run:\n%s", diff)
	}
}

func TestFloodIsInconclusiveAndBlamesTheNode(t *testing.T) {
	needLocalCluster(t)
	p := newRun(t).start("--qps 50 --duration 15s").exits(3).tripped().leftNothing()
	p.says("the node was the limit: it really started", "should hold", "--max-in-flight (88 pods) is reached")
	if s := p.summary(); s.Rate.Started <= 0 || s.Rate.Started > 8 || s.Rate.Cluster <= 0 || s.Rate.Cluster > 25 || s.Pods.Slots != 750 {
		t.Errorf("the node's rate is %+v, over %d slots", s.Rate, s.Pods.Slots)
	}
}

func TestAutoRateHolds(t *testing.T) {
	skipIfShort(t)
	p := newRun(t).start("--qps auto --duration 1m").exits(0).tripped().leftNothing()
	if s := p.says("--qps auto chose").summary(); s.Pods.HeldBack > 0 || len(s.Settings.AutoRate.Steps) < 2 {
		t.Errorf("%+v after %+v", s.Pods, s.Settings.AutoRate)
	}
}

func TestCheckPassesEveryScenario(t *testing.T) {
	p := newRun(t).start("check").exits(0).tripped().leftNothing()
	s := p.summary()
	if took := s.EndedAt.Sub(s.StartedAt); took.Minutes() >= 10 {
		t.Errorf("it took %s", took)
	}
	catalog := scenario.Builtin()
	if skipped := s.ScenariosThat(result.Skipped); len(s.Scenarios) != len(catalog) || len(skipped) > 0 && os.Getenv("CLUSTER_DIR") != "" {
		t.Errorf("of %d scenarios, these were skipped: %v", len(s.Scenarios), skipped)
	}
}

func TestTemplateOfALivePodIsNotAdopted(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	kubectl(t, "create deployment web -n "+namespace+" --image "+os.Getenv("E2E_IMAGE")+" -- sleep 3600")
	kubectl(t, "patch deployment web -n "+namespace+" -p", `{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":1}}}}`)
	kubectl(t, "rollout status deployment web -n "+namespace)
	own := kubectl(t, "get pods -n "+namespace+" -o", "go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}}{{end}}{{end}}")
	manifest := writeFile(t, kubectl(t, "get pod "+own+" -o yaml --show-managed-fields -n "+namespace))

	p := newRun(t).start("--qps 1 --count 8 --expect-exit busybox=never -n "+namespace, "--pod-template", manifest).exits(0).leftNothing()
	p.says("its labels are dropped")
	if s := p.summary(); s.Anomalies["disrupted"] != nil || s.RuledOut["raw-signal-exit"].Of == 0 {
		t.Errorf("disrupted: %+v; kills checked: %d", s.Anomalies["disrupted"], s.RuledOut["raw-signal-exit"].Of)
	}
	if phase := kubectl(t, "get pod "+own+" -o jsonpath={.status.phase}{.metadata.deletionTimestamp} -n "+namespace); phase != "Running" {
		t.Errorf("the Deployment's own pod is %s", phase)
	}
}

func TestClassOnTheHostKernelCannotPass(t *testing.T) {
	needLocalCluster(t)
	recording := filepath.Join(t.TempDir(), "run.jsonl.gz")
	p := newRun(t).start("check --scenario kill --allow-host-kernel=false --record", recording).exits(3).tripped().leftNothing()
	p.says("own kernel", "--allow-host-kernel")
	tool(t, "verify --allow-host-kernel=false", recording).exits(3)
	tool(t, "verify --allow-host-kernel", recording).exits(0)
}
