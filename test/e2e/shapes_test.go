package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

func TestTwoWavesPass(t *testing.T) {
	skipIfShort(t)
	s := newRun(t).start("--burst 15 --burst-every 25s --count 30 --keep 50% --background 4").exits(0).tripped().leftNothing().says("half started").summary()
	if len(s.Waves.Each) != 2 || s.RuledOut["background-down"].Of != 4 {
		t.Fatalf("%+v, with %+v", s.Waves, s.Pods)
	}
	for _, w := range s.Waves.Each {
		if w.Created != 15 || w.SentMs > 2000 || w.AllMs == nil || *w.HalfMs > *w.AllMs {
			t.Errorf("%+v", w)
		}
	}
}

// signalBackground signals the process of one of the run's background pods, and returns that pod's name.
func (p *process) signalBackground(index int, signal string) string {
	p.t.Helper()
	pod := kubectl(p.t, "get pods -n "+p.namespace()+" -l "+model.ScenarioLabel+"=background -o", fmt.Sprintf("jsonpath={.items[%d].metadata.name} {.items[%[1]d].status.containerStatuses[0].containerID}", index))
	name, id, _ := strings.Cut(pod, " containerd://")
	mustRun(p.t, "", clusterScript(), "enter", "ctr", "-a", filepath.Join(needLocalCluster(p.t), "containerd.sock"), "-n", "k8s.io", "tasks", "kill", "-s", signal, id)
	return name
}

func TestBackgroundPodsThatDieOrHangAreFound(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	p := newRun(t).start("--qps 0.5 --duration 40s --background 4 --window 1s")
	p.awaitPods(5)
	want := map[string]string{p.signalBackground(0, "SIGKILL"): "it died", p.signalBackground(1, "SIGSTOP"): "it turned unready"}
	r := p.exits(1).tripped("background-down", "unexpected-exit").leftNothing().says("violation: background-down, first in pod background-").result()
	findings := slices.DeleteFunc(r.Findings, func(f model.Finding) bool { return f.Rule != "background-down" })
	if len(findings) != 2 || slices.ContainsFunc(findings, func(f model.Finding) bool { return want[f.Pod] == "" || !strings.HasPrefix(f.Detail, want[f.Pod]) }) {
		t.Errorf("want %v, found %+v", want, findings)
	}
}

func TestKubeletRestartDoesNotFailBackgroundPods(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	p := newRun(t).start("--qps 0.5 --duration 20s --background 4 --window 1s")
	p.awaitPods(5)
	mustRun(t, "", clusterScript(), "bounce", "kubelet", "1")
	t.Logf("%+v", p.exits(0, 3).tripped().leftNothing().summary().Excuses)
}

func TestNodeUnderPressureGetsNoMoreLoad(t *testing.T) {
	skipIfShort(t)
	const ballast = 4 << 30
	var disk syscall.Statfs_t
	if err := syscall.Statfs(needLocalCluster(t), &disk); err != nil {
		t.Fatal(err)
	}
	// The long grace period keeps the kubelet from evicting, and from removing its images.
	t.Setenv("CLUSTER_KUBELET", fmt.Sprintf("evictionSoft: {nodefs.available: '%d'}\nevictionSoftGracePeriod: {nodefs.available: 1h}", int64(disk.Bavail)*int64(disk.Bsize)-ballast/2)) //nolint:unconvert // The types differ between systems.
	second := withSecondNode(t)
	// With this toleration, only podchurn itself can keep the pods off the node.
	p := newRun(t).start("--qps 1 --duration 10m --window 1s --toleration node.kubernetes.io/disk-pressure")
	p.awaitPods(6)
	mustRun(t, "", "fallocate", "-l", fmt.Sprint(ballast), filepath.Join(second, "ballast"))
	p.awaitSummary("the pressure was seen", func(s *result.Summary) bool { return len(s.RunErrors) > 0 })
	p.awaitPods(p.summary().Pods.Created + 2)
	before := p.summary()
	p.awaitPods(before.Pods.Created + 8)
	p.signal(os.Interrupt)
	s := p.exits(130).tripped().leftNothing().says("the load was stopped on node local-node-2, because it reports DiskPressure").summary()
	if had, has := before.Nodes["local-node-2"].Pods, s.Nodes["local-node-2"].Pods; had == 0 || has != had {
		t.Errorf("the node had %d pods, and then %d", had, has)
	}
	const onIt = "--qps 1 --count 6 --node local-node-2 --toleration node.kubernetes.io/disk-pressure --no-canary"
	newRun(t).start(onIt).exits(3).leftNothing().says("the load was stopped on node local-node-2")
}

func TestSomeoneElsesEvictionStopsTheLoad(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	namespace := newNamespace(t)
	kubectl(t, "run web -n "+namespace+" --image "+os.Getenv("E2E_IMAGE")+" --overrides", `{"spec":{"terminationGracePeriodSeconds":1}}`, "--", "sleep", "3600")
	kubectl(t, "wait --for=condition=Ready pod/web -n "+namespace)
	stops, goesOn := newRun(t).start("--qps 0.7 --duration 10m --window 1s"), newRun(t).start("--qps 0.7 --count 12 --window 1s --ignore-pressure")
	stops.awaitPods(2)
	goesOn.awaitPods(2)
	kubectl(t, "patch pod web --subresource status -n "+namespace+" -p", `{"status":{"phase":"Failed","reason":"Evicted","message":"The node was low on resource: memory."}}`)
	stops.exits(3).leftNothing().says("stopped on node local-node, because the pod " + namespace + "/web was evicted")
	goesOn.exits(0).leftNothing().says("the load went on")
}

func TestExtendedResourceBoundsTheCap(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	setKeys := func(amount string) {
		kubectl(t, "patch node local-node --subresource status -p", fmt.Sprintf(`{"status":{"capacity":{"example.com/keys":%s},"allocatable":{"example.com/keys":%[1]s}}}`, amount))
	}
	setKeys(`"10"`)
	defer setKeys(`"0"`)
	apply(t, "default", `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: confidential}, handler: standin, overhead: {podFixed: {example.com/keys: 2}}}`)
	defer kubectl(t, "delete runtimeclass confidential")
	tool(t, "--dry-run --runtime-class confidential").exits(0).says("at most 4 pods")
}
