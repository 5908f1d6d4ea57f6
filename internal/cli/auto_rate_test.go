package cli

import (
	"fmt"
	"strings"
	"testing"

	"podchurn/internal/result"
)

func TestNightsOfAutoRateAreOneLoad(t *testing.T) {
	sandbox(t)
	const line = "--simulate --qps auto --seed 1 --duration 5m --background 2 --arrivals poisson --json "
	fast := podchurn(t, exitPass, line+"--max-in-flight 16 --out fast --record fast/run.jsonl")
	slow := podchurn(t, exitPass, line+"--max-in-flight 8 --out slow").summary(t)
	if !strings.Contains(fast.stderr, "--qps auto chose "+result.Number(fast.summary(t).Rate.Requested)+" pods/s") {
		t.Error(fast.stderr)
	}
	if replayed := podchurn(t, exitPass, "verify fast/run.jsonl --json").summary(t); replayed.Pods != fast.summary(t).Pods {
		t.Errorf("the recording has %+v", replayed.Pods)
	}
	compared := execute(t, "", "podchurn", "compare", "fast", "slow").stdout
	if !strings.Contains(compared, "chosen rate") || strings.Contains(compared, "not comparable") {
		t.Error(compared)
	}

	for night := range 12 {
		storeNight(t, map[bool]string{false: "fast", true: "slow"}[night >= 9], fmt.Sprint("nights/", night), 20-night)
	}
	r := podchurn(t, exitFail, "trend nights")
	if !strings.Contains(r.stdout, "12 runs") || !strings.Contains(r.stdout, "auto.interval stepped") {
		t.Errorf("at %g pods/s:\n%s", slow.Rate.Requested, r.stdout)
	}
}

func TestReproOfAnAutoRateHasAFixedRate(t *testing.T) {
	sandbox(t)
	r := podchurn(t, exitFail, "--simulate-fault exit-code-9 --qps auto --seed 1 --out red")
	if !strings.Contains(r.stdout, "in the search for a rate") {
		t.Error(r.stdout)
	}
	if r := podchurn(t, exitFail, "repro red"); strings.Contains(r.stdout, "--qps auto") {
		t.Error(r.stdout)
	}
	if r := podchurn(t, exitCannotStart, "repro red --qps auto"); !strings.Contains(r.stderr, "needs a fixed rate") {
		t.Error(r.stderr)
	}
}

func TestAutoRateNeedsOneSteadyStream(t *testing.T) {
	sandbox(t)
	for _, flag := range []string{"--burst 5", "--ramp-to 5", "--shard 0/2 --run-id a"} {
		if r := podchurn(t, exitCannotStart, "--simulate --qps auto "+flag); !strings.Contains(r.stderr, "cannot go with "+strings.Fields(flag)[0]) {
			t.Error(r.stderr)
		}
	}
}
