package run

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// podsTable is pods.csv.gz, with its header as the first row.
type podsTable [][]string

func podsOf(dir string) podsTable {
	return must(csv.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, result.PodsFile))))))).ReadAll())
}

// column leaves out the empty cells.
func (t podsTable) column(name string) (cells []string) {
	for _, row := range t[1:] {
		if cell := row[slices.Index(t[0], name)]; cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

func TestRowsAgreeWithTheHistograms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 10, 5*time.Minute)
		config.Load.Keep = new(0.5)
		// Some pods never go, and have their rows all the same.
		s := runChurn(t, neverStops, sim.New(sim.Config{Events: true, Nodes: 3, Fault: sim.NeverStops, FaultEvery: 200}), config)
		pods := podsOf(config.Dir)
		if uids := slices.Compact(slices.Sorted(slices.Values(pods.column("uid")))); len(uids) != s.Pods.Created || len(pods.column("rules")) != s.Pods.Anomalous || s.Pods.Leftover == 0 {
			t.Errorf("%d pods, of %+v", len(uids), s.Pods)
		}
		if starts := int(s.Latency[model.StartLatency].Count); starts < 1495 || starts > 1505 || s.Stages.Timed != starts {
			t.Errorf("%d starts were timed, with %+v", starts, s.Stages)
		}
		// A pod has two samples of watchLag, and its row the longer.
		for _, latency := range slices.DeleteFunc(slices.Clone(model.PodLatencies), func(l model.Latency) bool { return l == model.WatchLag }) {
			var ms []float64
			for _, cell := range pods.column(string(latency) + "Ms") {
				ms = append(ms, must(strconv.ParseFloat(cell, 64)))
			}
			slices.Sort(ms)
			want := s.Latency[latency]
			isNear := func(got, want float64) bool { return math.Abs(got-want) <= 0.002*want+0.002 }
			if len(ms) != int(want.Count) || !isNear(ms[(len(ms)-1)/2], want.P50Ms) || !isNear(ms[len(ms)-1], want.MaxMs) {
				t.Errorf("%s: %d rows with a median of %v, and the histogram has %d with %v", latency, len(ms), ms[len(ms)/2], want.Count, want.P50Ms)
			}
		}
		if slowest := s.Slowest[model.StartLatency][0].LatencyMs[model.StartLatency]; slowest < 0.998*s.Latency[model.StartLatency].MaxMs {
			t.Errorf("the slowest pod took %v ms", slowest)
		}
	})
}

func TestRowsAreOnDiskAtEachWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, rows := testConfig(t, 2, 3*time.Minute), make(chan int, 1)
		time.AfterFunc(time.Minute+time.Second, func() { rows <- len(podsOf(config.Dir)) - 1 })
		runChurn(t, neverStops, sim.New(sim.Config{Events: true}), config)
		if got, want := <-rows, must(result.LoadWindows(config.Dir))[0].Created; got != want {
			t.Errorf("%d rows, when %d pods had been created", got, want)
		}
	})
}

func TestRowsOfShardsMerge(t *testing.T) {
	var dirs []string
	for i := range 2 {
		synctest.Test(t, func(inner *testing.T) {
			config := testConfig(t, 2, time.Minute)
			config.Plan.Shard, config.Plan.Versus = &model.Shard{Index: i, Of: 2}, []string{"runc"}
			runChurn(inner, neverStops, sim.New(sim.Config{Events: true}), config)
			dirs = append(dirs, config.Dir)
		})
	}
	merged, store := must(result.LoadAll(dirs, verdict.Decide)), must(result.Create(t.TempDir(), result.AnomaliesFile, result.WindowsFile, result.LatencyFile))
	if err := store.WriteWhole(merged); err != nil {
		t.Fatal(err)
	}
	if got, want := podsOf(store.Dir).column("name"), slices.Concat(podsOf(dirs[0]).column("name"), podsOf(dirs[1]).column("name")); len(got) != 240 || !slices.Equal(got, want) {
		t.Errorf("%d rows", len(got))
	}
	if s := merged.Summary; s.Classes["runc"].Pods != 120 || s.Classes["runc"].Latency[model.SandboxLatency].Count+s.LatencyUnderTest(model.SandboxLatency).Count != int64(s.Stages.Timed) {
		t.Errorf("%+v, with %+v", s.Classes["runc"], s.Stages)
	}
}

func TestVersusTellsTheClassesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 4, 5*time.Minute)
		config.Plan.Versus, config.Record = []string{model.NoRuntimeClass}, filepath.Join(t.TempDir(), "run.jsonl")
		// Of both classes together, over 40% of the starts take under 5 s.
		config.Thresholds = []stats.Threshold{must(stats.ParseThreshold("start.p40<5s"))}
		s := runChurn(t, neverStops, sim.New(sim.Config{Events: true, Boot: 9 * time.Second, Fault: sim.ExitCode9}), config)
		wantVerdict(t, s, result.Fail, "pods on kata-simulated; it occurs only on kata-simulated")
		wantVerdict(t, s, result.Fail, "start.p40<5s was broken")
		wantSameOnReplay(t, config, s)
		kata, runc := s.Classes["kata-simulated"], s.Classes[model.NoRuntimeClass]
		if kata.Pods != 600 || runc.Pods != 600 || len(s.Anomalies) != 1 || len(s.Settings.Mix) != 6 || runc.Exposed["runtime-class-mismatch"] != 600 {
			t.Errorf("%d and %d pods, with the anomalies %v", kata.Pods, runc.Pods, s.Anomalies)
		}
		for _, latency := range []model.Latency{model.StartLatency, model.TerminateLatency} {
			inWindows := int64(0)
			for _, window := range must(result.LoadWindows(config.Dir)) {
				inWindows += window.Latency[latency].Count
			}
			isOfRunc := func(pod model.PodRecord) bool { return pod.RuntimeClass != "kata-simulated" }
			if want := kata.Latency[latency].Count; s.Latency[latency].Count != want || inWindows != want || slices.ContainsFunc(s.Slowest[latency], isOfRunc) {
				t.Errorf("%s mixes the classes: %d samples and %d in the windows, of %d", latency, s.Latency[latency].Count, inWindows, want)
			}
		}
		if d, ok := stats.MedianDifference(kata.Latency[model.SandboxLatency], runc.Latency[model.SandboxLatency]); !ok || d.LowMs > 6000 || d.HighMs < 6000 || d.HighMs-d.LowMs > 1500 {
			t.Errorf("the sandboxes are 6 s apart: %+v", d)
		}
	})
}

func TestAHealthyClassHidesNoStalledOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 4, 2*time.Minute)
		config.Plan.Versus, config.Load.DeleteAfter = []string{model.NoRuntimeClass}, &scenario.Range{Max: 4 * time.Second}
		wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{BootsStopAfter: time.Minute, GiveUp: 20 * time.Second}), config), result.Fail, "stuck-starting")
	})
}

func TestDriftNamesItsStageUnlessEventsAreLate(t *testing.T) {
	for name, delay := range map[string]time.Duration{"prompt Events": 0, "late Events": 2 * time.Second} {
		inVirtualTime(t, name, func(t *testing.T) {
			config := testConfig(t, 1, 20*time.Minute)
			config.Thresholds = []stats.Threshold{must(stats.ParseThreshold("sandbox.p50<1s"))}
			s := runChurn(t, neverStops, sim.New(sim.Config{Events: true, EventDelay: delay, Aging: 20 * time.Second}), config)
			isNamed := slices.ContainsFunc(must(result.Load(config.Dir)).Findings, func(f model.Finding) bool { return strings.Contains(f.Detail, "stage that grew most is sandbox") })
			if isLate := delay > 0; s.Stages.Distorted != isLate || isNamed == isLate || (s.Thresholds[0].Outcome == stats.Broken) == isLate {
				t.Errorf("%+v; drift: %+v; thresholds: %+v", s.Stages, s.Drift, s.Thresholds)
			}
		})
	}
}

func TestKeepWorksBesideDeleteAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, 5*time.Minute)
		config.Load.DeleteAfter, config.Load.Keep = &scenario.Range{Max: 2 * time.Second}, new(0.25)
		if starts := runChurn(t, neverStops, sim.New(sim.Config{}), config).Latency[model.StartLatency].Count; starts < 147 || starts > 153 {
			t.Errorf("%d of 600 pods were kept", starts)
		}
	})
}
