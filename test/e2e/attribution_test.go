package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// ownPod is a template of which podchurn knows nothing.
func ownPod(t *testing.T, more string) string {
	t.Helper()
	return writeFile(t, "{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: app, image: "+
		os.Getenv("E2E_IMAGE")+", command: [sleep, '3600']"+more+"}]}}")
}

func TestDyingShimFails(t *testing.T) {
	t.Parallel()
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{ShimDies: true, Every: 2})
	p.start("--qps 0.8 --count 12").exits(1).tripped("unexpected-exit").leftNothing().says("ttrpc: closed")
}

func TestExitNineInAnOwnPodFails(t *testing.T) {
	t.Parallel()
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{RawSignal: true})
	p.start("--qps 0.8 --count 8 --pod-template", ownPod(t, "")).exits(1).tripped("raw-signal-exit").leftNothing()
}

func TestSlowPullNeverFails(t *testing.T) {
	t.Parallel()
	p := newRun(t)
	// A time-out is noticed at the watch's next heartbeat, up to 10 s later, so the pull must outlast both.
	inject(t, p.namespace(), fault.Faults{Pull: model.Duration(23 * time.Second)})
	p.start("--count 1 --delete-after 30s --start-timeout 10s --pod-template", ownPod(t, ", imagePullPolicy: Always")).exits(3).tripped().leftNothing()
	p.says("waiting for a preflight pod of own", "Pulling image", "slow-pull")
}

func TestClosedPathsAreSkipped(t *testing.T) {
	t.Parallel()
	t.Run("exec is denied", func(t *testing.T) {
		t.Parallel()
		p := newRun(t)
		inject(t, p.namespace(), fault.Faults{DenyExec: true})
		s := p.start("check --scenario graceful,exec-then-delete,live-exec-passes").exits(0).leftNothing().summary()
		if len(s.SkippedScenarios) != 2 || !strings.Contains(s.SkippedScenarios["live-exec-passes"], "blocked by policy") || s.Scenarios["graceful"].Verdict != result.Pass {
			t.Errorf("skipped: %v; graceful: %+v", s.SkippedScenarios, s.Scenarios["graceful"])
		}
	})
	t.Run("pod IPs are out of reach", func(t *testing.T) {
		t.Parallel()
		g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.Contains(r.URL.Path, ":8080/proxy") {
				http.Error(w, "error trying to reach service: i/o timeout", http.StatusServiceUnavailable)
				return
			}
			server.ServeHTTP(w, r)
		})
		newRun(t).start("check --scenario succeed,localhost-and-proxy --kubeconfig", g.kubeconfig).exits(0).leftNothing().says("cannot reach a pod's IP")
	})
}

func TestTwinRunsLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	// Neither creates a pod until both have found the namespace empty.
	var arrived sync.WaitGroup
	arrived.Add(2)
	namespace, twins := newNamespace(t), []*process{newRun(t), newRun(t)}
	for i, p := range twins {
		meet := sync.OnceFunc(func() { arrived.Done(); arrived.Wait() })
		g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isPodCreate(r) {
				meet()
			}
			server.ServeHTTP(w, r)
		})
		p.id = twins[0].id
		p.start("--count 2 --scenario kill --delete-after "+[]string{"6s", "14s"}[i]+" -n "+namespace, "--kubeconfig", g.kubeconfig)
	}
	for _, p := range twins {
		if s := p.exits(0).summary(); s.Pods.Created != 2 || len(s.Anomalies) > 0 {
			t.Errorf("pods: %+v; anomalies: %v", s.Pods, s.Anomalies)
		}
	}
	wantNoLeftovers(t, twins[0].id)
}

func TestDrainingRunMarksItsPods(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	p := newRun(t).start("--count 1 --scenario kill --delete-after 10m --window 1s -n " + namespace)
	p.awaitSummary("the pod runs", func(s *result.Summary) bool { return s.RuledOut["stuck-starting"].Of > 0 })
	kubectl(t, "wait pods --all --timeout 2m --for jsonpath={.metadata.annotations.podchurn/alive-at} -n "+namespace)
	p.signal(os.Interrupt)
	p.exits(130).tripped().leftNothing()
}

// These have the node to themselves: any other pod's start would show that it still boots.
func TestBootsThatStopNeverPass(t *testing.T) {
	skipIfShort(t)
	for _, test := range []struct {
		name, flags string
		faults      fault.Faults
		// healthy pods are created before the fault begins.
		healthy int
	}{
		{name: "part-way", faults: fault.Faults{NeverStart: true}, healthy: 10},
		{name: "part-way, with no pod kept", flags: "--scenario kill --delete-after 4s", faults: fault.Faults{NeverStart: true}, healthy: 10},
		{name: "all hang", faults: fault.Faults{HangBoot: true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, recording := newRun(t), filepath.Join(t.TempDir(), "run.jsonl")
			if test.healthy == 0 {
				inject(t, p.namespace(), test.faults)
			}
			p.start("--qps 2 --window 1s --start-timeout 24s --delete-timeout 24s "+test.flags, "--count", strconv.Itoa(test.healthy+14), "--record", recording)
			p.awaitPods(test.healthy)
			heal := inject(t, p.namespace(), test.faults)
			if p.exits(1).tripped("stuck-starting", "stuck-terminating"); strings.Contains(p.text(), "should hold") {
				t.Error("the user is told to lower the rate")
			}
			tool(t, "verify", recording).exits(1).says("stuck-starting")
			heal()
			tool(t, "cleanup --run-id "+p.id).exits(0)
		})
	}
}

func TestFrozenRuntimeFails(t *testing.T) {
	skipIfShort(t)
	needLocalCluster(t)
	p := newRun(t).start("--qps 1 --duration 20s --window 1s")
	p.awaitPods(8)
	mustRun(t, "", clusterScript(), "freeze", "containerd")
	thaw := sync.OnceFunc(func() { mustRun(t, "", clusterScript(), "thaw", "containerd") })
	defer thaw()
	p.awaitSummary("the node says so", func(s *result.Summary) bool { return s.Anomalies["runtime-down"] != nil })
	thaw()
	p.exits(1).tripped("runtime-down").leftNothing().says("container runtime is down")
	await(t, "the node takes pods again", func(context.Context) bool { return kubectl(t, "get node local-node -o jsonpath={.spec.taints}") == "" })
}
