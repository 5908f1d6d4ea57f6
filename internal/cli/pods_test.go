package cli

import (
	"strings"
	"testing"
)

const pipedJob = `{kind: ServiceAccount, metadata: {name: robot}}
---
{kind: Secret, metadata: {name: keys}, stringData: {password: s3cret-one}}
---
{kind: Job, metadata: {name: job}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app, env: [{name: KEY, value: s3}]}]}}}}
`

func TestPipedManifestsReachNoOutput(t *testing.T) {
	sandbox(t)
	const line = "podchurn --simulate --pod-template - --service-account robot --expect-exit main=0 "
	dry := execute(t, pipedJob, strings.Fields(line+"--dry-run")...)
	if text := dry.stdout + dry.stderr; dry.code != exitPass || strings.Contains(text, "s3\n") || strings.Contains(text, "s3cret") || strings.Count(text, "[redacted]") != 2 {
		t.Errorf("%+v", dry)
	}
	r := execute(t, pipedJob, strings.Fields(line+"--count 20 --record run.jsonl")...)
	if recording := read(t, "run.jsonl"); r.code != exitPass || strings.Contains(recording, `"s3"`) || !strings.Contains(recording, `{"name":"KEY","value":"[redacted]"}`) {
		t.Errorf("%+v\n%.2000s", r, recording)
	}
	podchurn(t, exitPass, "verify run.jsonl")
}

func TestScenariosEnvironmentIsNotRecorded(t *testing.T) {
	sandbox(t)
	write(t, "mine.yaml", "{name: mine, pod: {containers: [{name: main, env: [{name: KEY, value: s3cret}]}]}, expect: {containers: {main: {exit: 0}}}}")
	podchurn(t, exitPass, "check --simulate --scenario-file mine.yaml --record run.jsonl")
	if recording := read(t, "run.jsonl"); strings.Contains(recording, "s3cret") || !strings.Contains(recording, `"KEY"`) {
		t.Errorf("%.2000s", recording)
	}
}
