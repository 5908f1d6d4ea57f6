package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
)

// sabotage breaks the one thing that a scenario checks. Its finding must have this rule and these words.
type sabotage struct {
	faults      fault.Faults
	rule, words string
}

func failsCheck(faults fault.Faults, words string) sabotage {
	return sabotage{faults: faults, rule: "check-failed", words: words}
}

var (
	copiedVolumes = fault.Faults{CopyVolumes: true}
	heldStop      = fault.Faults{ExecHoldsStop: model.Duration(62 * time.Second)}
	skippedHooks  = fault.Faults{ExecExit: new(int32(0))}
	closedHook    = fault.Faults{InSandbox: "iptables -A INPUT -p tcp --dport 8081 -j REJECT"}
)

var sabotages = map[string]sabotage{
	"logs-in-order":      failsCheck(fault.Faults{FilterLog: "sed '7{h;d};8G'"}, `line 7 begins with "8"`),
	"logs-fast-exit":     failsCheck(fault.Faults{FilterLog: "sed '$d'"}, "expected 500 numbered lines, saw 499"),
	"logs-large":         failsCheck(fault.Faults{FilterLog: "sed '9s/ $//'"}, "expected 10000000 bytes, saw 9999999"),
	"logs-rotated":       failsCheck(fault.Faults{FilterLog: "sed 7d"}, "numbered lines in order"),
	"exec-stdin":         failsCheck(fault.Faults{WrapExec: `sed '$d' | "$@"`}, "expected 20000 numbered lines, saw 19999"),
	"exec-no-stdin":      failsCheck(fault.Faults{WrapExec: `sleep 100 | "$@"`}, "timed out after"),
	"exec-tty":           failsCheck(fault.Faults{WrapExec: `"$@" | cat`}, `expected "a terminal got hello"`),
	"exec-exit-code":     failsCheck(fault.Faults{WrapExec: `"$@"; true`}, "expected exit code 42, saw 0"),
	"exec-many":          failsCheck(fault.Faults{WrapExec: `mkdir /tmp/lock && "$@" && rmdir /tmp/lock`}, "of 20 concurrent streams failed"),
	"delete-during-exec": failsCheck(heldStop, "expected to be gone within 1m"),
	"port-forward":       failsCheck(fault.Faults{InSandbox: "iptables -A INPUT -i lo -p tcp --dport 8080 -j REJECT --reject-with tcp-reset"}, "connection refused"),

	"configmap-volume":    failsCheck(copiedVolumes, "expected blue large blue ..data/colour, saw blue large blue"),
	"secret-volume":       failsCheck(fault.Faults{DropMounts: "~secret"}, "read-only, saw"),
	"token-volume":        failsCheck(fault.Faults{DropMounts: "~projected"}, "in 3 parts, saw"),
	"configmap-update":    failsCheck(copiedVolumes, "No such file"),
	"subpath":             failsCheck(fault.Faults{DropMounts: "volume-subpaths"}, "expected inside blue"),
	"read-only-root":      failsCheck(fault.Faults{Writable: true}, "saw written, written, written"),
	"emptydir-shared":     failsCheck(copiedVolumes, "expected phase Succeeded"),
	"emptydir-large-file": failsCheck(copiedVolumes, "expected 67108864 bytes"),
	"emptydir-many-files": failsCheck(copiedVolumes, "saw 0 right"),
	"fs-group":            failsCheck(copiedVolumes, "saw volume 0"),

	"pod-address":  failsCheck(fault.Faults{InSandbox: "busybox ip address flush dev eth0"}, "exec: expected \" 10."),
	"pod-mtu":      failsCheck(fault.Faults{InSandbox: "busybox ip link set eth0 mtu 1280"}, "an MTU of 1280 bytes"),
	"pod-to-pod":   failsCheck(fault.Faults{InSandbox: "iptables -A OUTPUT -p tcp --syn -j REJECT"}, "Connection refused"),
	"hostname":     failsCheck(fault.Faults{InSandbox: "busybox hostname wrong"}, "saw wrong churned-host"),
	"host-aliases": failsCheck(fault.Faults{DropMounts: "etc-hosts"}, "expected first.example"),
	"sysctl":       failsCheck(fault.Faults{InSandbox: "echo 32768 60999 >/proc/sys/net/ipv4/ip_local_port_range"}, "saw 32768 60999"),

	"poststart-exec":         {faults: skippedHooks, rule: "readiness-mismatch", words: "expected to be ready"},
	"poststart-http":         {faults: closedHook, rule: "restart-mismatch", words: "restart"},
	"poststart-fails":        failsCheck(skippedHooks, "expected phase Failed, saw Running"),
	"prestop-exec":           failsCheck(skippedHooks, "the preStop hook had not run"),
	"prestop-http":           failsCheck(closedHook, "the preStop hook had not run"),
	"prestop-fails":          {faults: fault.Faults{NoGrace: true}, rule: "grace-ignored", words: "it was killed"},
	"sigterm-once":           failsCheck(fault.Faults{TermAll: true}, "SIGTERM came to a child process too"),
	"prestop-outlasts-grace": failsCheck(heldStop, "expected to be gone within 1m"),

	"stats":           failsCheck(fault.Faults{NoStats: true}, "the kubelet has none of the container"),
	"clock":           failsCheck(fault.Faults{WrapExec: `echo 1000000000 >/data/time; "$@"`}, "s or more behind"),
	"memory-usable":   failsCheck(fault.Faults{Shrink: true}, "expected 1+0 records in"),
	"cpu-usable":      failsCheck(fault.Faults{Shrink: true}, "expected 2 CPUs or more, saw 1"),
	"many-containers": {faults: fault.Faults{MaxContainers: 8}, rule: "unexpected-exit", words: "ttrpc: closed"},
	"oom-neighbour":   {faults: fault.Faults{OOMKillsAll: true}, rule: "unexpected-exit", words: "137"},
	"resize":          failsCheck(fault.Faults{IgnoreResize: true}, "expected exit code 0, saw 137"),

	"missing-command": {faults: fault.Faults{ShimDies: true}, rule: "unexpected-exit", words: "ttrpc"},
	"bad-mount":       failsCheck(fault.Faults{DropMounts: "~empty-dir"}, "expected its start to fail, but it ran"),
	"missing-hook":    failsCheck(skippedHooks, "expected phase Failed, saw Running"),
	"missing-exec":    failsCheck(fault.Faults{WrapExec: `"$@" || sleep 100`}, "expected its start to fail"),
	"bad-neighbour":   {faults: fault.Faults{MaxContainers: 1}, rule: "unexpected-exit", words: "ttrpc: closed"},
	"vm-too-small":    {faults: fault.Faults{ExitCode: new(int32(255))}, rule: "unexpected-exit", words: "255"},

	"child-left-behind": failsCheck(fault.Faults{Deaths: fault.NoExit}, "expected phase Failed, saw Running"),
}

