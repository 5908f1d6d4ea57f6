package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

// briefSandbox is a sandbox with a user's defaults, on a terminal of 80 columns.
func briefSandbox(t *testing.T) (root string) {
	root = sandbox(t)
	t.Setenv("PODCHURN_FULL", "")
	t.Setenv("COLUMNS", "80")
	return root
}

func TestRealRunsEndOnOneScreen(t *testing.T) {
	cases := filepath.Join(briefSandbox(t), "internal/run/testdata/cases")
	for name, wants := range map[string][]string{
		"kata-4.1-check": {"FAIL  check-failed  1 pod, running, in exec-no-stdin", "in exec-stdin", "KNOWN  check-failed", "38 passed", "sandbox 22.7s"},
		"kata-4.1-mix":   {"kata_overhead/<id>", "/run/containerd/s/<id>", "start p50 7.99s p99 ~13.9s", "PASS  a saved stream"},
		"kata-4.1-chaos": {"FAIL  node-leak"},
	} {
		screen := execute(t, "", "podchurn", "verify", filepath.Join(cases, name+".jsonl.gz")).stdout
		_, screen, _ = strings.Cut(screen, "Where the time goes")
		if lines := strings.Count(screen, "\n"); lines > 23 {
			t.Errorf("%s takes %d lines:\n%s", name, lines, screen)
		}
		for _, want := range wants {
			if !strings.Contains(screen, want) {
				t.Errorf("%s lacks %q:\n%s", name, want, screen)
			}
		}
	}
}

func TestNextCommandRunsAsItIsPrinted(t *testing.T) {
	briefSandbox(t)
	const image = " --image example.com/busybox --seed 1 "
	for _, test := range []struct {
		line, next     string
		code, nextCode int
	}{
		{line: "--simulate --duration 30s", next: "podchurn check --image example.com/busybox --simulate"},
		{line: "--simulate-fault exit-code-9 --qps 10 --out red", code: exitFail, next: "podchurn repro red --image example.com/busybox", nextCode: exitFail},
		{line: "--simulate --qps 20 --max-in-flight 8", code: exitInconclusive, next: "podchurn --qps auto --max-in-flight 8 --seed 1"},
		{
			line: "explore --simulate-fault exit-code-9 --count 50 --fail-fast --out found", code: exitFail,
			next: "podchurn check --scenario-file found/scenario.yaml", nextCode: exitFail,
		},
	} {
		screen := podchurn(t, test.code, test.line+image).stdout
		_, next, _ := strings.Cut(screen, "\nnext: ")
		words, err := shellquote.Split(next)
		if err != nil || !strings.HasPrefix(next, test.next) {
			t.Errorf("%s:\n%s", test.line, screen)
			continue
		}
		if words[1] == "check" && test.code == exitPass {
			// The simulation plays only the default mix.
			words = append(words, "--scenario", "churn")
		}
		if r := execute(t, "", words...); r.code != test.nextCode {
			t.Errorf("%s: %+v", next, r)
		}
	}
}

func TestScreenAnswersTheQuestionOfTheLoad(t *testing.T) {
	briefSandbox(t)
	for flags, want := range map[string]string{
		"--qps 1 --ramp-to 3": "The ramp",
		"--burst 20":          "The slowest wave",
		"--versus none":       "The median start of kata-simulated against none: ",
	} {
		if screen := podchurn(t, exitPass, "--simulate --seed 1 --keep 50% "+flags).stdout; !strings.Contains(screen, want) {
			t.Error(screen)
		}
	}
}

func TestOnlyAPassSaysWhatItCouldHaveMissed(t *testing.T) {
	briefSandbox(t)
	t.Setenv("COLUMNS", "200")
	// Each of 30 kept pods is killed, and no case in 30 bounds a rate at 9.503%, which is rounded up.
	const load = " --scenario kill --keep 100% --count 30"
	const bounds = "95% confidence: raw-signal-exit under 9.6%, stuck-terminating under 9.6%"
	if screen := podchurn(t, exitPass, "--simulate"+load).stdout; !strings.Contains(screen, bounds) {
		t.Error(screen)
	}
	const halfOnRunc = "--simulate --scenario kill --keep 100% --count 60 --versus none"
	if screen := podchurn(t, exitPass, halfOnRunc).stdout; !strings.Contains(screen, bounds) {
		t.Error(screen)
	}
	if screen := podchurn(t, exitFail, "--simulate-fault exit-code-9 --seed 1"+load).stdout; strings.Contains(screen, "95% confidence") {
		t.Error(screen)
	}
}
