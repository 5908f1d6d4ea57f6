package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/result"
)

func recorded(root, name string) string {
	return root + "/internal/run/testdata/cases/" + name + ".jsonl.gz"
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestChecksOfRealKata(t *testing.T) {
	root := sandbox(t)
	for name, want := range map[string]struct{ failed, unsupported []string }{
		"kata-4.1-check":   {failed: []string{"exec-no-stdin", "exec-stdin"}, unsupported: []string{"port-forward"}},
		"runtime-rs-check": {failed: []string{"exec-no-stdin"}, unsupported: []string{"port-forward", "resize"}},
	} {
		s := podchurn(t, 1, "verify --json "+recorded(root, name)).summary(t)
		failed, unsupported := s.ScenariosThat(result.Fail), s.ScenariosThat(result.Unsupported)
		if !slices.Equal(failed, want.failed) || !slices.Equal(unsupported, want.unsupported) {
			t.Errorf("%s: %v failed, and %v are unsupported", name, failed, unsupported)
		}
	}
}

// These are of every scenario, on Kata 4.1.0 in QEMU under software emulation. The Go shim was held to one vCPU,
// which fails cpu-usable.
func TestWholeCheckOfRealKataIsGreenWithItsOwnKnownFile(t *testing.T) {
	root := sandbox(t)
	for name, want := range map[string]struct {
		known    []string
		headline string
	}{
		"kata-4.1-check-all":   {[]string{"cpu-usable", "exec-no-stdin", "exec-stdin"}, "117 passed, 3 failed in a known way, 1 unsupported"},
		"runtime-rs-check-all": {[]string{"exec-no-stdin"}, "118 passed, 1 failed in a known way, 2 unsupported"},
	} {
		recording := root + "/internal/cli/testdata/" + name + ".jsonl.gz"
		podchurn(t, 1, "verify --out "+name+" "+recording)
		s := podchurn(t, 0, "verify --json --known "+name+"/known.yaml "+recording).summary(t)
		if got := s.ScenariosThat(result.Known); !slices.Equal(got, want.known) || !strings.Contains(s.Reasons[0], want.headline) {
			t.Errorf("%s: %v are known; %v", name, got, s.Reasons)
		}
	}
}

func TestShimsSettingsReachTheResult(t *testing.T) {
	s := podchurn(t, 1, "verify --json "+sandbox(t)+"/internal/cli/testdata/runtime-rs-check-all.jsonl.gz").summary(t)
	if got := s.NodeAgents[0].KataSettings; !slices.Contains(got, "sandbox_cgroup_only = true") {
		t.Errorf("got %q", got)
	}
}

func TestKnownFileTurnsARunGreenUntilOneMoreSignatureComes(t *testing.T) {
	root := sandbox(t)
	podchurn(t, 1, "verify --out red "+recorded(root, "runtime-rs-check"))
	green := podchurn(t, 0, "verify --known red/known.yaml --out green "+recorded(root, "runtime-rs-check"))
	wantAll(t, green.stdout, "KNOWN  check-failed", "1 failed in a known way, 2 unsupported", "no new violation")
	wantAll(t, read(t, "green/junit.xml"), `<skipped message="check-failed">check-failed&#xA;check-failed: exec: `)
	if _, err := os.Stat("green/known.yaml"); err == nil || strings.Contains(read(t, "green/junit.xml"), "<failure") {
		t.Error("a green run proposes a file, or fails in JUnit")
	}

	// The Go shim has the same defect, and one more under the same rule.
	write(t, "go-shim.yaml", strings.ReplaceAll(read(t, "red/known.yaml"), "kata-qemu-runtime-rs", "kata-qemu-41"))
	more := podchurn(t, 1, "verify --known go-shim.yaml --out more "+recorded(root, "kata-4.1-check"))
	const added = "1 pod, running, in exec-stdin: exec: expected N numbered lines, saw N"
	wantAll(t, more.stdout, "new    "+added, "known  1 pod, running, in exec-no-stdin", "of its 3 signatures, 1 new")
	wantAll(t, read(t, "more/junit.xml"), `<failure message="new, `+added)
	wantAll(t, read(t, "more/report.html"), "<b>new</b> "+added)
	wantAll(t, read(t, "more/known.yaml"), "scenario: exec-no-stdin", "scenario: exec-stdin")
}

func TestTerminalNamesEachLeakedPath(t *testing.T) {
	root := sandbox(t)
	wantAll(t, podchurn(t, 0, "verify "+recorded(root, "kata-4.1-mix")).stdout,
		"node-residue  25 of 25 pods", ": socket /run/containerd/s/<id>", "kata_overhead/<id>")
}

func TestKnownFindingStopsNoRunAndIsReportedOnceGone(t *testing.T) {
	sandbox(t)
	const load = " --seed 1 --qps 5 --duration 20s --fail-fast --json "
	podchurn(t, 1, "--simulate-fault exit-code-9 --out red"+load)
	if s := podchurn(t, 0, "--simulate-fault exit-code-9 --known red/known.yaml"+load).summary(t); s.Pods.Created != 100 {
		t.Errorf("%d pods; %v", s.Pods.Created, s.Reasons)
	}
	podchurn(t, 0, "--simulate --known red/known.yaml --out fixed"+load)
	wantAll(t, podchurn(t, 0, "report fixed").stdout, "Known, and gone from this run", "raw-signal-exit  0 of ")
	wantAll(t, execute(t, "", "podchurn", "compare", "red", "fixed").stdout, "gone       raw-signal-exit")
}

func TestReportKeepsAnEditedKnownFile(t *testing.T) {
	sandbox(t)
	podchurn(t, 1, "--simulate-fault exit-code-9 --seed 1 --qps 5 --duration 10s --out red")
	edited := read(t, "red/known.yaml") + "    link: https://example.com/1\n"
	write(t, "red/known.yaml", edited)
	podchurn(t, 1, "report red")
	junit := read(t, "red/junit.xml")
	wantAll(t, podchurn(t, 0, "report red --known red/known.yaml").stdout, "[https://example.com/1]")
	if read(t, "red/known.yaml") != edited || read(t, "red/junit.xml") != junit {
		t.Error("the stored result was changed")
	}
}

func TestSkipScenario(t *testing.T) {
	sandbox(t)
	s := podchurn(t, 0, "check --simulate --json --scenario churn --skip-scenario pair --skip-scenario fail").summary(t)
	if got := s.ScenariosThat(result.Pass); !slices.Equal(got, []string{"graceful", "init-fail", "kill", "succeed"}) || len(s.Scenarios) != 4 {
		t.Errorf("%v", s.Scenarios)
	}
	wantAll(t, podchurn(t, 2, "--simulate --skip-scenario churn").stderr, "leaves no scenario")
	wantAll(t, podchurn(t, 2, "--simulate --skip-scenario kil").stderr, `did you mean "kill"`)
}

func TestHeadlineNamesWhatRanAndWhatWasDoneToIt(t *testing.T) {
	root := sandbox(t)
	wantAll(t, podchurn(t, 1, "verify "+recorded(root, "kata-4.1-chaos")).stdout,
		" (Kata 4.1.0, Go shim); the pods ran in VMs; kill-shim injected into ", "; interrupted\n")
	wantAll(t, podchurn(t, 1, "verify "+root+"/internal/run/testdata/recording-v1.jsonl.gz").stdout, "FAIL  a saved stream of 50 pods\n")
}

func TestReproAndSizeRecordEachLoad(t *testing.T) {
	sandbox(t)
	podchurn(t, 1, "--simulate-fault exit-code-9 --seed 1 --qps 5 --duration 20s --out red")
	podchurn(t, 1, "repro red --record trial.jsonl.gz")
	wantAll(t, podchurn(t, 1, "verify trial-01.jsonl.gz").stdout, "FAIL  raw-signal-exit")
	wantAll(t, podchurn(t, 2, "repro red --record trial.jsonl.gz").stderr, "pass another --record")
	podchurn(t, 0, "size --simulate --max-qps 2 --record step.jsonl")
	wantAll(t, podchurn(t, 0, "verify step-02.jsonl").stdout, "no violation")
}

func TestEmptyKnownFileReplacesThatOfARecording(t *testing.T) {
	sandbox(t)
	write(t, "known.yaml", "known: [{rule: raw-signal-exit}]")
	podchurn(t, 0, "--simulate-fault exit-code-9 --seed 1 --qps 5 --duration 10s --known known.yaml --record run.jsonl")
	podchurn(t, 0, "verify run.jsonl")
	write(t, "known.yaml", "known: []")
	podchurn(t, 1, "verify run.jsonl --known known.yaml")
}

func TestProposedEntryAcceptsNoLongerMessage(t *testing.T) {
	root := sandbox(t)
	podchurn(t, 1, "verify --out red "+recorded(root, "kata-killed-vms"))
	podchurn(t, 1, "verify --known red/known.yaml "+recorded(root, "kata-4.1-server-vm-killed"))
}