func TestEachScenarioFailsWhenItsThingIsBroken(t *testing.T) {
	skipIfShort(t)
	// A run keeps the evidence of 20 findings a rule. And a pod that is held in its stop shows its run a node
	// that is behind, which would excuse the others' time-outs.
	const alone = "prestop-outlasts-grace"
	for _, choice := range []string{"streams,network", "volumes,hooks,resources", "failures", alone} {
		t.Run(choice, func(t *testing.T) {
			t.Parallel()
			mix, err := scenario.Builtin().Mix(strings.Split(choice, ","))
			if err != nil {
				t.Fatal(err)
			}
			p, faults, line := newRun(t), map[string]fault.Faults{}, "check --qps 0.7 --max-in-flight 30 --start-timeout 40s"
			for _, s := range mix {
				if s.Name != alone || choice == alone {
					faults[s.Name], line = sabotages[s.Name].faults, line+" --scenario "+s.Name
				}
			}
			inject(t, p.namespace(), fault.Faults{Scenarios: faults})
			r := p.start(line).exits(1).leftNothing().result()
			for name := range faults {
				want := sabotages[name]
				isWanted := func(f model.Finding) bool {
					return f.Scenario == name && f.Rule == want.rule && strings.Contains(f.Detail, want.words)
				}
				if verdict := r.Summary.Scenarios[name].Verdict; verdict != result.Fail || !slices.ContainsFunc(r.Findings, isWanted) {
					t.Errorf("%s: %s; want a failure by %s that says %q", name, verdict, want.rule, want.words)
				}
			}
		})
	}
}

// On runc that pod runs, so the proxy plays the VM that does not boot.
func TestSandboxThatMayFailIsNoFinding(t *testing.T) {
	skipIfShort(t)
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{Scenarios: map[string]fault.Faults{"vm-too-small": {NeverStart: true}}})
	if s := p.start("check --scenario vm-too-small").exits(0).tripped().leftNothing().summary(); s.Pods.Ran != 0 {
		t.Errorf("%+v", s.Pods)
	}
}
