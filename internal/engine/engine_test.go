package engine

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// runAtCost sends 1,000 pods/s for 10 s, with no cap, through a loop that takes cost for each observation.
func runAtCost(t *testing.T, cost time.Duration) (s *result.Summary, mostInFlight int) {
	t.Helper()
	const qps = 1000
	mix, err := scenario.Builtin().Mix([]string{"succeed"})
	if err != nil {
		t.Fatal(err)
	}
	target := sim.New(sim.Config{Nodes: 4, PodsPerNode: 100_000})
	found, err := target.Preflight(t.Context(), cluster.Plan{Mix: mix})
	if err != nil {
		t.Fatal(err)
	}
	load := Load{
		Load: workload.Load{
			Scenarios: found.Scenarios, Pacer: workload.Even(qps, 10*time.Second), Workers: 128, MaxInFlight: 1e6,
			Planner: workload.Mix(found.Scenarios, workload.Aimed(1), rand.New(rand.NewPCG(1, 1))),
		},
		API: target, Watches: target.Sources(), OutageLimit: time.Minute,
		Judge: model.JudgeConfig{
			Version: model.RecordingVersion, Scenarios: map[string]model.Expect{"succeed": mix[0].Expect},
			StartTimeout: model.Duration(time.Minute), DeleteTimeout: model.Duration(time.Minute),
		},
		Info: model.RunInfo{Kind: model.Churn, QPS: qps, Settings: model.Settings{MinRate: 0.95, MaxInFlight: 1e6}},
	}
	r, err := Run(t.Context(), load, Observer{
		Observed: func(o *model.Observation) {
			if o.Kind != model.SlotMissed {
				time.Sleep(cost)
			}
		},
		Ticked: func(status Status) bool {
			mostInFlight = max(mostInFlight, status.InFlight())
			return false
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return &r.Summary, mostInFlight
}

func TestStarvedLoopHoldsSlotsBackAndDoesNotGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy, usual := runAtCost(t, 0)
		if healthy.Pods.HeldBack > 0 {
			t.Errorf("with time to spare, it held back %v", healthy.HeldBackBy)
		}
		starved, most := runAtCost(t, 200*time.Microsecond)
		if 4*most > 5*usual || starved.HeldBackBy[model.HeldByAPI] > 0 || starved.Verdict != result.Inconclusive || verdict.LimitedBy(starved) != result.LimitGenerator || len(starved.Anomalies) > 0 {
			t.Errorf("%d pods in flight, against %d; held back: %v; %s, since %q", most, usual, starved.HeldBackBy, starved.Verdict, starved.Reasons)
		}
	})
}
