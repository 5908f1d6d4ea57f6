package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/explore"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

const simulatedHistory = "simulated.kata-simulated"

// storeFinding begins the history with a finding that has been shrunk, for each of the pods.
func (e *exploration) storeFinding(rule string, pods ...string) {
	var findings []string
	for _, pod := range pods {
		const format = `{"signature": {"rule": %q}, "case": %s, "shrunk": true, "again": {"shown": 1, "of": 9}}`
		findings = append(findings, fmt.Sprintf(format, rule, pod))
	}
	text := fmt.Appendf(nil, `{"version": 1, "findings": [%s]}`, strings.Join(findings, ", "))
	if err := os.WriteFile(filepath.Join(e.options.HistoryDir, simulatedHistory+".json"), text, 0o644); err != nil {
		e.t.Fatal(err)
	}
}

func (e *exploration) storedFindings() []explore.StoredFinding {
	store, history, err := explore.Open(e.options.HistoryDir, simulatedHistory)
	if err != nil {
		e.t.Fatal(err)
	}
	defer store.Close()
	return history.Findings
}

func TestStoredFindingIsGoneOnlyIfItCouldHaveShown(t *testing.T) {
	for _, test := range []struct{ rule, pod, want string }{
		{rule: "node-leak", pod: `{}`, want: "it needs --node-agent"},
		{rule: "unexpected-exit", pod: `{"chaos": {"fault": "kill-vm", "while": "running"}}`, want: "it needs --chaos kill-vm"},
		{rule: "grace-ignored", pod: `{}`, want: "too few of its pods were checked"},
		{rule: "unexpected-exit", pod: `{}`},
	} {
		inVirtualTime(t, test.want, func(t *testing.T) {
			e := newExploration(t, 10, 1)
			e.storeFinding(test.rule, test.pod)
			s := e.run(clusterWith(1))
			if test.want == "" {
				if wantVerdict(t, s, result.Pass, ""); len(s.Explore.Gone) != 1 || s.Pods.Created != 10+44 {
					t.Errorf("after %d pods: %+v", s.Pods.Created, s.Explore.Gone)
				}
				return
			}
			wantVerdict(t, s, result.Inconclusive, test.want)
			wantVerdict(t, e.run(clusterWith(1)), result.Inconclusive, test.want)
		})
	}
}

func TestStoredLeaksStayIfTheAgentFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 10, 1)
		e.config.Plan.AgentIdle = time.Minute
		e.storeFinding("node-leak", `{}`, `{"features": ["main.volume=secret"]}`)
		target := newAgentCluster(sim.Config{Events: true})
		began := time.Now()
		target.isLost = func() bool { return time.Since(began) > 20*time.Second }
		s := e.run(target)
		wantVerdict(t, s, result.Inconclusive, "a node agent failed")
		if reasons := strings.Join(s.Reasons, "\n"); strings.Contains(reasons, "it needs --node-agent") || len(e.storedFindings()) != 2 {
			t.Errorf("%d findings are left:\n%s", len(e.storedFindings()), reasons)
		}
	})
}

func TestStoredFindingStaysIfItsFaultMissesItsStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 1, 1)
		e.config.Plan.AgentIdle = time.Minute
		e.config.Plan.Chaos = map[model.Fault]float64{model.KillShim: 0.001}
		// The simulated boot is over long before that.
		e.storeFinding("node-leak", `{"chaos": {"fault": "kill-shim", "while": "starting", "delay": "1m"}}`)
		s := e.run(newAgentCluster(sim.Config{Events: true}))
		if reasons := strings.Join(s.Reasons, "\n"); !strings.Contains(reasons, "too few of its pods were checked") || len(s.Explore.Gone) > 0 {
			t.Errorf("gone: %+v\n%s", s.Explore.Gone, reasons)
		}
	})
}

func TestHistoryAddsUpTheCountsThatEachRunReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 5, 1)
		e.config.FailFast = true
		wrongExit := sim.Bug{Fault: sim.WrongExit, Code: 150, Hits: func(*sim.Life, *corev1.Container) bool { return true }}
		first := e.run(clusterWith(1, wrongExit)).Explore.Findings[0]
		s := e.run(clusterWith(1, wrongExit))
		second := s.Explore.Findings[0]
		if second.Again.Of+second.OnDefault.Of != s.Pods.Created {
			t.Errorf("%d pods gave %+v", s.Pods.Created, second)
		}
		want := explore.Count{Shown: first.Again.Pods + second.Again.Pods, Of: first.Again.Of + second.Again.Of}
		if stored := e.storedFindings(); len(stored) != 1 || stored[0].Again != want {
			t.Errorf("%+v, want %+v", stored, want)
		}
	})
}

// killedAtShrinking reads the terminal, and keeps the history as it is when the shrinking has begun.
type killedAtShrinking struct {
	path    string
	history []byte
}

func (k *killedAtShrinking) Write(line []byte) (int, error) {
	if k.history == nil && bytes.Contains(line, []byte("| shrinking")) {
		k.history = must(os.ReadFile(k.path))
	}
	return len(line), nil
}

