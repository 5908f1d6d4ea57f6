package repro

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

func TestCasesThatChanceWouldScatterConfineNothing(t *testing.T) {
	onNodes := func(findings ...int) (counts []result.Count) {
		for i := range 200 {
			if counts = append(counts, result.Count{Name: fmt.Sprint(i), Of: 100}); i < len(findings) {
				counts[i].Pods = findings[i]
			}
		}
		return counts
	}
	for want, counts := range map[result.Answer][]result.Count{result.Unknown: onNodes(1), result.Spread: onNodes(1, 1, 1), result.Confined: onNodes(3)} {
		if q := WeighFactor(result.NodeFactor, counts); q.Answer != want {
			t.Errorf("%v is %s, want %s", q.Counts[:3], q.Answer, want)
		}
	}
}

func TestFormat1GivesItsPlansByTheirTimelines(t *testing.T) {
	stored, err := result.Load("../result/testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	anomaly, err := Choose(stored, "")
	if err != nil {
		t.Fatal(err)
	}
	want := model.Plan{Scenario: "kill", Delete: model.DeletePlan{After: model.AfterCreate, Delay: model.Duration(671 * time.Millisecond)}}
	if got := planOf(&anomaly.Findings[0]); got != want || anomaly.Rule.Name != "raw-signal-exit" {
		t.Errorf("%s: %+v", anomaly.Rule.Name, got)
	}
}

// kubectl stands in for the real one: it logs its calls, keeps what is created, and plays the lines of a watch.
const kubectl = `#!/bin/sh
echo "$*" >>"$SCRATCH/calls"
case "$*" in
*current-context*) echo 'my $(touch pwned) context' ;;
*jsonpath*) cat >"$SCRATCH/created"; printf pod-1 ;;
*--watch*) cat "$SCRATCH/watch"; exec sleep 600 ;;
esac
`

func TestScript(t *testing.T) {
	const (
		hostile = "a: '$(touch pwned)' `touch pwned` \"\nEOF\n# SETTINGS\n"
		running = "ADDED node=a phase=Running ready=True main:running\n"
	)
	exit9 := script{symptom: "[ :]main:exit=9[(]", farEnough: "[ :]main:exit", deleteWhen: isStarted, startTimeout: time.Minute, deleteTimeout: time.Minute}
	hangs := exit9
	hangs.hangsAt, hangs.deleteTimeout = "delete", time.Second
	for name, test := range map[string]struct {
		script
		watch string
		code  int
	}{
		"the symptom":                {exit9, running + "MODIFIED node=a phase=Failed main:exit=9(Error)\n", 1},
		"a code that begins alike":   {exit9, running + "DELETED node=a phase=Failed main:exit=99(Error)\n", 0},
		"another container":          {exit9, running + "DELETED node=a phase=Failed domain:exit=9(Error) main:exit=137(Error)\n", 0},
		"a pod that shows no end":    {exit9, running + "DELETED node=a phase=Running main:running\n", 2},
		"a pod stuck in Terminating": {hangs, running, 1},
	} {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			test.pod, test.finding, test.tries = hostile, hostile, 2
			for file, text := range map[string]string{"kubectl": kubectl, "watch": test.watch, "repro.sh": test.text()} {
				if err := os.WriteFile(filepath.Join(scratch, file), []byte(text), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.Command("bash", "repro.sh")
			cmd.Dir, cmd.Env = scratch, []string{"SCRATCH=" + scratch, "PATH=" + scratch + ":" + os.Getenv("PATH")}
			output, _ := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != test.code || !strings.HasPrefix(string(output), "context: my $(touch pwned) context\n") {
				t.Errorf("exit code %d, want %d:\n%s", cmd.ProcessState.ExitCode(), test.code, output)
			}
			created, _ := os.ReadFile(filepath.Join(scratch, "created"))
			calls, _ := os.ReadFile(filepath.Join(scratch, "calls"))
			if _, err := os.Stat(filepath.Join(scratch, "pwned")); err == nil || string(created) != hostile+"\n" || !strings.Contains(string(calls), "delete namespace podchurn-repro-") {
				t.Errorf("it created %q, with the calls:\n%s", created, calls)
			}
		})
	}
}

func TestScriptWatchesForTheRulesSignal(t *testing.T) {
	exited := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error"}}
	}
	status := &corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: exited(137), LastTerminationState: exited(9)}}}
	expect := &model.Expect{Containers: map[string]model.ContainerExpect{"main": {ExitOnFailedCheck: new(int32(9))}}}
	for rule, want := range map[string]string{
		"false-success":          "[ :]main:exit=9[(]",
		"raw-signal-exit":        "[ :]main:exit=9[(]",
		"unexpected-exit":        "[ :]main:exit=9[(]",
		"check-failed":           "[ :]main:exit=9[(]",
		"grace-ignored":          "[ :]main:exit=137[(]",
		"stuck-starting":         "start",
		"stuck-terminating":      "delete",
		"ready-while-terminal":   hasEnded + " ready=True",
		"running-while-terminal": hasEnded + " .*:running",
		"ambiguous-exit":         "",
	} {
		// The detail names another exit, since no message may steer the script.
		finding := &model.Finding{Rule: rule, Detail: "exit code 137", Container: "main", ExitCode: new(int32(9)), Status: status}
		var s script
		ok := s.watchFor(&Pod{Finding: finding, BeforeDelete: true}, expect)
		if got := s.symptom + s.hangsAt; got != want || ok != (want != "") {
			t.Errorf("%s: got %q and %v, want %q", rule, got, ok, want)
		}
	}
}
