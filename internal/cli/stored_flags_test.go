package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/result"
)

// failedRun stores a failed run in the folder red, as if this command had made it.
func failedRun(t *testing.T, command string) {
	t.Helper()
	summary := podchurn(t, 1, "--simulate-fault exit-code-9 --qps 10 --duration 10s --seed 1 --out red --json").summary(t)
	summary.Settings.Command = command
	file, err := os.Create("red/" + result.SummaryFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := result.Encode(file, summary); err != nil {
		t.Fatal(err)
	}
}

func TestEachStoredFlagIsHarmlessOrHasItsRisk(t *testing.T) {
	for _, flag := range storedFlags() {
		if slices.Contains(harmlessFlags, flag) == (flagRisks[flag] != "") {
			t.Errorf("--%s must be in one of harmlessFlags and flagRisks", nameOf(flag))
		}
	}
}

func TestReproRefusesRiskyFlagsOfAResult(t *testing.T) {
	for _, flag := range []string{
		"--node-agent", "--chaos kill-vm=50%", "--image example.com/theirs", "--grpc-image example.com/theirs", "--context production",
		"--namespace kube-system", "--service-account admin", "--image-pull-secret registry", "--label app=shop", "--toleration control-plane",
		"--create-claims", "--ignore-pressure", "--pod-template theirs.yaml", "--scenario-file theirs.yaml",
	} {
		t.Run(flag, func(t *testing.T) {
			sandbox(t)
			failedRun(t, "podchurn --qps 10 "+flag)
			name := strings.Fields(flag)[0][2:]

			stderr := podchurn(t, 2, "repro red").stderr
			if !strings.Contains(stderr, "  "+flag+" (it ") || !strings.Contains(stderr, "--forget "+name) {
				t.Errorf("the error does not name the flag and the way out:\n%s", stderr)
			}
			// The next obstacle is that this test has no cluster.
			stderr = podchurn(t, 2, "repro red --forget "+name).stderr
			if !strings.Contains(stderr, "kubeconfig") {
				t.Errorf("with --forget:\n%s", stderr)
			}
		})
	}
}

func TestTheAgentNeverRunsAResultsImage(t *testing.T) {
	sandbox(t)
	failedRun(t, "podchurn --qps 10 --node-agent --image example.com/theirs")

	stderr := podchurn(t, 2, "repro red --node-agent").stderr
	if !strings.Contains(stderr, "--image example.com/theirs") || strings.Contains(stderr, "--node-agent") {
		t.Errorf("with the agent alone:\n%s", stderr)
	}
	write(t, "config.yaml", "image: example.com/mine\nnode-agent: true")
	stderr = podchurn(t, 2, "repro red --config config.yaml").stderr
	if !strings.Contains(stderr, "kubeconfig") {
		t.Errorf("with both in the user's config:\n%s", stderr)
	}
}

func TestAResultDoesNotMoveOwnPodsOutOfTheVM(t *testing.T) {
	sandbox(t)
	failedRun(t, "podchurn --qps 10 --versus none")
	write(t, "pod.yaml", "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: app}]}}")

	stderr := podchurn(t, 2, "repro red --pod-template pod.yaml").stderr
	if !strings.Contains(stderr, "--versus none (it can run your own pods outside a VM)") {
		t.Error(stderr)
	}
}

func TestASimulatedReproGoesOnWithoutRiskyFlags(t *testing.T) {
	sandbox(t)
	failedRun(t, "podchurn --simulate-fault exit-code-9 --qps 10 --node-agent --chaos kill-vm=2% --image example.com/theirs --context production")

	r := podchurn(t, 1, "repro red --out again --json")
	if !strings.Contains(r.stderr, "--chaos kill-vm=2% --image example.com/theirs --context production --node-agent") {
		t.Errorf("no note names them:\n%s", r.stderr)
	}
	if used := r.summary(t).Settings.Command + read(t, "again/pod.yaml") + read(t, "again/repro.sh"); strings.Contains(used, "theirs") || strings.Contains(used, "production") {
		t.Error(used)
	}
}
