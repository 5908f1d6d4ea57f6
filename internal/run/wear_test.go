package run

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

func wearConfig(t *testing.T, length time.Duration) *Config {
	t.Helper()
	config := testConfig(t, 0.05, length)
	config.Load.Shape = model.Shape{QPS: 0.05, Background: 2}
	config.Plan.Wear = map[model.WearAction]float64{model.WearExec: 5, model.WearRestart: 0.1, model.WearLogs: 1}
	background := scenario.Background(config.Plan.Mix[0].Scenario, scenario.BackgroundOptions{Wear: config.Plan.Wear})
	config.Plan.Mix = append(config.Plan.Mix, scenario.Weighted{Scenario: background})
	return config
}

func TestWearKeepsItsRatesAndIsReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := wearConfig(t, 10*time.Minute)
		config.Record = filepath.Join(t.TempDir(), "run.jsonl")
		s := runChurn(t, neverStops, sim.New(sim.Config{}), config)
		wantVerdict(t, s, result.Pass, "")
		// The kubelet's back-off lets each pod restart six times in ten minutes.
		for action, want := range map[model.WearAction]float64{model.WearExec: 3000, model.WearLogs: 600, model.WearRestart: 12} {
			if got := float64(s.Latency[model.Latency(action)].Count); math.Abs(got-want) > 1 {
				t.Errorf("%v of %s were timed, want %v", got, action, want)
			}
		}
		replay := must(Verify(bytes.NewReader(must(os.ReadFile(config.Record))), &Replay{}))
		if diff := cmp.Diff(s.Wear, replay.Summary.Wear); diff != "" || len(s.Wear) != 3 {
			t.Errorf("the replay differs from %v (-live +replay):\n%s", s.Wear, diff)
		}
	})
}

// wornOut is a cluster whose execs go wrong after five minutes.
type wornOut struct {
	*sim.Cluster
	began time.Time
	exec  func(ctx context.Context) (output string, err error)
}

func (w *wornOut) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := w.Cluster.Preflight(ctx, plan)
	found.Session = w
	return found, err
}

func (w *wornOut) Exec(ctx context.Context, pod, container string, command []string) (string, int, error) {
	if time.Since(w.began) < 5*time.Minute {
		return w.Cluster.Exec(ctx, pod, container, command)
	}
	output, err := w.exec(ctx)
	return output, 0, err
}

func hang(ctx context.Context) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

func TestSandboxThatWearsOutFailsTheRun(t *testing.T) {
	for name, exec := range map[string]func(context.Context) (string, error){
		"it loses the output":   func(context.Context) (string, error) { return "", nil },
		"it has no descriptors": func(context.Context) (string, error) { return "", errors.New("too many open files") },
		"it hangs":              hang,
	} {
		inVirtualTime(t, name, func(t *testing.T) {
			worn := &wornOut{Cluster: sim.New(sim.Config{}), began: time.Now(), exec: exec}
			wantVerdict(t, runChurn(t, neverStops, worn, wearConfig(t, 12*time.Minute)), result.Fail, "wear-failed: 2 of 2 pods")
		})
	}
}

func TestExecsThatHangAtTheEndPreventAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worn := &wornOut{Cluster: sim.New(sim.Config{}), began: time.Now(), exec: hang}
		config := wearConfig(t, 6*time.Minute)
		config.MinRate = 0.9
		wantVerdict(t, runChurn(t, neverStops, worn, config), result.Inconclusive, "--wear exec reached 4.")
	})
}

func TestDayOfWearHasAFlatHeap(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		config := wearConfig(t, 24*time.Hour)
		config.Window = 5 * time.Minute
		heap := make(chan int64, 2)
		for _, at := range []time.Duration{4 * time.Hour, 23 * time.Hour} {
			time.AfterFunc(at+time.Minute, func() { heap <- liveHeap() })
		}
		wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{}), config), result.Pass, "")
		early := <-heap
		late := <-heap
		t.Logf("the heap went from %d to %d KiB", early>>10, late>>10)
		// One byte kept of each exec would be more than this.
		if late-early > 256<<10 {
			t.Fail()
		}
	})
}
