package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/sim"
	"podchurn/internal/verify"
)

// redNight is a stored run that failed, and what it takes to try it again.
type redNight struct {
	t      *testing.T
	config Config
	fault  *repro.Anomaly
	budget time.Duration
	stops  Stops
	// dir has the files of the latest repro.
	dir string
}

func runRedNight(t *testing.T, faulty sim.Config, config *Config) *redNight {
	t.Helper()
	stored := *config
	wantVerdict(t, runChurn(t, neverStops, sim.New(faulty), &stored), result.Fail, "")
	fault := must(repro.Choose(must(result.Load(config.Dir)), ""))
	return &redNight{t: t, config: *config, fault: fault, budget: fault.DefaultBudget(), stops: neverStops}
}

// repro checks what must hold of every repro: its files tell the same, and it has a bug report only if it saw the fault.
func (n *redNight) repro(target Cluster, verdict result.Verdict, reason string) *result.Summary {
	n.t.Helper()
	config := n.config
	n.dir = n.t.TempDir()
	config.Dir, config.Load.Duration = n.dir, 0
	r, err := Repro(n.stops, target, &config, ReproOptions{Anomaly: n.fault, Budget: n.budget, AddsDefault: true, Command: func(only string) string { return "podchurn --scenario=" + only }})
	if err != nil {
		n.t.Fatal(err)
	}
	s := &must(result.Load(n.dir)).Summary
	if wantVerdict(n.t, s, verdict, reason); !slices.Equal(s.Reasons, r.Summary.Reasons) || len(podsOf(n.dir))-1 != s.Pods.Created {
		n.t.Errorf("%d rows for %d pods; stored %q, returned %q", len(podsOf(n.dir))-1, s.Pods.Created, s.Reasons, r.Summary.Reasons)
	}
	if _, err := os.Stat(filepath.Join(n.dir, result.IssueFile)); (err == nil) != (verdict == result.Fail) {
		n.t.Errorf("the verdict is %s, and of %s: %v", verdict, result.IssueFile, err)
	}
	return s
}

func (n *redNight) wantIn(file string, texts ...string) {
	n.t.Helper()
	got := string(must(os.ReadFile(filepath.Join(n.dir, file))))
	for _, text := range texts {
		if !strings.Contains(got, text) {
			n.t.Errorf("%s lacks %q:\n%s", file, text, got)
		}
	}
}

func wantAnswer(t *testing.T, s *result.Summary, factor result.Factor, answer result.Answer, showing ...string) {
	t.Helper()
	if q := s.Repro.Asked(factor); q.Answer != answer || showing != nil && !slices.Equal(q.Showing(), showing) {
		t.Errorf("%+v, want %s %v", *q, answer, showing)
	}
}

func TestReproFindsTheScenarioAndTheStage(t *testing.T) {
	for _, stage := range []model.Stage{model.Creating, model.Running} {
		inVirtualTime(t, string(stage), func(t *testing.T) {
			faulty := sim.Config{Nodes: 2, Fault: sim.ExitCode9, FaultEvery: 2, FaultNeeds: sim.Needs{Scenario: "pair", DeletedAt: stage}}
			night := runRedNight(t, faulty, testConfig(t, 4, time.Minute))
			s := night.repro(sim.New(faulty), result.Fail, "it occurs only when deleted while "+string(stage))
			wantAnswer(t, s, result.ScenarioFactor, result.Confined, "pair")
			wantAnswer(t, s, result.StageFactor, result.Confined, string(stage))
			wantAnswer(t, s, result.NodeFactor, result.Spread)
			wantAnswer(t, s, result.CompanyFactor, result.Spread)
			wantAnswer(t, s, result.RuntimeFactor, result.Confined, "kata-simulated")
			night.wantIn(result.PodFile, "generateName: pair-", "runtimeClassName: kata-simulated")
			night.wantIn(result.ScriptFile, ":exit=9[(]", "delete_when='"+map[model.Stage]string{model.Creating: ":waiting", model.Running: " phase=Running"}[stage])
			night.wantIn(result.IssueFile, "## Expected result", "exit 9 (Error)", "<- here", "kata-containers/issues/9776", "0 of ", "when left alone")

			s = night.repro(sim.New(sim.Config{Nodes: 2}), result.Pass, "that rules out a rate over")
			if tried := s.Repro.Tried; tried.Pods > 0 || tried.High > s.Repro.Stored.Rate/3 {
				t.Errorf("%+v against %+v", tried, s.Repro.Stored)
			}
		})
	}
}

