package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/cluster"
	"podchurn/internal/explore"
	"podchurn/internal/known"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

// exploration is a history, and the settings of the runs that share it.
type exploration struct {
	t       *testing.T
	config  Config
	options ExploreOptions
	stops   Stops
	// dir has the files of the latest run.
	dir string
}

func newExploration(t *testing.T, pods int, seed int64) *exploration {
	t.Helper()
	config := testConfig(t, 2, 0)
	config.Kind = model.Explore
	config.Plan.Mix = ExploreMix(config.Plan.StartTimeout)
	config.Load.Count = pods
	config.Load.Seed = seed
	config.Window = 0
	checkCommand := func(path string) string { return "podchurn check --scenario-file " + path }
	options := ExploreOptions{HistoryDir: t.TempDir(), AddsDefault: true, CheckCommand: checkCommand}
	return &exploration{t: t, config: *config, options: options, stops: neverStops}
}

func clusterWith(seed int64, bugs ...sim.Bug) *sim.Cluster {
	return sim.New(sim.Config{Events: true, Seed: seed, Bugs: bugs})
}

// run checks what must hold of every explore: its files tell the same, and it has no rate, bound or latency.
func (e *exploration) run(target Cluster) *result.Summary {
	t := e.t
	t.Helper()
	config := e.config
	e.dir = t.TempDir()
	config.Dir = e.dir
	r, err := Explore(e.stops, target, &config, e.options)
	if err != nil {
		t.Fatal(err)
	}
	stored := must(result.Load(e.dir))
	s := &stored.Summary
	if rows := len(podsOf(e.dir)) - 1; !slices.Equal(s.Reasons, r.Summary.Reasons) || rows != s.Pods.Created {
		t.Errorf("%d rows for %d pods; stored %q, returned %q", rows, s.Pods.Created, s.Reasons, r.Summary.Reasons)
	}
	if len(stored.Findings) != len(r.Findings) {
		t.Errorf("%d findings are stored, and %d returned", len(stored.Findings), len(r.Findings))
	}
	if len(s.RuledOut)+len(s.Latency) > 0 {
		t.Errorf("chosen pods gave the bounds %v and the latencies %v", s.RuledOut, s.Latency)
	}
	for rule, anomaly := range s.Anomalies {
		if anomaly.Of != 0 || anomaly.Rate.Rate != 0 || anomaly.High != 0 {
			t.Errorf("chosen pods gave %s the rate %+v", rule, anomaly.Rate)
		}
	}
	return s
}

// check runs the scenario file of one of the latest run's findings.
func (e *exploration) check(d *result.Discovery, target Cluster) *result.Summary {
	e.t.Helper()
	return checkScenarioFile(e.t, filepath.Join(e.dir, d.Folder, result.ScenarioFile), target)
}

func checkScenarioFile(t *testing.T, path string, target Cluster) *result.Summary {
	t.Helper()
	catalog := must(scenario.ReadFiles([]string{path}))
	config := testConfig(t, 2, 0)
	config.Kind = model.Check
	config.Load.Rounds = 1
	config.MinRate = 0
	config.Plan.Mix = must(catalog.Mix(catalog.Names()))
	return runChurn(t, neverStops, target, config)
}

func (e *exploration) read(file string) string {
	return string(must(os.ReadFile(filepath.Join(e.dir, file))))
}

func TestExploreOfAHealthyClusterPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 600, 1)
		s := e.run(clusterWith(1))
		wantVerdict(t, s, result.Pass, "no violation in 600 pods")
		if len(s.Anomalies)+len(s.Excuses)+len(s.Problems) > 0 || len(s.Scenarios) != 1 {
			t.Errorf("anomalies %v, excuses %v, problems %v, %d scenarios", s.Anomalies, s.Excuses, s.Problems, len(s.Scenarios))
		}
		for _, stage := range []model.Stage{model.Creating, model.Running, model.Terminated} {
			if s.DeletedAt[stage] < 20 {
				t.Errorf("the deletes landed at %v", s.DeletedAt)
			}
		}
		if junit := e.read(result.JUnitFile); strings.Contains(junit, "under ") || strings.Contains(e.read(result.MarkdownFile), "under ") {
			t.Errorf("a report has a bound:\n%s", junit)
		}
	})
}

// secretAndHook misreports the end of a container with a preStop hook, in a pod with a Secret.
var secretAndHook = sim.Bug{Fault: sim.WrongExit, Code: 255, Hits: func(life *sim.Life, c *corev1.Container) bool {
	hasSecret := slices.ContainsFunc(life.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil })
	return hasSecret && c.Lifecycle != nil && c.Lifecycle.PreStop != nil
}}

const secretAndHookPod = "main.volume=secret main.preStop=exec"

