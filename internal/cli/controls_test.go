package cli

import (
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

const serverPod = "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web}]}}"

func TestControlPodsAreJudgedAndNotCounted(t *testing.T) {
	sandbox(t)
	write(t, "web.yaml", serverPod)
	const line = "--simulate --seed 1 --pod-template web.yaml --qps 5 --count 40 --keep 100% --json "
	s := podchurn(t, exitPass, line+"--out with --record run.jsonl").summary(t)
	control := s.Scenarios[model.ControlScenario]
	if s.Pods.Controls != 2*len(s.Nodes) || control.Decided != s.Pods.Controls || control.Verdict != result.Pass {
		t.Errorf("%d control pods on %d nodes: %+v", s.Pods.Controls, len(s.Nodes), control)
	}
	for name, count := range map[string]int{
		"slots": s.Pods.Slots, "created": s.Pods.Created, "removed": s.Pods.Removed, "ran": s.Pods.Ran,
		"rows":   strings.Count(readUnzipped(t, "with/"+result.PodsFile), "\n") - 1,
		"start":  int(s.Latency[model.StartLatency].Count),
		"create": int(s.Latency[model.CreateLatency].Count),
		"delete": int(s.Latency[model.DeleteLatency].Count),
	} {
		if count != 40 {
			t.Errorf("%s counts %d pods of 40", name, count)
		}
	}
	if replayed := podchurn(t, exitPass, "verify run.jsonl --json").summary(t); replayed.Pods != s.Pods {
		t.Errorf("the replay counts %+v, and the run %+v", replayed.Pods, s.Pods)
	}

	s = podchurn(t, exitPass, line+"--expect-exit-on-term main=0").summary(t)
	if s.Pods.Controls > 0 || s.Scenarios[model.ControlScenario] != nil {
		t.Errorf("a template whose answer is known had %d control pods", s.Pods.Controls)
	}
}

func TestControlPodsKeepToTheCap(t *testing.T) {
	sandbox(t)
	write(t, "web.yaml", serverPod)
	s := podchurn(t, exitPass, "--simulate --seed 1 --pod-template web.yaml --qps 0.1 --count 6 --keep 100% --max-in-flight 1 --json --record run.jsonl").summary(t)
	inFlight := 0
	for line := range strings.Lines(read(t, "run.jsonl")) {
		if strings.HasPrefix(line, `{"type":"DELETED"`) {
			inFlight--
		}
		if strings.HasPrefix(line, `{"type":"CREATE_SENT"`) {
			inFlight++
		}
		if inFlight > 1 {
			t.Fatalf("a second pod was sent: %s", line)
		}
	}
	if s.Pods.Controls == 0 || inFlight != 0 {
		t.Errorf("%d control pods, and %d pods left", s.Pods.Controls, inFlight)
	}
}

func TestFaultOfControlPodsCanBeRepeated(t *testing.T) {
	sandbox(t)
	// The job ends by itself, so only the control pods are killed.
	write(t, "job.yaml", "{kind: Pod, metadata: {name: job}, spec: {restartPolicy: Never, containers: [{name: main, image: job}]}}")
	const line = "--simulate --simulate-fault exit-code-9 --seed 1 --pod-template job.yaml --expect-exit main=0 --keep 100% --qps 50 --count 2000 --json --out stored"
	s := podchurn(t, exitFail, line).summary(t)
	if s.Scenarios["job"].Verdict != result.Pass || s.Scenarios[model.ControlScenario].Verdict != result.Fail {
		t.Fatalf("job: %+v; control: %+v", s.Scenarios["job"], s.Scenarios[model.ControlScenario])
	}
	if again := podchurn(t, exitFail, "repro stored --pod-template job.yaml --json").summary(t); !again.Repro.Reproduced {
		t.Errorf("%+v", again.Repro)
	}
}