func TestReproFindsThatAFaultNeedsOtherPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 2, FaultNeeds: sim.Needs{Neighbours: 5}}
		night := runRedNight(t, faulty, testConfig(t, 5, time.Minute))
		wantAnswer(t, night.repro(sim.New(faulty), result.Fail, "it needs other pods beside it"), result.CompanyFactor, result.Confined, result.BesideOthers)
		night.wantIn(result.ScriptFile, "since it needs other pods beside it", "podchurn --scenario=kill", "exit 2")
		night.wantIn(result.IssueFile, "```sh\npodchurn --scenario=kill")
	})
}

func TestReproFindsTheOneNode(t *testing.T) {
	faulty := sim.Config{Nodes: 4, Fault: sim.ExitCode9, FaultEvery: 1, FaultNeeds: sim.Needs{Node: "sim-3"}}
	inVirtualTime(t, "by the stored run", func(t *testing.T) {
		night := runRedNight(t, faulty, testConfig(t, 4, time.Minute))
		s := night.repro(sim.New(faulty), result.Fail, "it occurs only on one node")
		if wantAnswer(t, s, result.NodeFactor, result.Confined, "sim-3"); len(s.Nodes) != 1 || !s.Repro.Asked(result.NodeFactor).IsStored {
			t.Errorf("pods went to %d nodes", len(s.Nodes))
		}
		night.wantIn(result.PodFile, "- sim-3")
		// Clean pods on the other nodes say nothing of it.
		night.repro(sim.New(sim.Config{Nodes: 2}), result.Inconclusive, "only on sim-3, which can take no pods now")
		night.repro(sim.New(sim.Config{Nodes: 4}), result.Pass, "")
	})
	inVirtualTime(t, "by trials", func(t *testing.T) {
		night := runRedNight(t, faulty, testConfig(t, 4, time.Minute))
		night.fault.Stored.Nodes = nil
		wantAnswer(t, night.repro(sim.New(faulty), result.Fail, ""), result.NodeFactor, result.Confined, "sim-3")
	})
}

func TestReproOfFaultsThatNeedNoDeleteOrNeverEnd(t *testing.T) {
	for fault, want := range map[sim.Fault]struct{ reason, script string }{
		sim.FalseSuccess: {reason: "it needs no delete", script: ":exit=0[(]"},
		sim.NeverStarts:  {reason: "stuck-starting was reproduced", script: "hangs_at=start"},
		sim.NeverStops:   {reason: "when deleted while", script: "hangs_at=delete"},
	} {
		inVirtualTime(t, string(fault), func(t *testing.T) {
			faulty := sim.Config{Fault: fault, FaultEvery: 2, PodsPerNode: 1000}
			night := runRedNight(t, faulty, testConfig(t, 1, time.Minute))
			s := night.repro(sim.New(faulty), result.Fail, want.reason)
			if night.wantIn(result.ScriptFile, want.script); s.Pods.Created != s.Pods.Slots-s.Pods.HeldBack {
				t.Errorf("a trial counted the pods that an earlier one left: %+v", s.Pods)
			}
			night.repro(sim.New(sim.Config{}), result.Pass, "")
		})
	}
}

func TestReproOfARareFaultSaysWhatItRulesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		night := runRedNight(t, sim.Config{Fault: sim.ExitCode9, FaultEvery: 200}, testConfig(t, 5, 10*time.Minute))
		night.budget = time.Minute
		s := night.repro(sim.New(sim.Config{}), result.Inconclusive, "clean tries to rule out the stored rate; pass a longer --budget")
		if took := s.EndedAt.Sub(s.StartedAt); took > 80*time.Second || s.Repro.Tried.Of == 0 {
			t.Errorf("%+v in %s", s.Repro.Tried, took)
		}
		night.budget = time.Hour
		night.repro(sim.New(sim.Config{}), result.Pass, "")
	})
}