// hangsWithTTY never removes a pod that had an exec with a TTY.
var hangsWithTTY = sim.Bug{Fault: sim.NeverStops, Hits: func(life *sim.Life, _ *corev1.Container) bool {
	return slices.ContainsFunc(life.Actions, func(a model.Action) bool { return a.TTY })
}}

func leastPods(s *result.Summary) (pods []string) {
	for _, d := range s.Explore.Findings {
		pods = append(pods, strings.Join(d.Features, " "))
	}
	return pods
}

func TestExploreShrinksAFindingAndThenKeepsOffIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 400, 1)
		s := e.run(clusterWith(1, secretAndHook))
		wantVerdict(t, s, result.Fail, "unexpected-exit")
		if !slices.Equal(leastPods(s), []string{secretAndHookPod}) {
			t.Fatalf("%+v", s.Explore.Findings)
		}
		d := &s.Explore.Findings[0]
		if !d.Shrunk || d.Again.Pods != d.Again.Of || d.OnDefault != (result.Count{Of: d.Again.Of - 1}) || len(d.First) < 10 {
			t.Errorf("%+v", d)
		}
		for file, texts := range map[string][]string{
			result.IssueFile:    {"in a generated pod", "The default runtime does not show it", "It needs no other pod", "exit 255"},
			result.PodFile:      {"kind: Secret", "preStop", "runtimeClassName: kata-simulated"},
			result.ScriptFile:   {"main:exit=255[(]"},
			result.KnownFile:    {"rule: unexpected-exit"},
			result.MarkdownFile: {"podchurn check --scenario-file"},
		} {
			for _, text := range texts {
				if !strings.Contains(e.read(file), text) {
					t.Errorf("%s lacks %q:\n%s", file, text, e.read(file))
				}
			}
		}
		wantVerdict(t, e.check(d, clusterWith(1, secretAndHook)), result.Fail, "unexpected-exit")
		wantVerdict(t, e.check(d, clusterWith(1)), result.Pass, "")
		wantVerdict(t, checkScenarioFile(t, filepath.Join(e.dir, result.GeneratedFile), clusterWith(1, secretAndHook)), result.Fail, "")

		// A pod in ten would show it.
		later := podsOf(e.dir)[s.Pods.Created-250:]
		if i := slices.IndexFunc(later, func(row []string) bool { return slices.Contains(row, "unexpected-exit") }); i >= 0 {
			t.Errorf("a later pod showed it again: %v", later[i])
		}
	})
}

func TestExploreStaysRedUntilAFindingIsKnownOrFixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 64, 1)
		first := e.run(clusterWith(1, secretAndHook))
		issues := must(known.Read(filepath.Join(e.dir, result.KnownFile), time.Now()))

		s := e.run(clusterWith(1, secretAndHook))
		wantVerdict(t, s, result.Fail, "unexpected-exit")
		extra := s.Pods.Created - s.Explore.Pods
		if !slices.Equal(leastPods(s), []string{secretAndHookPod}) || !s.Explore.Findings[0].Stored || extra > 12 {
			t.Errorf("%d pods tried it again: %+v", extra, s.Explore.Findings)
		}
		if s.Explore.Before != first.Explore.After || s.Explore.After.Pods != 128 || s.Explore.After.Pairs <= first.Explore.After.Pairs {
			t.Errorf("it went on from %+v to %+v, after %+v", s.Explore.Before, s.Explore.After, first.Explore.After)
		}

		e.config.Known = issues
		s = e.run(clusterWith(1, secretAndHook))
		wantVerdict(t, s, result.Pass, "no new violation in 64 pods")
		if len(s.Anomalies) > 0 {
			t.Errorf("the search went back to it: %v", s.Anomalies)
		}

		e.config.Known = nil
		s = e.run(clusterWith(1))
		if wantVerdict(t, s, result.Pass, ""); len(s.Explore.Gone) != 1 {
			t.Errorf("gone: %+v", s.Explore.Gone)
		}
		if s = e.run(clusterWith(1)); s.Pods.Created != 64 {
			t.Errorf("%d pods, so it was tried once more", s.Pods.Created)
		}
	})
}

func TestExploreLearnsWhatBringsOnAKnownFinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 600, 1)
		// Its rate cannot be judged on chosen pods.
		e.config.Known = []model.KnownIssue{{Rule: "stuck-terminating", Rate: new(0.001)}}
		s := e.run(clusterWith(1, hangsWithTTY))
		stuck := s.Anomalies["stuck-terminating"]
		if s.Fails("stuck-terminating") || stuck.Pods > 15 || s.Pods.Created != 600 || len(s.Explore.Findings) > 0 {
			t.Errorf("%+v in %d pods, and the findings %v", stuck, s.Pods.Created, s.Explore.Findings)
		}
	})
}

