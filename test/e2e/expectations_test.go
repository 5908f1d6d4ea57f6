package e2e

import (
	"testing"

	"podchurn/hack/fault"
	"podchurn/internal/result"
)

// wantFailures checks that each scenario failed by its rule, and by no other.
func wantFailures(t *testing.T, s *result.Summary, rules map[string]string) {
	t.Helper()
	for name, rule := range rules {
		if got := s.Scenarios[name]; got == nil || got.Verdict != result.Fail || got.Reason != rule {
			t.Errorf("%s: got %+v, want a failure by %s", name, got, rule)
		}
	}
}

func TestBrokenPodsTripTheirExpectation(t *testing.T) {
	skipIfShort(t)
	p := newRun(t).start("check --scenario-file testdata/broken.yaml").exits(1).leftNothing()
	wantFailures(t, p.summary(), map[string]string{
		"wrong-exit": "unexpected-exit", "wrong-phase": "check-failed", "wrong-reason": "check-failed", "never-evicted": "check-failed",
		"extra-restart": "restart-mismatch", "missing-restart": "restart-mismatch", "early-restart": "restart-mismatch",
		"ready-too-early": "readiness-mismatch", "never-gets-ready": "readiness-mismatch", "wrongly-ready": "readiness-mismatch",
		"ready-through-shutdown": "readiness-mismatch", "no-handler": "grace-ignored",
		"own-check-fails": "check-failed", "wrong-report": "check-failed", "wrong-report-no-message": "check-failed",
		"missing-event": "check-failed", "forbidden-event": "check-failed", "slow-to-go": "check-failed",
		"wrong-exec": "check-failed", "wrong-attach": "check-failed", "wrong-get": "check-failed",
	})
}

func TestBrokenRuntimeTripsBuiltInScenarios(t *testing.T) {
	skipIfShort(t)
	for _, test := range []struct {
		name   string
		faults fault.Faults
		rules  map[string]string
	}{
		{name: "SIGTERM becomes SIGKILL", faults: fault.Faults{NoGrace: true}, rules: map[string]string{"graceful": "grace-ignored"}},
		{
			name: "exec probes always pass", faults: fault.Faults{ExecExit: new(int32(0))},
			rules: map[string]string{"ready-never": "readiness-mismatch", "ready-exec-times-out-sidecar": "readiness-mismatch"},
		},
		{name: "exec probes always fail", faults: fault.Faults{ExecExit: new(int32(1))}, rules: map[string]string{"live-exec-passes": "readiness-mismatch"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := newRun(t)
			inject(t, p.namespace(), test.faults)
			line := "check --start-timeout 30s"
			for name := range test.rules {
				line += " --scenario " + name
			}
			wantFailures(t, p.start(line).exits(1).leftNothing().summary(), test.rules)
		})
	}
}
