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
	if recording := read(t, "run.jsonl"); r.code != exitPass || strings.Contains(recording, `"s3"`) || !strings.Contains(recording, `"image":"app"`) {
		t.Errorf("%+v\n%.2000s", r, recording)
	}
	podchurn(t, exitPass, "verify run.jsonl")
}
