package run

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/verify"
	"podchurn/internal/watch"
)

var (
	failsWith1 = map[string]model.Exit{"fail": {1}}
	neverExits = map[string]model.Exit{"main": {}}
)

// traces has the right result of each recording: the pods that trip each rule.
var traces = []struct {
	file, kubelet string
	pods          int
	exits         map[string]model.Exit
	verdict       result.Verdict
	anomalies     map[string]int
}{
	{file: "healthy-false.jsonl.gz", pods: 200, exits: failsWith1, verdict: result.Pass},
	{file: "healthy-overloaded.jsonl.gz", pods: 420, exits: failsWith1, verdict: result.Pass},
	{file: "healthy-init.jsonl.gz", pods: 80, exits: failsWith1, verdict: result.Pass},
	{file: "healthy-true.jsonl.gz", pods: 80, exits: map[string]model.Exit{"main": {0}}, verdict: result.Pass},
	{file: "healthy-sleep.jsonl.gz", pods: 80, exits: neverExits, verdict: result.Pass},
	{file: "healthy-liveness.jsonl.gz", pods: 20, exits: neverExits, verdict: result.Pass, anomalies: map[string]int{"crash-loop": 12}},
	{file: "healthy-kubelet-restart.jsonl.gz", pods: 80, exits: neverExits, verdict: result.Pass, anomalies: map[string]int{"start-interrupted": 1}},
	{file: "healthy-trap.jsonl.gz", pods: 80, exits: map[string]model.Exit{"main": {42}}, verdict: result.Pass},
	{file: "healthy-sidecar.jsonl.gz", pods: 50, exits: map[string]model.Exit{"main": {42}, "side": {43}, "init": {0}}, verdict: result.Pass},
	{file: "fault-raw-signal.jsonl.gz", pods: 20, exits: neverExits, verdict: result.Fail, anomalies: map[string]int{"raw-signal-exit": 19}},
	// A third false success came after its pod's delete, when 0 may be the program's answer to SIGTERM.
	{file: "fault-false-success.jsonl.gz", pods: 40, exits: failsWith1, verdict: result.Fail, anomalies: map[string]int{"false-success": 2}},
	{file: "kubelet-1.25-false.jsonl.gz", pods: 60, exits: failsWith1, verdict: result.Fail, anomalies: map[string]int{"removed-before-terminal": 8}},
	{file: "kubelet-1.25-false.jsonl.gz", kubelet: "1.25", pods: 60, exits: failsWith1, verdict: result.Pass, anomalies: map[string]int{"removed-before-terminal": 8}},
	{file: "edited-failed-turns-succeeded.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"terminal-phase-changed": 1, "exit-code-changed": 1, "success-without-run": 1}},
	{file: "edited-ready-while-failed.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"ready-while-terminal": 1}},
	{file: "edited-restart-count-falls.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"restart-count-decreased": 1, "crash-loop": 1}},
	{file: "edited-started-in-1754.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"implausible-time": 1}},
	{file: "edited-out-of-cpu.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"rejected-by-kubelet": 1}},
	{file: "edited-init-runs-again.jsonl", pods: 1, verdict: result.Fail, anomalies: map[string]int{"init-order": 1, "container-revived": 1, "phase-regressed": 1}},
}

func readTrace(file string) *bytes.Reader {
	return bytes.NewReader(must(os.ReadFile(filepath.Join("testdata/traces", file))))
}

func TestTraces(t *testing.T) {
	for _, trace := range traces {
		t.Run(trace.file+trace.kubelet, func(t *testing.T) {
			r := must(Verify(readTrace(trace.file), &Replay{Exits: ownExits(trace.exits), KubeletVersion: trace.kubelet}))
			var anomalies map[string]int
			for rule, anomaly := range r.Summary.Anomalies {
				anomalies = maps.Collect(maps.All(anomalies))
				anomalies[rule] = anomaly.Pods
			}
			if diff := cmp.Diff(trace.anomalies, anomalies); diff != "" || r.Summary.Verdict != trace.verdict || r.Summary.Pods.Created != trace.pods {
				t.Errorf("%s of %d pods (-want +got):\n%s", r.Summary.Verdict, r.Summary.Pods.Created, diff)
			}
			if anomalies["start-interrupted"] > 0 && r.Findings[0].Pod != "kb-28" {
				t.Errorf("the start of %s was interrupted", r.Findings[0].Pod)
			}
			if r.Summary.NotChecked["stuck-starting"] == "" || (r.Summary.NotChecked["unexpected-exit"] == "") != (trace.exits != nil) {
				t.Errorf("not checked: %v", r.Summary.NotChecked)
			}
		})
	}
}

func TestVersion1RecordingStillOpens(t *testing.T) {
	r := must(Verify(bytes.NewReader(must(os.ReadFile("testdata/recording-v1.jsonl.gz"))), &Replay{}))
	if s := r.Summary; !s.Fails("raw-signal-exit") || len(s.Anomalies) != 1 || s.Latency[model.StartLatency].Count == 0 || s.RuledOut["stuck-terminating"].Of == 0 {
		t.Errorf("%s, since %v", s.Verdict, s.Reasons)
	}
}

// legalHistory is one pod of a healthy recording.
type legalHistory struct {
	exits  map[string]model.Exit
	events []model.Observation
}

func legalHistories() []legalHistory {
	var histories []legalHistory
	for _, trace := range traces {
		if !strings.HasPrefix(trace.file, "healthy") {
			continue
		}
		byUID := map[types.UID][]model.Observation{}
		must(watch.Read(readTrace(trace.file), func(o model.Observation) { byUID[o.Pod.UID] = append(byUID[o.Pod.UID], o) }))
		for _, uid := range slices.Sorted(maps.Keys(byUID)) {
			histories = append(histories, legalHistory{trace.exits, byUID[uid]})
		}
	}
	return histories
}

func TestDroppedEventsRaiseNoViolation(t *testing.T) {
	histories := legalHistories()
	property := rapid.Custom(func(t *rapid.T) []model.Finding {
		history := rapid.SampledFrom(histories).Draw(t, "history")
		config := &Replay{Exits: ownExits(history.exits)}
		return must(engine.Replay(config.applyFlags(model.Observation{Config: &model.JudgeConfig{}}), func(observe func(model.Observation)) error {
			dropped := false
			for _, o := range history.events {
				if rapid.Bool().Draw(t, "drop") {
					dropped = true
					continue
				}
				if dropped {
					observe(model.Observation{Kind: model.Gap})
				}
				observe(o)
				dropped = false
			}
			observe(model.Observation{Kind: model.Tick})
			return nil
		})).Findings
	})
	for seed := range 3000 {
		for _, finding := range property.Example(seed) {
			if finding.Severity == model.Violation {
				t.Fatalf("seed %d: %s: %s\n%+v", seed, finding.Rule, finding.Detail, finding.Timeline)
			}
		}
	}
}

func TestUnknownContainerInExpectExit(t *testing.T) {
	_, err := Verify(readTrace("fault-raw-signal.jsonl.gz"), &Replay{Name: "pods.json", Exits: ownExits(map[string]model.Exit{"mian": {}})})
	if err == nil || !strings.Contains(err.Error(), "container named mian") {
		t.Errorf("a typo would leave the exit rules unchecked: %v", err)
	}
}

// FuzzVerify feeds the stream reader, the judge and the report behind it.
func FuzzVerify(f *testing.F) {
	const object = `{"kind":"Pod","metadata":{"name":"a","uid":"1"},"spec":{"nodeName":"n","containers":[{"name":"main"}]},"status":{"phase":"Failed","containerStatuses":[{"name":"main","state":{"terminated":{"exitCode":9}}}]}}`
	const at = `"at":"2026-01-01T00:00:00Z"`
	f.Add([]byte(object + "\n" + object[:40]))
	f.Add([]byte(`{"items":[` + object + `]}`))
	f.Add([]byte("---\ntype: DELETED\nobject: " + object + "\n"))
	f.Add([]byte(`{"type":"RUN","terms":{"scenarios":{"":{"containers":{"main":{"exit":"never","ready":{"dropsOnShutdown":true}}}}}}}` +
		`{"type":"CREATE_SENT",` + at + `,"request":{"name":"a"}}{"type":"ADDED","object":` + object + `}{"type":"DELETE_SENT","request":{"name":"a"}}` +
		`{"type":"GAP"}{"type":"NODE","node":{"name":"n"}}{"type":"EVENT","event":{"pod":"1"}}{"type":"WATCH_ALIVE",` + at + `}{"type":"TICK"}{"type":"RELISTED"}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r, err := Verify(bytes.NewReader(stream), &Replay{})
		if err != nil {
			return
		}
		// The verdict, the counts and the evidence must tell one story, and the same one every time.
		s, documented := &r.Summary, map[string]int{}
		for _, finding := range r.Findings {
			if documented[finding.Rule]++; finding.Pod != "" && !slices.ContainsFunc(finding.Timeline, func(step model.Step) bool { return step.Offending }) {
				t.Errorf("%s marks no step", finding.Rule)
			}
		}
		for rule, anomaly := range s.Anomalies {
			least := min(anomaly.Pods, verify.EvidencePerRule)
			most := least + verify.EvidencePerSignature*(len(s.SignaturesOf(rule))-1)
			if documented[rule] < least || documented[rule] > most || s.Fails(rule) && s.Verdict != result.Fail {
				t.Errorf("%s, with %d cases of %s and %d findings", s.Verdict, anomaly.Pods, rule, documented[rule])
			}
		}
		if diff := cmp.Diff(r.Findings, must(Verify(bytes.NewReader(stream), &Replay{})).Findings); diff != "" {
			t.Errorf("a second replay differs:\n%s", diff)
		}
		must(report.JUnit(report.OfRun(r)))
	})
}
