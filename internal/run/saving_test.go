package run

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
)

func TestSlowDiskGetsEveryWindowButOnlyTheNewestSummary(t *testing.T) {
	var o outputs
	if err := o.open(testConfig(t, 1, time.Minute)); err != nil {
		t.Fatal(err)
	}
	disk := make(queue, 3)
	checkpoint := o.checkpointer(disk)
	var built []int
	for i := range cap(disk) {
		checkpoint(&stats.Window{Start: time.Unix(int64(i), 0), Seconds: 1}, func() *result.Result {
			built = append(built, i)
			return &result.Result{}
		})
	}
	for len(disk) > 0 {
		(<-disk)()
	}
	if windows := must(result.LoadWindows(o.Dir)); len(windows) != 3 || !slices.Equal(built, []int{2}) {
		t.Errorf("%d windows were saved, and the summaries %v", len(windows), built)
	}
}

// kwokPool is a real cluster, as far as the flags say, whose preflight finds only kwok's nodes.
type kwokPool struct{ *sim.Cluster }

func (k kwokPool) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := k.Cluster.Preflight(ctx, plan)
	preflight.Sandbox = model.NoSandbox
	return preflight, err
}

func TestRunOnKwokIsSavedAsSimulated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		config := testConfig(t, 2, time.Minute)
		config.Simulated, config.Terminal = false, report.NewTerminal(&screen)
		runChurn(t, neverStops, kwokPool{sim.New(sim.Config{})}, config)
		r := must(result.Load(config.Dir))
		if headline := report.OfRun(r).Headline; !r.Summary.Simulated || !r.Windows[0].Simulated || !strings.Contains(headline, "no runtime was tested") {
			t.Errorf("simulated: %v, under the headline %q", r.Summary.Simulated, headline)
		}
		if !strings.Contains(screen.String(), "(SIMULATED)") || !strings.Contains(screen.String(), config.CleanupCommand) {
			t.Error(screen.String())
		}
	})
}

// slowToGo has a namespace that outlasts the sweep.
type slowToGo struct{ *sim.Cluster }

const stillGoing = "the namespace is still going"

func (c slowToGo) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := c.Cluster.Preflight(ctx, plan)
	preflight.Session = c
	return preflight, err
}

func (slowToGo) Canary(ctx context.Context) error { return ctx.Err() }

func (c slowToGo) Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error) {
	swept, err := c.Cluster.Sweep(ctx, timeout)
	swept.Note = stillGoing
	return swept, err
}

func TestEachCommandSavesTheNoteOfItsSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := func() Cluster { return slowToGo{sim.New(sim.Config{Pace: 400 * time.Millisecond})} }
		night := runRedNight(t, sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}, testConfig(t, 2, time.Minute))
		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		for command, notes := range map[string][]string{
			"unbegun": runChurn(t, Stops{Interrupt: interrupted, Abort: t.Context()}, target(), testConfig(t, 2, time.Minute)).Notes,
			"churn":   runChurn(t, neverStops, target(), testConfig(t, 2, time.Minute)).Notes,
			"size":    runSize(t, neverStops, target(), sizeConfig(t), usualSizing).Notes,
			"repro":   night.repro(target(), result.Pass, "").Notes,
		} {
			if !slices.Contains(notes, stillGoing) {
				t.Errorf("%s saved the notes %q", command, notes)
			}
		}
	})
}

// stuckCanary has a Canary that calls started, and then blocks until it is cancelled.
type stuckCanary struct {
	*sim.Cluster
	started func()
}

func (c stuckCanary) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := c.Cluster.Preflight(ctx, plan)
	preflight.Session = c
	return preflight, err
}

func (c stuckCanary) Canary(ctx context.Context) error {
	c.started()
	<-ctx.Done()
	return ctx.Err()
}

// A run that is interrupted before its load is saved twice: before its sweep, and after it.
func TestUnbegunRunListsAFailedWriteOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, time.Minute)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		target := stuckCanary{sim.New(sim.Config{}), func() {
			if err := os.Mkdir(filepath.Join(config.Dir, result.HTMLFile), 0o755); err != nil {
				t.Error(err)
			}
			interrupt()
		}}
		s := runChurn(t, Stops{Interrupt: ctx, Abort: t.Context()}, target, config)
		if s.Pods.Created != 0 || len(s.RunErrors) != 1 || !strings.Contains(s.RunErrors[0], result.HTMLFile) {
			t.Errorf("%d pods, and the run errors %q", s.Pods.Created, s.RunErrors)
		}
	})
}
