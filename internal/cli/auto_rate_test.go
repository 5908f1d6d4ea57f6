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
}

func TestConfigWithAutoRateServesOtherCommands(t *testing.T) {
	sandbox(t)
	write(t, "night.yaml", "{qps: auto, seed: 1, simulate-fault: exit-code-9}")
	podchurn(t, exitFail, "--config night.yaml --out red")
	podchurn(t, exitFail, "repro red --config night.yaml")
	podchurn(t, exitFail, "check --config night.yaml --scenario kill --count 40")
	podchurn(t, exitFail, "explore --config night.yaml --count 50 --fail-fast")
}

func TestFallOfTheChosenRateIsNoPass(t *testing.T) {
	sandbox(t)
	for _, limit := range []string{"2", "5", "8"} {
		podchurn(t, exitPass, "--simulate --qps auto --seed 1 --keep 50% --duration 3m --max-in-flight "+limit+" --out "+limit)
	}
	podchurn(t, exitPass, "compare 2 8")
	for code, line := range map[int]string{exitFail: "compare 8 2", exitInconclusive: "compare 8 5"} {
		if r := podchurn(t, code, line); !strings.Contains(r.stdout, "the rate of --qps auto fell") {
			t.Error(r.stdout)
		}
	}
}

func TestAutoRateNeedsOneSteadyStream(t *testing.T) {
	sandbox(t)
	for _, flag := range []string{"--burst 5", "--ramp-to 5", "--shard 0/2 --run-id a", "--delete-after 1s..5m"} {
		r := podchurn(t, exitCannotStart, "--simulate --qps auto "+flag)
		if !strings.Contains(r.stderr, "give a number") || !strings.Contains(r.stderr, strings.Fields(flag)[0]) {
			t.Error(r.stderr)
		}
	}
}