func TestFindingOutlivesARunThatIsKilledWhileItShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 64, 1)
		e.config.FailFast = true
		killed := &killedAtShrinking{path: filepath.Join(e.options.HistoryDir, simulatedHistory+".json")}
		e.config.Terminal = report.NewTerminal(killed)
		e.run(clusterWith(1, secretAndHook))
		if stored := e.storedFindings(); len(stored) != 1 || !stored[0].IsShrunk {
			t.Errorf("a run that ends leaves %+v", stored)
		}
		if err := os.WriteFile(killed.path, killed.history, 0o644); err != nil {
			t.Fatal(err)
		}
		s := e.run(clusterWith(1, secretAndHook))
		if !slices.Equal(leastPods(s), []string{secretAndHookPod}) || !s.Explore.Findings[0].Stored {
			t.Errorf("%+v", s.Explore.Findings)
		}
	})
}

func TestFindingOfARetryIsNotTakenForAStoredOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 1, 1)
		e.config.FailFast = true
		e.storeFinding("unexpected-exit", `{}`)
		s := e.run(sim.New(sim.Config{Events: true, Fault: sim.ExitCode9, FaultEvery: 1}))
		if d := s.Explore.Findings[0]; d.Rule != "raw-signal-exit" || !strings.Contains(e.read(result.MarkdownFile), "It was found while an earlier") {
			t.Errorf("%+v", d)
		}
	})
}

func TestKnownFindingOfAFaultAloneDoesNotTurnTheFaultOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 20, 1)
		e.config.Plan.AgentIdle = time.Minute
		e.config.Plan.Chaos = map[model.Fault]float64{model.KillShim: 0.5}
		e.config.Plan.ChaosStages = map[model.Fault]model.FaultStage{model.KillShim: model.WhileRunning}
		e.config.Allow = map[string]float64{"death-unreported": 1}
		e.storeFinding("death-unreported", `{"chaos": {"fault": "kill-shim", "while": "running"}}`)
		s := e.run(newAgentCluster(sim.Config{Events: true}))
		if counts := s.Chaos.Faults[model.KillShim]; counts == nil || counts.Injected == 0 {
			t.Errorf("%+v: %q", counts, s.Reasons)
		}
	})
}

func TestFindingThatKeptAFeatureByChanceIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 64, 1)
		e.run(clusterWith(1, secretAndHook))
		path := filepath.Join(e.options.HistoryDir, simulatedHistory+".json")
		before, findings, _ := strings.Cut(string(must(os.ReadFile(path))), `"findings"`)
		findings = strings.Replace(findings, `"main.preStop=exec"`, `"main.preStop=exec", "fsGroup=set"`, 1)
		if err := os.WriteFile(path, []byte(before+`"findings"`+findings), 0o644); err != nil {
			t.Fatal(err)
		}

		s := e.run(clusterWith(1, secretAndHook))
		if stored := e.storedFindings(); len(s.Explore.Findings) != 2 || len(stored) != 1 || stored[0].Case.String() != secretAndHookPod {
			t.Errorf("it found %q, and stored %v", leastPods(s), stored)
		}
	})
}

// changeHistory edits the history's findings.
func (e *exploration) changeHistory(change func([]explore.StoredFinding) []explore.StoredFinding) {
	store, history, err := explore.Open(e.options.HistoryDir, simulatedHistory)
	if err != nil {
		e.t.Fatal(err)
	}
	defer store.Close()
	history.Findings = change(history.Findings)
	if err := store.Save(history); err != nil {
		e.t.Fatal(err)
	}
}

func TestLargerPodOfAFindingThatAnyPodShowsIsDroppedForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 1, 1)
		wrongExit := sim.Bug{Fault: sim.WrongExit, Code: 150, Hits: func(*sim.Life, *corev1.Container) bool { return true }}
		e.storeFinding("unexpected-exit", `{}`)
		e.run(clusterWith(1, wrongExit))
		e.changeHistory(func(findings []explore.StoredFinding) []explore.StoredFinding {
			least := findings[len(findings)-1]
			larger := least
			if err := json.Unmarshal([]byte(`{"features": ["fsGroup=set"]}`), &larger.Case); err != nil {
				t.Fatal(err)
			}
			return []explore.StoredFinding{least, larger}
		})
		e.run(clusterWith(1, wrongExit))
		if slices.ContainsFunc(e.storedFindings(), func(f explore.StoredFinding) bool { return f.Case.String() == "fsGroup=set" }) {
			t.Errorf("stored: %v", e.storedFindings())
		}
	})
}

func TestFindingsThatWaitTheirTurnOutliveAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 32, 1)
		killed := &killedAtShrinking{path: filepath.Join(e.options.HistoryDir, simulatedHistory+".json")}
		e.config.Terminal = report.NewTerminal(killed)
		withCode := func(code int32, sharesPIDs bool) sim.Bug {
			return sim.Bug{Fault: sim.WrongExit, Code: code, Hits: func(life *sim.Life, _ *corev1.Container) bool {
				return (life.Spec.ShareProcessNamespace != nil) == sharesPIDs
			}}
		}
		e.run(clusterWith(1, withCode(150, true), withCode(151, false)))
		if !bytes.Contains(killed.history, []byte("with exit 150")) || !bytes.Contains(killed.history, []byte("with exit 151")) {
			_, findings, _ := bytes.Cut(killed.history, []byte(`"findings"`))
			t.Errorf("stored: %s", findings)
		}
	})
}
