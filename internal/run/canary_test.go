package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

// defaultCanaryFails fails the canary of --versus none, with a message that does not name the flag.
type defaultCanaryFails struct {
	*sim.Cluster
	hasVersus bool
}

func (c defaultCanaryFails) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := c.Cluster.Preflight(ctx, plan)
	c.hasVersus = len(plan.Versus) > 0
	preflight.Session = c
	return preflight, err
}

func (c defaultCanaryFails) Canary(ctx context.Context) error {
	if c.hasVersus {
		return &cluster.VersusError{Class: model.NoRuntimeClass, Err: hint.Add(errors.New("no sandbox"), "Check the node")}
	}
	return c.Cluster.Canary(ctx)
}

func TestReproGoesOnWhereTheDefaultRuntimesCanaryFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faulty := sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}
		night := runRedNight(t, faulty, testConfig(t, 2, time.Minute))
		s := night.repro(defaultCanaryFails{Cluster: sim.New(faulty)}, result.Fail, "")
		if !slices.Contains(s.Notes, "the default runtime is not tried: no sandbox") {
			t.Errorf("notes: %q", s.Notes)
		}
	})
}

func TestCleanUpAfterAFailedCanaryIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		config := testConfig(t, 2, time.Minute)
		config.Terminal = report.NewTerminal(&screen)
		config.Plan.Versus = []string{model.NoRuntimeClass}
		_, err := Churn(neverStops, defaultCanaryFails{Cluster: sim.New(sim.Config{})}, config)
		if err == nil || !strings.HasSuffix(screen.String(), "cleaning up\n") {
			t.Errorf("%v, after:\n%s", err, &screen)
		}
	})
}
