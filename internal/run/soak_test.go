package run

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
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
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 1, 24*time.Hour)
		config.Window = 5 * time.Minute
		heap := make(chan int64, 2)
		for _, at := range []time.Duration{4 * time.Hour, 23 * time.Hour} {
			time.AfterFunc(at+time.Minute, func() { heap <- liveHeap() })
		}
		s := runChurn(t, neverStops, sim.New(sim.Config{Nodes: 2}), config)
		if wantVerdict(t, s, result.Pass, "86400 pods"); s.RuledOut[verify.LatencyDrift].Of != 6 {
			t.Errorf("drift was tested %d times", s.RuledOut[verify.LatencyDrift].Of)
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
			if s.Fails(verify.LatencyDrift) != (length > 10*time.Minute) || (s.NotChecked[verify.LatencyDrift] == "") != (length > 10*time.Minute) {
				t.Errorf("reasons: %v; drift: %+v", s.Reasons, s.Drift)
			}
		})
	}
}

// quiet is a watcher for loads that need no files.
type quiet struct{}

func (quiet) observed(*model.Observation)              {}
func (quiet) reached(model.Milestone, *model.PodState) {}
func (quiet) found(model.Finding)                      {}
func (quiet) ticked()                                  {}
func (quiet) interrupted()                             {}

// The boot is slow and erratic, so that noise alone often clears the size that a rise must have.
func TestSteadyRunsRarelyTripDrift(t *testing.T) {
	fired := 0
	for seed := range int64(200) {
		synctest.Test(t, func(t *testing.T) {
			config := testConfig(t, 1, 10*time.Minute)
			config.Plan.StartTimeout, config.DeleteTimeout, config.Load.Workers = 5*time.Minute, 5*time.Minute, 1
			s := &session{config: config, cluster: sim.New(sim.Config{Seed: seed, Boot: 4 * time.Second, Noise: 0.7}), stops: neverStops}
			if err := s.prepare(); err != nil {
				t.Fatal(err)
			}
			load := config.Load
			load.Scenarios, load.MaxInFlight, load.Seed = s.preflight.Scenarios, 88, seed
			l := s.newLoop(load, quiet{})
			if err := l.run(nil); err != nil {
				t.Fatal(err)
			}
			drifts := l.tally.Drifts(load.Duration)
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