func TestExploreTellsFaultsOfOneSignatureApart(t *testing.T) {
	hangsWithToken := sim.Bug{Fault: sim.NeverStops, Hits: func(life *sim.Life, _ *corev1.Container) bool {
		hasToken := slices.ContainsFunc(life.Spec.Volumes, func(v corev1.Volume) bool { return v.Projected != nil })
		return hasToken && life.Spec.ShareProcessNamespace != nil
	}}
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 100, 1)
		s := e.run(sim.New(sim.Config{Events: true, PodsPerNode: 250, Bugs: []sim.Bug{hangsWithTTY, hangsWithToken}}))
		want := []string{"main.action=exec-tty", "main.volume=token pidNamespace=shared"}
		if got := slices.Sorted(slices.Values(leastPods(s))); !slices.Equal(got, want) {
			t.Fatalf("%q", got)
		}
		if second := s.Explore.Findings[1]; second.Folder != "finding-2" || e.read("finding-2/scenario.yaml") == e.read("scenario.yaml") {
			t.Errorf("%+v", second)
		}
	})
}

func TestExploreStopsBeforeStuckPodsFillTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fits = 10
		s := newExploration(t, 500, 1).run(sim.New(sim.Config{Events: true, PodsPerNode: fits, Bugs: []sim.Bug{hangsWithTTY}}))
		wantVerdict(t, s, result.Fail, "pods stuck in Terminating reached --max-in-flight")
		if s.Pods.Leftover > fits*capacityShare || len(s.Explore.Findings) != 1 || s.Explore.Findings[0].Shrunk {
			t.Errorf("%d pods are left: %+v", s.Pods.Leftover, s.Explore.Findings)
		}
	})
}

func TestExploreSaysWhenTheDefaultRuntimeHasTheFaultToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		everywhere := secretAndHook
		everywhere.OnEveryClass = true
		e := newExploration(t, 64, 1)
		s := e.run(clusterWith(1, everywhere))
		if d := s.Explore.Findings[0]; d.OnDefault.Pods < 5 || d.OnDefault.Pods != d.OnDefault.Of {
			t.Errorf("%+v", d)
		}
		if issue := e.read(result.IssueFile); !strings.Contains(issue, "The default runtime shows it too") {
			t.Error(issue)
		}
	})
}

func TestExploreTriesARaceOftenEnoughToBlameTheClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := map[*sim.Life]int{}
		everyThird := sim.Bug{Fault: sim.WrongExit, Code: 150, Hits: func(life *sim.Life, _ *corev1.Container) bool {
			turns[life] = cmp.Or(turns[life], len(turns)+1)
			return turns[life]%3 == 0
		}}
		e := newExploration(t, 32, 1)
		e.config.FailFast = true
		e.run(clusterWith(1, everyThird))
		if issue := e.read(result.IssueFile); !strings.Contains(issue, "The default runtime does not show it") {
			t.Error(issue)
		}
	})
}

func TestExploreShowsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		e := newExploration(t, 32, 1)
		e.config.FailFast = true
		e.config.Terminal = report.NewTerminal(&screen)
		s := e.run(clusterWith(1, sim.Bug{Fault: sim.WrongExit, Code: 150, Hits: func(*sim.Life, *corev1.Container) bool { return true }}))
		// Most loads are shorter than the interval.
		due := int(s.EndedAt.Sub(s.StartedAt) / (progressInterval + time.Second))
		hasSignatureInFirstRound := regexp.MustCompile(`0 pairs, 0 paths, [1-9]`).MatchString(screen.String())
		if strings.Count(screen.String(), " pairs, ") < due || !hasSignatureInFirstRound {
			t.Errorf("%d lines are due:\n%s", due, &screen)
		}
	})
}

func TestFindingThatDoesNotRepeatStillFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var victim *sim.Life
		once := sim.Bug{Fault: sim.WrongExit, Code: 255, Hits: func(life *sim.Life, _ *corev1.Container) bool {
			victim = cmp.Or(victim, life)
			return life == victim
		}}
		e := newExploration(t, 32, 1)
		s := e.run(clusterWith(1, once))
		wantVerdict(t, s, result.Fail, "unexpected-exit: 1 pod")
		if d := s.Explore.Findings[0]; d.Shrunk || d.Again.Pods > 0 || d.Again.Of < 12 || !strings.Contains(e.read(result.ScenarioFile), "tries: 63") {
			t.Errorf("%+v", d)
		}
		if s = e.run(clusterWith(1)); s.Pods.Created != 32 {
			t.Errorf("the next run sent %d pods", s.Pods.Created)
		}
	})
}

