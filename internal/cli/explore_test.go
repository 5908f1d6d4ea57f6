package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestExploreFindsAFaultAndItsScenarioShowsIt(t *testing.T) {
	sandbox(t)
	r := podchurn(t, exitFail, "explore --simulate-fault exit-code-9 --duration 1h --seed 7 --fail-fast --out red")
	command := regexp.MustCompile(`(?m)^ +podchurn (check --scenario-file red/scenario.yaml.*)$`).FindStringSubmatch(r.stdout)
	if command == nil || !strings.Contains(r.stdout, "Minimal pod: any pod") || !regexp.MustCompile(`\d+ paths, 0 signatures`).MatchString(r.stdout) {
		t.Fatal(r.stdout)
	}
	podchurn(t, exitFail, command[1]+" --seed 1")
	podchurn(t, exitPass, "check --simulate --scenario-file red/scenario.yaml")
	if again := podchurn(t, exitFail, "report red"); !strings.Contains(again.stdout, command[0]) {
		t.Error(again.stdout)
	}

	s := podchurn(t, exitPass, "explore --simulate-fault exit-code-9 --count 50 --known red/known.yaml --json").summary(t)
	if s.Explore.Before.Pods == 0 || s.Pods.Created != 50 || len(s.Signatures) == 0 {
		t.Errorf("%+v, with %v", s.Explore, s.Signatures)
	}
	if _, err := os.Stat("results/explore-history/simulated.kata-simulated.json"); err != nil {
		t.Error(err)
	}
}

func TestChosenPodsEnterNoRate(t *testing.T) {
	sandbox(t)
	podchurn(t, exitPass, "explore --simulate --count 40 --out results/explored --record loads.jsonl")
	podchurn(t, exitPass, "--simulate --out results/churned")
	for line, want := range map[string]string{
		"compare results/churned results/explored": "no rate or latency to compare",
		"repro results/explored":                   "podchurn check --scenario-file",
	} {
		if r := podchurn(t, exitCannotStart, line); !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %s", line, r.stderr)
		}
	}
	if r := execute(t, "", "podchurn", "trend", "results"); !strings.Contains(r.stdout, "it is the result of podchurn explore") {
		t.Error(r.stdout, r.stderr)
	}
	if s := podchurn(t, exitPass, "verify loads-01.jsonl --json").summary(t); len(s.RuledOut)+len(s.Latency) > 0 || s.Pods.Created != 32 {
		t.Errorf("%d pods, %v, %v", s.Pods.Created, s.RuledOut, s.Latency)
	}
}

func TestExploreWithAnUnusableHistorySendsNothing(t *testing.T) {
	sandbox(t)
	write(t, "file", "")
	r := podchurn(t, exitCannotStart, "explore --simulate --history file/history --out red")
	if _, err := os.Stat("red"); err == nil || !strings.Contains(r.stderr, "pass another --history") {
		t.Error(r.stderr)
	}
}

const timedScenario = "{version: 3, name: timed, pod: {containers: [{name: main, command: [sleep, '999999']}]}, " +
	"expect: {containers: {main: {exit: never}}}, "

func TestCheckSendsAScenariosTriesAtItsMoment(t *testing.T) {
	sandbox(t)
	write(t, "timed.yaml", timedScenario+"tries: 6, delete: {at: {after: binding, delay: 200ms}}}")
	s := podchurn(t, exitPass, "check --simulate --scenario-file timed.yaml --count 2 --json").summary(t)
	if s.DeletedAt["creating"] != 12 || s.DeletedAt["running"] != 2 {
		t.Errorf("check: %v", s.DeletedAt)
	}
	s = podchurn(t, exitPass, "--simulate --scenario-file timed.yaml --count 20 --json").summary(t)
	if s.DeletedAt["creating"] != 20 {
		t.Errorf("churn: %v", s.DeletedAt)
	}
}

func TestBadTimingsOfAScenarioAreNamed(t *testing.T) {
	sandbox(t)
	for keys, want := range map[string]string{
		"tries: -1":                                 "tries: give a number of pods",
		"delete: {at: {after: boot}}":               "after must be one of [create binding",
		"delete: {at: {delay: 1s}}":                 "after must be one of",
		"delete: {at: {after: run, delay: 1h}}":     "give at most 10m",
		"delete: {after: 1s, at: {after: run}}":     "it times every pod's delete",
		"chaos: {fault: kill-node, while: running}": "fault must be one of",
		"chaos: {fault: kill-vm}":                   "while must be one of",
		"chaos: {fault: kill-vm, while: running}":   "add --node-agent",
	} {
		write(t, "timed.yaml", timedScenario+keys+"}")
		if r := podchurn(t, exitCannotStart, "check --simulate --scenario-file timed.yaml"); !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %s", keys, r.stderr)
		}
	}
}
