package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/cluster"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

// liveHeap is in bytes. The second collection empties the pools.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// The bubble fails the test if a goroutine outlives the run.
func TestDayLongSoakHasAFlatHeap(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 1, 24*time.Hour)
		config.Window = 5 * time.Minute
		heap := make(chan int64, 2)
		for _, at := range []time.Duration{4 * time.Hour, 23 * time.Hour} {
			time.AfterFunc(at+time.Minute, func() { heap <- liveHeap() })
		}
		s := runChurn(t, neverStops, sim.New(sim.Config{Nodes: 2}), config)
		if wantVerdict(t, s, result.Pass, "86400 pods"); s.RuledOut["latency-drift"].Of != 7 {
			t.Errorf("drift was tested %d times", s.RuledOut["latency-drift"].Of)
		}
		// Four bytes kept of each pod would be more than this.
		if early, late := <-heap, <-heap; late-early > 256<<10 {
			t.Errorf("the heap grew from %d to %d bytes", early, late)
		}
		if info := must(os.Stat(filepath.Join(config.Dir, result.HTMLFile))); info.Size() > 5<<20 {
			t.Errorf("the report has %d bytes", info.Size())
		}
	})
}

func TestAgingNodeTripsDrift(t *testing.T) {
	for name, length := range map[string]time.Duration{"long enough": 20 * time.Minute, "too short to say": 9 * time.Minute} {
		inVirtualTime(t, name, func(t *testing.T) {
			s := runChurn(t, neverStops, sim.New(sim.Config{Aging: 20 * time.Second}), testConfig(t, 1, length))
			if s.Fails("latency-drift") != (length > 10*time.Minute) || (s.NotChecked["latency-drift"] == "") != (length > 10*time.Minute) {
				t.Errorf("reasons: %v; drift: %+v", s.Reasons, s.Drift)
			}
		})
	}
}

func TestAFewHeldBackSlotsLeaveDriftChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 1, 20*time.Minute)
		config.Load.MaxInFlight = 9
		if s := runChurn(t, neverStops, sim.New(sim.Config{Aging: 20 * time.Second}), config); s.HeldBackBy[model.HeldByInFlightLimit] == 0 || !s.Fails("latency-drift") {
			t.Errorf("pods: %+v; drift: %+v", s.Pods, s.Drift)
		}
	})
}

func TestHeldBackSlotsLeaveDriftUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// With a full cap, latency climbs by the queue alone.
		config := testConfig(t, 2, 20*time.Minute)
		config.Load.MaxInFlight = 8
		s := runChurn(t, neverStops, sim.New(sim.Config{Aging: 20 * time.Second}), config)
		if wantVerdict(t, s, result.Inconclusive, "--max-in-flight was the limit"); s.NotChecked["latency-drift"] == "" {
			t.Errorf("drift: %+v", s.Drift)
		}
	})
}

// leaky is a cluster whose kubelets list a sandbox too many after their first reading.
type leaky struct {
	*sim.Cluster
	read atomic.Bool
}

func (l *leaky) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := l.Cluster.Preflight(ctx, plan)
	found.Session = l
	return found, err
}

func (l *leaky) NodeProxy(_ context.Context, _, path string) ([]byte, error) {
	if path != "metrics" {
		return []byte("{}"), nil
	}
	return fmt.Appendf(nil, "# TYPE kubelet_running_pods gauge\nkubelet_running_pods %d\n", map[bool]int{true: 1}[l.read.Swap(true)]), nil
}

func TestDriftAndLeaksAreStoredAndReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 1, 15*time.Minute)
		config.NodeChecks, config.Record = true, filepath.Join(t.TempDir(), "run.jsonl")
		s := runChurn(t, neverStops, &leaky{Cluster: sim.New(sim.Config{Aging: 20 * time.Second})}, config)
		wantVerdict(t, s, result.Fail, "node-leak: 1 of 1 nodes")
		wantVerdict(t, s, result.Fail, "latency-drift")
		live, replay := must(result.Load(config.Dir)), must(Verify(bytes.NewReader(must(os.ReadFile(config.Record))), &Replay{}))
		if !slices.ContainsFunc(live.Findings, func(f model.Finding) bool { return f.Rule == "node-leak" && f.Node == "sim-1" }) {
			t.Errorf("the leak is not among the findings: %+v", live.Findings)
		}
		if diff := cmp.Diff(live.Findings, replay.Findings) + cmp.Diff(s.NodeChecks, replay.Summary.NodeChecks) + cmp.Diff(s.Drift, replay.Summary.Drift); diff != "" {
			t.Errorf("the replay differs (-live +replay):\n%s", diff)
		}
	})
}

// The boot is slow and erratic, so that noise alone often clears the size that a rise must have.
func TestSteadyRunsRarelyTripDrift(t *testing.T) {
	skipIfShort(t)
	fired := 0
	for seed := range int64(200) {
		synctest.Test(t, func(t *testing.T) {
			config := testConfig(t, 1, 10*time.Minute)
			config.Plan.StartTimeout, config.DeleteTimeout, config.Load.Workers = 5*time.Minute, 5*time.Minute, 1
			config.Load.Seed, config.Window = seed, 0
			c := &churn{session: &session{config: config, stops: neverStops}}
			if err := c.prepare(sim.New(sim.Config{Seed: seed, Boot: 4 * time.Second, Noise: 0.7})); err != nil {
				t.Fatal(err)
			}
			load := workload.Load{Scenarios: c.preflight.Scenarios, Pacer: c.pacer(), Planner: c.planner(c.preflight.Scenarios), MaxInFlight: 88}
			drifts := must(engine.Run(t.Context(), c.engineLoad(load, ""))).Summary.Drift
			if len(drifts) != 4 {
				t.Fatalf("seed %d had too few samples: %+v", seed, drifts)
			}
			if slices.ContainsFunc(drifts, func(d stats.Drift) bool { return d.Rose }) {
				fired++
			}
		})
	}
	if t.Logf("drift fired in %d of 200 steady runs", fired); fired > 2 {
		t.Fail()
	}
}

// skipIfShort marks the simulations that take minutes under the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("make test-all runs this")
	}
}