func TestNextExploreGoesOnShrinking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 0, 1)
		e.config.Load.Duration = 2 * time.Minute
		s := e.run(clusterWith(1, secretAndHook))
		if took := s.EndedAt.Sub(s.StartedAt); took > 3*time.Minute || len(s.Explore.Findings) != 1 || s.Explore.Findings[0].Shrunk {
			t.Fatalf("after %s: %+v", took, s.Explore.Findings)
		}
		e.config.Load.Duration = time.Hour
		e.config.FailFast = true
		if s = e.run(clusterWith(1, secretAndHook)); !slices.Equal(leastPods(s), []string{secretAndHookPod}) || s.Explore.Pods > 0 {
			t.Errorf("after %d pods: %+v", s.Explore.Pods, s.Explore.Findings)
		}
	})
}

func TestInterruptedExploreKeepsItsHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 10_000, 1)
		interrupt, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		e.stops.Interrupt = interrupt
		s := e.run(clusterWith(1))
		if wantVerdict(t, s, result.Inconclusive, "interrupted"); !s.Interrupted || s.Pods.Leftover > 0 || s.Explore.After.Pods < 64 {
			t.Errorf("%+v, %+v", s.Pods, s.Explore)
		}
		e.stops = neverStops
		e.config.Load.Count = 1
		if next := e.run(clusterWith(1)); next.Explore.Before.Pods != s.Explore.After.Pods {
			t.Errorf("%+v after %+v", next.Explore.Before, s.Explore.After)
		}
	})
}

// withoutSidecars is a cluster whose kubelets are too old for them. It refuses every create from a time on, if that is set.
type withoutSidecars struct {
	*sim.Cluster
	t            *testing.T
	refusesAfter time.Time
}

func (c withoutSidecars) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := c.Cluster.Preflight(ctx, plan)
	preflight.Session = c
	hasSidecar := func(s *scenario.Scenario) bool {
		return len(s.Pod.InitContainers) > 0 && model.IsSidecar(&s.Pod.InitContainers[0])
	}
	preflight.SkipWhere(hasSidecar, "its kubelet is too old")
	return preflight, err
}

func (c withoutSidecars) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	if slices.ContainsFunc(scenario.Containers(&template.Spec), model.IsSidecar) {
		c.t.Errorf("%s has a sidecar", name)
	}
	if !c.refusesAfter.IsZero() && time.Now().After(c.refusesAfter) {
		return "", apierrors.NewForbidden(corev1.Resource("pods"), name, errors.New("a new policy"))
	}
	return c.Cluster.Create(ctx, template, name)
}

func TestExploreGeneratesOnlyWhatTheClusterCanRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newExploration(t, 150, 1).run(withoutSidecars{Cluster: clusterWith(1), t: t})
		if wantVerdict(t, s, result.Pass, ""); s.Explore.Unsupported["sidecar.run=stays"] != "its kubelet is too old" {
			t.Error(s.Explore.Unsupported)
		}
	})
}

func TestExploreStopsWhenEveryCreateIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newExploration(t, 500, 1).run(withoutSidecars{Cluster: clusterWith(1), t: t, refusesAfter: time.Now().Add(time.Minute)})
		wantVerdict(t, s, result.Inconclusive, "a new policy")
	})
}

func TestKnownViolationDoesNotEndItsPod(t *testing.T) {
	e := &explorer{}
	e.total.Summary.Settings.Known = []model.KnownIssue{{Rule: "check-failed"}}
	for rule, want := range map[string]bool{"check-failed": false, "unexpected-exit": true} {
		finding := &model.Finding{Rule: rule, Severity: model.Violation, Signatures: []model.Signature{{Rule: rule}}}
		if got := (&explore.Explorer{Runner: e}).EndsPod(finding); got != want {
			t.Errorf("%s: %t", rule, got)
		}
	}
}

func TestFindingThatEveryPodCanShowDoesNotEmptyThePods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExploration(t, 32, 1)
		e.storeFinding("unexpected-exit", `{"features": ["delete=settled"], "delay": "5s"}`)
		e.config.Allow = map[string]float64{"unexpected-exit": 1}
		if s := e.run(clusterWith(1)); s.Explore.After.Pairs < 2000 || len(s.Explore.Avoided) > 0 {
			t.Errorf("%+v", s.Explore)
		}
	})
}

func TestExploreEndsOnARuntimeWhoseEveryMessageDiffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bugs []sim.Bug
		codes := map[*sim.Life]int{}
		for code := range 100 {
			bugs = append(bugs, sim.Bug{Fault: sim.WrongExit, Code: int32(150 + code), Hits: func(life *sim.Life, _ *corev1.Container) bool {
				codes[life] = cmp.Or(codes[life], len(codes)+1)
				return codes[life]%100 == code
			}})
		}
		if s := newExploration(t, 5, 1).run(clusterWith(1, bugs...)); len(s.Explore.Findings) > 20 {
			t.Errorf("%d findings", len(s.Explore.Findings))
		}
	})
}
