package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReproTakesTheStoredRunsFlags(t *testing.T) {
	sandbox(t)
	podchurn(t, 1, "--simulate-fault exit-code-9 --qps 10 --duration 30s --seed 1 --scenario kill,fail --requests cpu=7m --node sim-1 --allow raw-signal-exit=1% --out red")
	r := podchurn(t, 1, "repro red --qps 5 --forget requests --out again --json")
	if s := r.summary(t); !strings.Contains(s.Settings.Command, "--qps 5 --scenario kill --scenario fail --seed 1 --runtime-class kata-simulated --node sim-1") || strings.Contains(s.Settings.Command, "7m") {
		t.Errorf("it ran as %s", s.Settings.Command)
	}
	if issue := read(t, "again/issue.md"); !strings.Contains(r.stderr, "for at most 10m") || !strings.Contains(r.stderr, "differed from the stored run's in --qps, and") || !strings.Contains(issue, "simulation") {
		t.Errorf("%s\n%s", r.stderr, issue)
	}
	podchurn(t, 1, "report again")
	podchurn(t, 0, "repro red --simulate")

	podchurn(t, 0, "--simulate --seed 1 --duration 10s --out green")
	for line, want := range map[string]string{
		"none": "has no summary.json", "green": "no rule fired", "again": "give the folder of the run", "red --rule raw": "no rule is called",
		"red --rule false-success": "one that did: raw-signal-exit", "red --scenario fail": "which the mix does not include", "red --forget lable": `did you mean "label"`,
		"red --budget 5": "with a unit", "red --out red": "never overwritten",
	} {
		if r := podchurn(t, 2, "repro "+line); !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %s", line, r.stderr)
		}
	}
}

func TestReproOfAReleasedResult(t *testing.T) {
	stored := filepath.Join(sandbox(t), "internal/result/testdata/v1")
	if r := podchurn(t, 1, "repro --simulate-fault exit-code-9 "+stored); !strings.Contains(r.stdout, "--qps") || !strings.Contains(r.stdout, "when deleted while running") {
		t.Error(r.stdout)
	}
	podchurn(t, 0, "repro --simulate "+stored)
}

func TestReproOfACheckRunsItsOffendersAlone(t *testing.T) {
	sandbox(t)
	podchurn(t, 1, "check --simulate-fault false-success --scenario churn --count 20 --seed 1 --out red")
	if s := podchurn(t, 0, "repro red --simulate --json").summary(t); len(s.Scenarios) != 1 || s.Scenarios["fail"] == nil {
		t.Errorf("%v", s.Scenarios)
	}
}

func TestReproOfATemplateTellsNoSecret(t *testing.T) {
	sandbox(t)
	write(t, "job.yaml", "{kind: Secret, metadata: {name: keys}, stringData: {a: s3cret-one}}\n---\n"+
		"{kind: Pod, metadata: {name: web, annotations: {note: \"```\\n@someone <b>\"}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: app, image: app, args: [s3cret-one], "+
		"env: [{name: B, value: s3cret-two}], envFrom: [{secretRef: {name: keys}}]}]}}")
	podchurn(t, 1, "--simulate-fault exit-code-9 --qps 5 --seed 1 --pod-template job.yaml --out red")
	r := podchurn(t, 1, "repro red --out again")
	files, _ := filepath.Glob("again/*")
	for _, file := range files {
		if strings.Contains(read(t, file)+r.stdout, "s3cret") {
			t.Errorf("%s, or the output, has a secret", file)
		}
	}
	issue := read(t, "again/issue.md")
	if !strings.Contains(issue, "--pod-template job.yaml") || !strings.Contains(issue, "may be secret") || !strings.Contains(issue, "```yaml\napiVersion") || strings.Contains(issue, "@someone") || !strings.Contains(r.stdout, "unless you pass --versus none") {
		t.Errorf("%s\n%s", r.stdout, issue)
	}
	if err := os.Remove("job.yaml"); err != nil {
		t.Fatal(err)
	}
	if r := podchurn(t, 2, "repro red"); !strings.Contains(r.stderr, "pass --pod-template again") {
		t.Error(r.stderr)
	}
}
