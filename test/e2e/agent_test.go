package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podchurn/hack/fault"
	"podchurn/internal/model"
)

// withSecondNode returns the folder of a node that stays until the test ends.
func withSecondNode(t *testing.T) string {
	t.Helper()
	dir := needLocalCluster(t)
	mustRun(t, "", clusterScript(), "add-node")
	t.Cleanup(func() { mustRun(t, "", clusterScript(), "remove-node") })
	return filepath.Join(dir, "node-2")
}

// litterOf returns what the proxy of a node has left of a namespace's pods, by pod.
func litterOf(t *testing.T, node, namespace string) map[string][]model.Resource {
	t.Helper()
	notes, err := os.ReadFile(filepath.Join(node, "faults", fault.LitterFile))
	if err != nil {
		t.Fatal(err)
	}
	byPod := map[string][]model.Resource{}
	for line := range strings.Lines(string(notes)) {
		var l fault.Litter
		if err := json.Unmarshal([]byte(line), &l); err != nil {
			t.Fatal(err)
		}
		if link := (model.Link{Sandbox: l.Sandbox, Pod: l.UID}); l.Namespace == namespace {
			byPod[l.Pod] = []model.Resource{
				{Kind: model.Hypervisor, Path: l.Program, PID: l.PID, Link: link}, {Kind: model.Mount, Path: l.Mount, Link: link},
				{Kind: model.Folder, Path: filepath.Dir(l.Mount), Link: link}, {Kind: model.Folder, Path: l.Folder, Link: link},
			}
		}
	}
	return byPod
}

// It is not parallel, since its litter would keep any other run with an agent from passing.
func TestPlantedLeakFailsTheRun(t *testing.T) {
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{Litter: true})
	p.start("--qps 0.5 --count 3 --scenario kill --delete-after 5s --node-agent")
	p.exits(1).tripped("node-leak").leftNothing().says("node-leak: 1 of 1 nodes", "qemu-system-x86_64")
}

func TestPlantedLeaksAreNamedOnTheirNode(t *testing.T) {
	skipIfShort(t)
	second := withSecondNode(t)
	p := newRun(t)
	other := newRun(t)
	injectOn(t, second, p.namespace(), fault.Faults{Litter: true, Every: 2})
	// Another run's pods leak on the node where ours do not. That is no finding, and leaves the node unchecked.
	inject(t, other.namespace(), fault.Faults{Litter: true})
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	p.start("--qps 0.8 --count 24 --window 1s --node-agent --record", recording)
	p.awaitPods(1)
	other.start("--qps 0.4 --count 4 --scenario kill --delete-after 5s --node local-node").exits(0)
	r := p.exits(1).tripped("node-leak").leftNothing().says("node-leak: 1 of 1 nodes", "qemu-system-x86_64", "no live sandbox").result()

	planted := litterOf(t, second, p.namespace())
	named := map[string][]model.Resource{}
	for _, f := range r.Findings {
		if len(f.Left) == 0 {
			continue
		}
		named[f.Pod] = append(named[f.Pod], f.Left...)
		hasLog := slices.ContainsFunc(f.Log, func(line string) bool { return strings.Contains(line, f.Left[0].Sandbox) })
		if f.Node != "local-node-2" || f.Scenario == "" || f.DeletedAtStage == "" || !strings.Contains(f.Detail, f.Left[0].Sandbox) || !hasLog {
			t.Errorf("the finding is incomplete, or of the wrong node: %+v", f)
		}
	}
	othersLitter := litterOf(t, needLocalCluster(t), other.namespace())
	if diff := cmp.Diff(planted, named); diff != "" || len(planted) == 0 || len(othersLitter) == 0 {
		t.Errorf("of %d leaks (-planted +named):\n%s", len(planted), diff)
	}
	for _, a := range r.Summary.NodeAgents {
		hasOrphans := a.Orphans[model.Hypervisor] > 0
		isAsPlanted := hasOrphans == (a.Node == "local-node") && hasOrphans == (a.NotChecked != "")
		hasVersion := strings.Contains(strings.Join(a.Versions, " "), "containerd")
		if !isAsPlanted || !hasVersion || a.Pods == 0 || model.CostOf(r.Summary.NodeAgents).ShimBytes == 0 {
			t.Errorf("%+v", a)
		}
	}
	tool(t, "verify", recording).exits(1).says("node-leak: 1 of 1 nodes")
}

