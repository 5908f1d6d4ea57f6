package e2e

import (
	"math"
	"path/filepath"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// wantOnlyDelay checks by how much each stage of the class under test is behind the default runtime's.
func wantOnlyDelay(t *testing.T, s *result.Summary, delayed model.Latency, delay time.Duration) {
	t.Helper()
	for _, stage := range model.StartStages {
		tested, other := s.Classes[runtimeClass()].Latency[stage], s.Classes[model.NoRuntimeClass].Latency[stage]
		want, slack := 0.0, 300.0
		switch stage {
		case delayed:
			want = model.Millis(delay)
		case model.StatusLag:
			// The kubelet looks once a second, so two medians of a few pods can be most of that apart.
			slack = 1000
		default:
		}
		t.Logf("%s: %v ms against %v ms, of %d and %d pods", stage, tested.P50Ms, other.P50Ms, tested.Count, other.Count)
		if math.Abs(tested.P50Ms-other.P50Ms-want) > slack || min(tested.Count, other.Count) < 6 || s.Stages.Distorted {
			t.Errorf("%s should be %v ms apart, with %+v", stage, want, s.Stages)
		}
	}
}

// These have the node to themselves, since they measure it.
func TestADelayShowsInItsOwnStage(t *testing.T) {
	skipIfShort(t)
	const flags = "--qps 0.7 --count 16 --scenario kill --keep 100% --versus none"
	t.Run("boot", func(t *testing.T) {
		p := newRun(t)
		inject(t, p.namespace(), fault.Faults{Handler: "standin", Boot: model.Duration(3 * time.Second)})
		p.start(flags).exits(0).tripped().leftNothing().says("longest stage of kata-standin is sandbox", "differs from none most in sandbox")
		wantOnlyDelay(t, p.summary(), model.SandboxLatency, 3*time.Second)
	})
	t.Run("StartContainer, and exit code 9", func(t *testing.T) {
		p, recording := newRun(t), filepath.Join(t.TempDir(), "run.jsonl")
		inject(t, p.namespace(), fault.Faults{Handler: "standin", Launch: model.Duration(2 * time.Second), RawSignal: true})
		p.start(flags+" --record", recording).exits(1).tripped("raw-signal-exit").leftNothing().says("only on kata-standin (8 of 8), and not on none (0 of 8)")
		wantOnlyDelay(t, p.summary(), model.LaunchLatency, 2*time.Second)
		tool(t, "verify", recording, "--pod", p.summary().Slowest[model.StartLatency][0].Name).exits(0).says("event Started", "exit 9", "launch 2.")
	})
}

func TestThrottledEventsDistortTheStages(t *testing.T) {
	skipIfShort(t)
	t.Setenv("CLUSTER_KUBELET", "eventRecordQPS: 1\neventBurst: 1")
	withSecondNode(t)
	p := newRun(t).start("--qps 0.7 --count 10 --scenario kill --keep 100% --node local-node-2 --threshold sandbox.p50<1ms").exits(3).tripped().leftNothing()
	if p.says("stages are DISTORTED", "eventRecordQPS", "cannot be judged"); !p.summary().Stages.Distorted {
		t.Errorf("%+v", p.summary().Stages)
	}
}

func TestVersusHasItsOwnPreflight(t *testing.T) {
	needLocalCluster(t)
	apply(t, "default", `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy-remote}, handler: standin, overhead: {podFixed: {memory: 1Ti}}}`)
	defer kubectl(t, "delete runtimeclass heavy-remote")
	newRun(t).start("--versus nonesuch").refuses(`no RuntimeClass "nonesuch"`, "--versus NAME")
	newRun(t).start("--versus heavy-remote --count 40").refuses("at most 1 pod", "about 20 paid cloud VMs", "canary pod of --versus heavy-remote", "Insufficient memory")
}

func TestFourPodsAreTooFewToCompare(t *testing.T) {
	t.Parallel()
	base, next := newRun(t).start("--qps 1 --count 4 --scenario kill").exits(0), newRun(t).start("--qps 1 --count 4 --scenario kill").exits(0)
	tool(t, "compare", base.out, next.out).exits(3).says("start has too few samples", "needs 7 in each run")
}
