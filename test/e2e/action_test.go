package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"podchurn/internal/result"
)

// action is the part of action.yml that can run without GitHub.
type action struct {
	Runs struct {
		Steps []actionStep `json:"steps"`
	} `json:"runs"`
}

type actionStep struct {
	If  string            `json:"if"`
	Run string            `json:"run"`
	Env map[string]string `json:"env"`
}

var expression = regexp.MustCompile(`\$\{\{ *(.*?) *\}\}`)

// runAction runs the shell steps as a runner would, with the binary under test in place of their build.
// It adds the outputs to values, which has the value of each expression, and returns the first step's error.
func runAction(t *testing.T, temp string, values map[string]string) (output string, failure error) {
	t.Helper()
	var a action
	text, err := os.ReadFile(repoPath("action.yml"))
	if err := errors.Join(err, yaml.Unmarshal(text, &a)); err != nil {
		t.Fatal(err)
	}
	outputs := filepath.Join(t.TempDir(), "outputs")
	hasRun := false
	for _, step := range a.Runs.Steps {
		if expression.MatchString(step.Run) {
			t.Errorf("an input could become code in: %s", step.Run)
		}
		isSkipped := failure != nil && (!hasRun || !strings.HasPrefix(step.If, "always()"))
		if step.Run == "" || isSkipped {
			continue
		}
		cmd := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", step.Run)
		if strings.HasSuffix(step.Run, " build") {
			binary := filepath.Join(os.Getenv(binVariable), "podchurn")
			cmd = exec.CommandContext(t.Context(), "ln", "-sf", binary, values["steps.prepare.outputs.work"])
		}
		cmd.Dir = temp
		cmd.Env = append(os.Environ(), "GITHUB_STEP_SUMMARY=", "GITHUB_ACTION_PATH="+repoPath("."), "GITHUB_OUTPUT="+outputs,
			"GITHUB_RUN_ID=7", "GITHUB_RUN_ATTEMPT=1", "RUNNER_TEMP="+temp)
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+values[expression.ReplaceAllString(value, "$1")])
		}
		printed, err := cmd.CombinedOutput()
		output += string(printed)
		failure = errors.Join(failure, err)
		hasRun = hasRun || strings.HasSuffix(step.Run, " run")
		written, _ := os.ReadFile(outputs)
		for line := range strings.Lines(string(written)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			values["steps.prepare.outputs."+name] = value
		}
	}
	return output, failure
}

func actionInputs(name, config string) map[string]string {
	return map[string]string{"inputs.command": "churn", "inputs.history": "true", "inputs.name": name, "inputs.config": config}
}

func TestActionCarriesItsHistoryToTheNextRun(t *testing.T) {
	needLocalCluster(t)
	t.Parallel()
	temp := t.TempDir()
	config := fmt.Sprintf("{qps: 1, duration: 12s, seed: 1, allow-host-kernel: true, image: %q, annotation: {a/b: $(touch ran)}}",
		os.Getenv("E2E_IMAGE"))
	for night := 1; night <= 2; night++ {
		values := actionInputs("night", config)
		output, err := runAction(t, temp, values)
		if err != nil || !strings.Contains(output, fmt.Sprintf("the load of the latest: %d of", night)) {
			t.Fatalf("%v\n%s", err, output)
		}
		wantNoLeftovers(t, values["steps.prepare.outputs.id"])
		for _, file := range []string{result.HTMLFile, "trend/" + result.HTMLFile} {
			if _, err := os.Stat(filepath.Join(values["steps.prepare.outputs.results"], file)); err != nil {
				t.Error(err)
			}
		}
		if kept, _ := filepath.Glob(values["steps.prepare.outputs.history"] + "/*/*"); len(kept) != night {
			t.Errorf("the history has %q", kept)
		}
	}
	if _, err := os.Stat(filepath.Join(temp, "ran")); err == nil {
		t.Error("the config was run")
	}
}

func TestActionRefusesANameThatIsAPath(t *testing.T) {
	needCluster(t)
	t.Parallel()
	if output, err := runAction(t, t.TempDir(), actionInputs("../up", "")); err == nil || !strings.Contains(output, "the input name may have only") {
		t.Errorf("%v\n%s", err, output)
	}
}
