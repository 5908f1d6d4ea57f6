package run

import (
	"context"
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