func TestReproOfAFaultThatComesLateOutlastsItsOnset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 1, FaultNeeds: sim.Needs{Age: 15 * time.Minute}}
		night := runRedNight(t, faulty, testConfig(t, 1, 20*time.Minute))
		night.repro(sim.New(faulty), result.Inconclusive, "the stored run needed 20m of load")
		night.budget = 30 * time.Minute
		night.repro(sim.New(faulty), result.Fail, "under the stored run's load")
	})
}

func TestReproOfDriftRepeatsTheWholeLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Aging: 10 * time.Second}
		night := runRedNight(t, faulty, testConfig(t, 2, 20*time.Minute))
		night.repro(sim.New(faulty), result.Fail, "latency-drift was reproduced")
		night.wantIn(result.ScriptFile, "cannot be attributed to one pod")
		night.budget = time.Hour
		night.repro(sim.New(sim.Config{}), result.Pass, "latency-drift was not seen")
		night.budget = 10 * time.Minute
		night.repro(sim.New(sim.Config{}), result.Inconclusive, "pass a longer --budget")
	})
}

func TestReproThatTestsNothingRulesNothingOut(t *testing.T) {
	faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}
	inVirtualTime(t, "no pod starts", func(t *testing.T) {
		night := runRedNight(t, faulty, testConfig(t, 2, time.Minute))
		night.repro(sim.New(sim.Config{Fault: sim.NeverStarts, FaultEvery: 1}), result.Inconclusive, "other rules were violated")
	})
	inVirtualTime(t, "an interrupt", func(t *testing.T) {
		night := runRedNight(t, faulty, testConfig(t, 2, time.Minute))
		interrupt, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		night.stops.Interrupt = interrupt
		if s := night.repro(sim.New(sim.Config{}), result.Inconclusive, "did not finish"); !s.Interrupted || s.Pods.Leftover > 0 {
			t.Errorf("%+v", s.Pods)
		}
	})
}

// kataOnly refuses the default runtime, as a policy may.
type kataOnly struct{ *sim.Cluster }

func (k kataOnly) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	if len(plan.Versus) > 0 {
		return nil, errors.New("pods must have a RuntimeClass")
	}
	return k.Cluster.Preflight(ctx, plan)
}

func TestReproGoesOnWhereTheDefaultRuntimeIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}
		night := runRedNight(t, faulty, testConfig(t, 2, time.Minute))
		s := night.repro(kataOnly{sim.New(faulty)}, result.Fail, "")
		if night.wantIn(result.IssueFile, "not compared with the cluster's default runtime"); !slices.Contains(s.Notes, "the default runtime is not tried: pods must have a RuntimeClass") {
			t.Errorf("notes: %q", s.Notes)
		}
	})
}

func TestALeakIsNotRuledOutWithNoAgentToLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		night := runRedNight(t, sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}, testConfig(t, 2, time.Minute))
		night.fault.Rule, _ = verify.RuleNamed("node-leak")
		night.repro(sim.New(sim.Config{}), result.Inconclusive, "it did not check the rule, which needs a run with --node-agent")
	})
}

func TestReproCountsBackgroundPodsOnlyIfTheyHadTheFault(t *testing.T) {
	for name, inBackground := range map[string]bool{"the churn leaks": false, "the background leaks": true} {
		inVirtualTime(t, name, func(t *testing.T) {
			const background = 50
			config := shapedConfig(t, model.Shape{QPS: 1, Background: background}, time.Minute)
			config.Plan.AgentIdle, config.Record = time.Minute, ""
			leaky := func() Cluster {
				target := newAgentCluster(sim.Config{})
				target.leaks = func(pod string) bool { return strings.HasPrefix(pod, model.BackgroundScenario) == inBackground }
				return target
			}
			stored := *config
			wantVerdict(t, runChurn(t, neverStops, leaky(), &stored), result.Fail, "node-leak")
			night := &redNight{t: t, config: *config, fault: must(repro.Choose(must(result.Load(config.Dir)), "")), budget: time.Hour, stops: neverStops}

			fixed := night.repro(newAgentCluster(sim.Config{}), result.Pass, "")
			if r := fixed.Repro; r.Stored.Pods != len(night.fault.Findings) || !inBackground && r.Replayed.Of+r.Tried.Of > fixed.Pods.Churned() {
				t.Errorf("%+v, of the pods %+v", r, fixed.Pods)
			}
			night.repro(leaky(), result.Fail, "")
		})
	}
}

