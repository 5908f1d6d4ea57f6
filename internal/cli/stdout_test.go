package cli

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"podchurn/internal/run"
)

type fullDevice struct{}

func (fullDevice) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAProductThatCannotBePrintedIsNoPass(t *testing.T) {
	sandbox(t)
	const short = " --seed 1 --qps 4 --duration 20s"
	podchurn(t, 0, "--simulate --out good --record run.jsonl"+short)
	stops := func() run.Stops { return run.Stops{Interrupt: context.Background(), Abort: context.Background()} }
	for line, want := range map[string]int{
		"--simulate --json" + short:                   exitInconclusive,
		"--simulate-fault exit-code-9 --json" + short: exitFail,
		"--simulate" + short:                          exitPass,
		"report good --json":                          exitInconclusive,
		"compare good good":                           exitInconclusive,
		"verify run.jsonl":                            exitInconclusive,
		"--simulate --dry-run":                        exitCannotStart,
		"scenarios kill":                              exitCannotStart,
		"rules":                                       exitCannotStart,
		"--help":                                      exitCannotStart,
	} {
		synctest.Test(t, func(t *testing.T) {
			var stderr strings.Builder
			code := Main(Process{Argv: strings.Fields("podchurn " + line), Stdout: fullDevice{}, Stderr: &stderr, CatchSignals: stops})
			if code != want || strings.Contains(stderr.String(), "no space left") != (want != exitPass) {
				t.Errorf("%s: exit code %d, want %d\n%s", line, code, want, stderr.String())
			}
		})
	}
}
