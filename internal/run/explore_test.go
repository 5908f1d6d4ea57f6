package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"podchurn/internal/model"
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