func TestReproConfirmsAnObviousFixOnANodeThatMissesTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		night := runRedNight(t, sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}, testConfig(t, 2, 30*time.Second))
		night.config.Load.MaxInFlight = 2
		s := night.repro(sim.New(sim.Config{Pace: 5 * time.Second}), result.Pass, "that rules out a rate over")
		if s.Repro.Tried.Of < 20 || s.Repro.TriedInReplay == 0 {
			t.Errorf("%+v", s.Repro)
		}
	})
}

func TestReproAsksOfTheRuntimeFirstAndOfNoScenarioThatCannotShowIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}
		night := runRedNight(t, faulty, testConfig(t, 2, time.Minute))
		s := night.repro(sim.New(faulty), result.Fail, "")
		// Nothing kills a job that has ended by itself.
		isJob := func(c result.Count) bool { return c.Name == "succeed" }
		if s.Repro.Questions[0].Factor != result.RuntimeFactor || slices.ContainsFunc(s.Repro.Asked(result.ScenarioFactor).Counts, isJob) {
			t.Errorf("%+v", s.Repro.Questions)
		}
	})
}

func TestReproShrinksThePodAndWritesAScenario(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ofSecond := sim.Bug{Fault: sim.ExitCode9, Hits: func(life *sim.Life, c *corev1.Container) bool {
			return c.Name == "second" && life.DeletedAt.Before(life.SandboxAt)
		}}
		faulty := sim.Config{Bugs: []sim.Bug{ofSecond}}
		night := runRedNight(t, faulty, testConfig(t, 4, time.Minute))
		s := night.repro(sim.New(faulty), result.Fail, "it shows without the container first")
		if pod := string(must(os.ReadFile(filepath.Join(night.dir, result.PodFile)))); strings.Contains(pod, "name: first") {
			t.Error(pod)
		}
		if !slices.Equal(s.Repro.Removed, []string{"the container first"}) {
			t.Error(s.Repro.Removed)
		}
		file := filepath.Join(night.dir, result.ScenarioFile)
		wantVerdict(t, checkScenarioFile(t, file, sim.New(faulty)), result.Fail, "raw-signal-exit")
		wantVerdict(t, checkScenarioFile(t, file, sim.New(sim.Config{})), result.Pass, "")
	})
}

// Without its init container the pod would not show it, and would trip another rule by itself.
func TestReproKeepsThePartsThatAFindingNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withInit := sim.Bug{Fault: sim.WrongExit, Code: 255, Hits: func(life *sim.Life, _ *corev1.Container) bool {
			return len(life.Spec.InitContainers) > 0
		}}
		withoutInit := sim.Bug{Fault: sim.WrongExit, Hits: func(life *sim.Life, _ *corev1.Container) bool {
			return len(life.Spec.InitContainers) == 0
		}}
		config := testConfig(t, 4, time.Minute)
		config.Plan.Mix = must(builtin.Mix([]string{"init-fail"}))
		faulty := sim.Config{Bugs: []sim.Bug{withInit, withoutInit}}
		night := runRedNight(t, faulty, config)
		s := night.repro(sim.New(faulty), result.Fail, "unexpected-exit was reproduced")
		if night.wantIn(result.PodFile, "initContainers"); len(s.Repro.Removed) > 0 || len(s.Anomalies) != 1 {
			t.Errorf("removed %v, with the anomalies %v", s.Repro.Removed, s.Anomalies)
		}
	})
}
