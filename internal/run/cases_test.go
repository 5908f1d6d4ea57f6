package run

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// cases has the right result of each file in testdata/cases.
var cases = []struct {
	name    string
	exits   map[string]model.Exit
	verdict result.Verdict
	// violations counts the pods of every rule that fails the run.
	violations      map[string]int
	reason, warning string
}{
	{name: "kata-3.31-churn", verdict: result.Fail, violations: map[string]int{"raw-signal-exit": 21}},
	{name: "kata-mended-churn", verdict: result.Pass},
	{name: "kata-killed-vms", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 3}},
	{name: "kata-4.1-server-vm-killed", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 1}},
	{name: "kata-4.1-mix", verdict: result.Pass, warning: "node-residue"},
	{name: "kata-4.1-chaos", verdict: result.Fail, violations: map[string]int{"node-leak": 1}, warning: "node-residue"},
	{name: "kata-4.1-frozen", verdict: result.Fail, violations: map[string]int{"freeze-unnoticed": 1, "stuck-terminating": 1}},
	{name: "runtime-rs-frozen", verdict: result.Inconclusive, reason: "freeze-unnoticed was not checked on 1 of 1"},
	{name: "kata-4.1-shim-killed-in-boot", verdict: result.Fail, violations: map[string]int{"node-leak": 1}, warning: "node-residue"},
	{name: "runtime-rs-slow-boot", verdict: result.Inconclusive, warning: "slow-release"},
	// In these two, CRI-O was killed from outside.
	{name: "crio-restart", verdict: result.Fail, violations: map[string]int{"daemon-crashed": 1}},
	{name: "crio-killed-in-cni", verdict: result.Fail, violations: map[string]int{"node-leak": 1, "daemon-crashed": 1}, warning: "node-residue"},
	{name: "crio-runc-mix", verdict: result.Pass, warning: "node-residue"},
	{name: "crio-kata-4.1-mix", verdict: result.Pass, warning: "node-residue"},
	{name: "crio-runtime-rs-mix", verdict: result.Pass, warning: "node-residue"},
	{name: "kata-4.1-check", verdict: result.Fail, violations: map[string]int{"check-failed": 3}},
	{name: "runtime-rs-check", verdict: result.Fail, violations: map[string]int{"check-failed": 3}},
	{
		name: "crio-kata-shim-killed", verdict: result.Fail,
		violations: map[string]int{"death-unreported": 2, "stuck-terminating": 2, "raw-signal-exit": 2, "node-leak": 1},
	},
	{name: "killed-then-node-blips", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 1}},

	{name: "format-3-with-agent", verdict: result.Pass},
	{name: "boots-stop-late", verdict: result.Inconclusive, reason: "stopped starting pods"},
	{name: "boots-hang", verdict: result.Fail, violations: map[string]int{"stuck-starting": 2}},
	// It lacks the node's reason, so it cannot be runtime-down.
	{name: "runtime-frozen", verdict: result.Inconclusive, reason: "stopped starting pods"},
	{name: "killed-behind-a-probe", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 2}},
	{name: "own-pod-exit-9", verdict: result.Fail, violations: map[string]int{"raw-signal-exit": 9}},
	{name: "slow-pull", verdict: result.Inconclusive, reason: "Pulling image"},
	{name: "suspended", verdict: result.Inconclusive, reason: "partly observed"},
	{name: "unlabelled", verdict: result.Inconclusive, reason: "excused (disruption)"},
	{name: "nothing-scheduled", verdict: result.Inconclusive, reason: "0 of 15 pods reached a node"},

	// monogon#33
	{name: "shim-dies-at-start", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 3}},
	// kata#1880
	{name: "hot-plug-fails", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 1}},
	// kubernetes#124002
	{name: "second-init-skipped", verdict: result.Fail, violations: map[string]int{"init-order": 1}},
	// kubernetes#136910
	{name: "never-restarted", verdict: result.Fail, violations: map[string]int{"restart-mismatch": 1}},
	// karpenter-provider-azure#1625
	{name: "rejected-for-a-taint", verdict: result.Fail, violations: map[string]int{"rejected-by-kubelet": 1}},
	// kata#12957
	{name: "crash-loop", verdict: result.Pass, warning: "crash-loop"},
	// tektoncd/pipeline#3906
	{name: "image-swapped", verdict: result.Pass},
	// kubernetes#134345
	{name: "restart-all", exits: map[string]model.Exit{"main": {}, "watch": {77}, "prep": {0}}, verdict: result.Pass},
	{name: "crio-bad-command", verdict: result.Inconclusive, reason: "the command of container main"},

	// kata#4880
	{name: "guest-dies-under-server", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 1}},
	// volcano#394
	{name: "legal-deleted-server-exits-0", exits: map[string]model.Exit{"main": {}}, verdict: result.Pass},
	// kubernetes#88613
	{name: "legal-deadline-phase-trails", exits: map[string]model.Exit{"main": {}}, verdict: result.Pass},
	// kubernetes#123709
	{name: "sidecar-stays-terminated", verdict: result.Fail, violations: map[string]int{"restart-mismatch": 1}},
	// kubernetes#120256
	{name: "ready-stuck-false", verdict: result.Fail, violations: map[string]int{"background-down": 1}},
	// cri-o#9274
	{name: "exec-probe-errors-forever", verdict: result.Inconclusive, reason: "decide its scenario", warning: "probe-errors"},
	// confidential-containers#265
	{name: "guest-pull-times-out", verdict: result.Fail, violations: map[string]int{"unexpected-exit": 2}},
}

