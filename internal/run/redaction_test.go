package run

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/result"
	"podchurn/internal/watch"
)

// judgement is all that a verdict rests on, without the texts.
type judgement struct {
	Verdict                      result.Verdict
	Tripped, Exposed, Excused    map[string]int
	Problems                     map[model.Problem]int
	Decided                      map[string]int
	StagesTimed, ViolationsInSum int
}

func judgeWith(t *testing.T, path string, change func(*model.Observation)) judgement {
	t.Helper()
	config := &Replay{}
	r, err := engine.Replay(config.applyFlags(model.Observation{Config: &model.JudgeConfig{}}), func(observe func(model.Observation)) error {
		_, err := watch.Read(bytes.NewReader(must(os.ReadFile(path))), func(o model.Observation) {
			if o.Kind == model.Began {
				o = config.applyFlags(o)
			}
			change(&o)
			observe(o)
		})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	s := &r.Summary
	j := judgement{
		Verdict: s.Verdict, StagesTimed: s.Stages.Timed, Problems: map[model.Problem]int{},
		Tripped: map[string]int{}, Exposed: map[string]int{}, Excused: map[string]int{}, Decided: map[string]int{},
	}
	for rule, anomaly := range s.Anomalies {
		j.Tripped[rule] = anomaly.Pods
		j.ViolationsInSum += anomaly.Violations
	}
	for rule, rate := range s.RuledOut {
		j.Exposed[rule] = rate.Of
	}
	for name, excuses := range s.Excuses {
		j.Excused[name] = excuses.Pods
	}
	for kind, problem := range s.Problems {
		j.Problems[kind] = problem.Pods
	}
	for name, scenario := range s.Scenarios {
		j.Decided[name] = scenario.Decided
	}
	return j
}

// Every stored history is judged as it is, and again as if each pod were a user's and had been recorded.
func TestRedactionChangesNoVerdict(t *testing.T) {
	paths := must(filepath.Glob("testdata/*/*.json*"))
	if len(paths) < len(cases) {
		t.Fatalf("only %d files", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			redactor := redact.ForStream()
			plain := judgeWith(t, path, func(*model.Observation) {})
			redacted := judgeWith(t, path, func(o *model.Observation) {
				redactor.Observation(o)
				o.Pod = redact.Recorded(o.Pod)
			})
			if diff := cmp.Diff(plain, redacted); diff != "" {
				t.Errorf("(-plain +redacted):\n%s", diff)
			}
		})
	}
}
