package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/hack/fault"
	"podchurn/internal/model"
)

func TestLyingRuntimeFails(t *testing.T) {
	for _, test := range []struct {
		name   string
		faults fault.Faults
		// rules has the one that must fire, and then those that truly may.
		rules []string
	}{
		{name: "exit code 9", faults: fault.Faults{RawSignal: true}, rules: []string{"raw-signal-exit"}},
		// When the init container seems to succeed, the kubelet rightly starts the main one.
		{name: "false success", faults: fault.Faults{ExitCode: new(int32(0)), Every: 2}, rules: []string{"false-success"}},
		{name: "exit code 255", faults: fault.Faults{ExitCode: new(int32(255)), Every: 2}, rules: []string{"unexpected-exit"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := newRun(t)
			inject(t, p.namespace(), test.faults)
			recording := filepath.Join(t.TempDir(), "run.jsonl")
			p.start("--qps 0.8 --count 14 --record", recording).exits(1).tripped(test.rules...).leftNothing().says("<- here")
			tool(t, "verify", recording).exits(1).says(p.summary().Reasons[0])
		})
	}
}

func TestHangingRuntimeFails(t *testing.T) {
	for _, test := range []struct {
		name   string
		faults fault.Faults
		rules  []string
	}{
		// The kubelet reports no terminal phase until the sandbox has stopped. node-behind excuses that only until the other victims count as stuck.
		{name: "never stops", faults: fault.Faults{NeverStop: true, Every: 2}, rules: []string{"stuck-terminating", "check-failed"}},
		// A delete does not cancel a start, so a start that hangs holds its delete up too.
		{name: "never starts", faults: fault.Faults{NeverStart: true}, rules: []string{"stuck-starting", "stuck-terminating"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := newRun(t)
			heal := inject(t, p.namespace(), test.faults)
			p.start("--qps 1 --count 12 --start-timeout 15s --delete-timeout 12s").exits(1).tripped(test.rules...)
			if s := p.summary(); test.faults.NeverStop {
				if s.Pods.Leftover == 0 || s.Anomalies["sandbox-trouble"] == nil {
					t.Errorf("%d pods were left, with the anomalies %v", s.Pods.Leftover, slices.Collect(maps.Keys(s.Anomalies)))
				}
				for _, f := range p.result().Findings {
					if f.Rule == "check-failed" && !isPhaseHeldByFailedStop(f) {
						t.Errorf("false violation: check-failed on %s: %s", f.Pod, f.Detail)
					}
				}
				tool(t, "cleanup --wait 1s --run-id "+p.id).exits(1).says("--force")
			}
			tool(t, "cleanup --force --run-id "+p.id).exits(0)
			heal()
			wantNoLeftovers(t, p.id)
		})
	}
}

func isPhaseHeldByFailedStop(f model.Finding) bool {
	isHeld := strings.HasPrefix(f.Detail, "expected phase ") && (f.Status.Phase == corev1.PodPending || f.Status.Phase == corev1.PodRunning)
	return isHeld && slices.ContainsFunc(f.Events, func(e model.Event) bool { return e.Reason == "FailedKillPod" })
}

func TestSlowBootPasses(t *testing.T) {
	skipIfShort(t)
	p := newRun(t)
	// The proxy spares the canary, so the aim has to follow the run's own pods.
	inject(t, p.namespace(), fault.Faults{Boot: model.Duration(4 * time.Second)})
	s := p.start("--qps 1.5 --duration 25s").exits(0).tripped().leftNothing().summary()
	if s.DeletedAt[model.Running] < 3 || s.Latency[model.StartLatency].P50Ms < 4000 {
		t.Errorf("deletes landed at %v, with a median start of %v ms", s.DeletedAt, s.Latency[model.StartLatency].P50Ms)
	}
}