// withBystander starts someone else's pod, and returns a check that nothing has happened to it.
func withBystander(t *testing.T, namespace string) (wantUntouched func()) {
	t.Helper()
	kubectl(t, "run bystander -n "+namespace+" --image "+os.Getenv("E2E_IMAGE")+" --overrides", `{"spec":{"terminationGracePeriodSeconds":1}}`,
		"--", "sleep", "3600")
	kubectl(t, "wait pod bystander --for condition=Ready --timeout 2m -n "+namespace)
	const status = "get pod bystander -o jsonpath={.status.containerStatuses}{.metadata.deletionTimestamp} -n "
	before := kubectl(t, status+namespace)
	return func() {
		t.Helper()
		if after := kubectl(t, status+namespace); after != before {
			t.Errorf("the bystander was %s, and is %s", before, after)
		}
	}
}

// Only the first case runs with -short, so that CI has one real kill.
func TestChaos(t *testing.T) {
	const flags = "--qps 0.6 --count 21 --node-agent --chaos kill-shim=30% --delete-timeout 30s"
	t.Run("an honest runtime passes", func(t *testing.T) {
		t.Parallel()
		needLocalCluster(t)
		namespace := newNamespace(t)
		defer withBystander(t, namespace)()
		s := newRun(t).start(flags + " -n " + namespace).exits(0).tripped().leftNothing().summary()
		f := s.Chaos.Faults[model.KillShim]
		if s.Chaos.Injected < 3 || f.Death.Count == 0 || s.RuledOut["death-unreported"].Of == 0 || s.Pods.Excused > 0 {
			t.Errorf("faults: %+v; %d pods were excused", f, s.Pods.Excused)
		}
	})
	t.Run("pods that restart, with an init container", func(t *testing.T) {
		skipIfShort(t)
		t.Parallel()
		needLocalCluster(t)
		container := "image: " + os.Getenv("E2E_IMAGE") + ", command: [sleep, "
		pod := writeFile(t, "{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {terminationGracePeriodSeconds: 1, "+
			"initContainers: [{name: init, "+container+"'1']}], containers: [{name: app, "+container+"'3600']}]}}")
		newRun(t).start("--qps 0.2 --count 6 --node-agent --chaos kill-shim=100% --pod-template", pod).exits(0).tripped().leftNothing()
	})
	for lie, rule := range map[fault.Lie]string{fault.AsSuccess: "false-success", fault.Hidden: "death-unreported"} {
		t.Run(rule, func(t *testing.T) {
			skipIfShort(t)
			t.Parallel()
			p := newRun(t)
			inject(t, p.namespace(), fault.Faults{Deaths: lie})
			p.start(flags + " --scenario kill").exits(1).tripped(rule).leftNothing().says("kill-shim killed the shim")
		})
	}
}

func TestFaultWithNoVictimIsRefused(t *testing.T) {
	t.Parallel()
	needLocalCluster(t)
	newRun(t).start("--node-agent --chaos kill-vm=2%").refuses("has no hypervisor", "kill-shim")
}

func TestRefusedAgentNamesTheWayOut(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	kubectl(t, "label namespace "+namespace+" pod-security.kubernetes.io/enforce=baseline")
	newRun(t).start("--node-agent -n "+namespace).refuses("refuses the node agent", "enforce=privileged")
}

func TestNoAgentOutlivesItsRun(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	start := func(t *testing.T) (p *process, agents func() string) {
		t.Helper()
		t.Parallel()
		namespace := newNamespace(t)
		p = newRun(t).start("--qps 0.5 --duration 10m --window 1s --node-agent --outage-limit 1s -n " + namespace)
		agents = func() string {
			return kubectl(t, "get pods -o jsonpath={.items[*].status.phase} -l "+model.AgentLabel+" -n "+namespace)
		}
		p.awaitPods(2)
		if agents() != "Running" {
			t.Fatalf("the agents are %q", agents())
		}
		return p, agents
	}
	t.Run("a signal", func(t *testing.T) {
		p, _ := start(t)
		p.signal(syscall.SIGTERM)
		if s := p.exits(130).leftNothing().summary(); s.NodeAgents[0].NotChecked == "" || s.NotChecked["node-leak"] == "" {
			t.Errorf("a node that had no time is called clean: %+v", s.NodeAgents)
		}
	})
	t.Run("a kill and a cleanup", func(t *testing.T) {
		p, _ := start(t)
		p.signal(syscall.SIGKILL)
		tool(t, "cleanup --run-id "+p.exits(-1).id).exits(0)
		wantNoLeftovers(t, p.id)
	})
	t.Run("a kill alone", func(t *testing.T) {
		p, agents := start(t)
		p.signal(syscall.SIGKILL)
		await(t, "the agent ends by itself", func(context.Context) bool { return agents() == "Succeeded" })
	})
}