// ownExits is what --expect-exit gives.
func ownExits(exits map[string]model.Exit) model.KnownExits {
	known := model.KnownExits{}
	for container, exit := range exits {
		known[container] = model.KnownExit{Own: &exit}
	}
	return known
}

func readCase(name string) *bytes.Reader {
	return bytes.NewReader(must(os.ReadFile(must(filepath.Glob("testdata/cases/" + name + ".json*"))[0])))
}

func TestCases(t *testing.T) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			s := &must(Verify(readCase(test.name), &Replay{Exits: ownExits(test.exits)})).Summary
			wantVerdict(t, s, test.verdict, test.reason)
			violations := map[string]int{}
			for rule, anomaly := range s.Anomalies {
				if s.Fails(rule) {
					violations[rule] = anomaly.Pods
				}
			}
			if diff := cmp.Diff(test.violations, violations, cmpopts.EquateEmpty()); diff != "" || test.warning != "" && s.Anomalies[test.warning] == nil {
				t.Errorf("anomalies: %v (-want +got):\n%s", s.Anomalies, diff)
			}
		})
	}
	if files := must(filepath.Glob("testdata/cases/*.json*")); len(files) != len(cases) {
		t.Errorf("%d files, and %d results", len(files), len(cases))
	}
}

func TestOrphanPreventsAPassThoughTheCrashIsAllowed(t *testing.T) {
	replay := &Replay{Allow: map[string]float64{"daemon-crashed": 1}}
	s := &must(Verify(readCase("crio-restart"), replay)).Summary
	wantVerdict(t, s, result.Inconclusive, "address /var/lib/cni/networks/local/10.88.0.15")
}

func TestOtherStreamIsInconclusiveOnlyIfNothingRan(t *testing.T) {
	const pod = `{"kind":"Pod","metadata":{"name":"a"},"spec":{"nodeName":"n","containers":[{"name":"main"}]},"status":{"containerStatuses":[{"name":"main","state":`
	for state, verdict := range map[string]result.Verdict{`{"waiting":{}}`: result.Inconclusive, `{"running":{"startedAt":"2026-01-01T00:00:00Z"}}`: result.Pass} {
		wantVerdict(t, &must(Verify(bytes.NewReader([]byte(pod+state+"}]}}")), &Replay{})).Summary, verdict, "")
	}
}
