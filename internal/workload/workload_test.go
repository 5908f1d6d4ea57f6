package workload

import (
	"math"
	"slices"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func kinds() []PreparedScenario {
	return []PreparedScenario{
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "usual"}, Weight: 3}},
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "probed", Delete: scenario.Delete{Keep: 0.5}}, Weight: 1}},
	}
}

func deal(seed int64, n int) []plan {
	p := newPlanner(&Config{Scenarios: kinds(), Seed: seed})
	plans := make([]plan, n)
	for i := range plans {
		plans[i] = p.next()
	}
	return plans
}

func TestSharesOfScenariosAndFates(t *testing.T) {
	counts := map[string]map[fate]float64{"usual": {}, "probed": {}}
	for _, p := range deal(1, 40_000) {
		counts[p.kind.Name][p.fate]++
	}
	usual, probed := counts["usual"], counts["probed"]
	if math.Abs(usual[kept]-4500) > 1 || math.Abs(probed[kept]-5000) > 1 || math.Abs(usual[afterCreate]-600) > 75 {
		t.Errorf("fates: %v", counts)
	}
}

func TestShortRunsKeepPodsToo(t *testing.T) {
	for seed := range int64(20) {
		if deal(seed, 1)[0].fate != kept {
			t.Errorf("with seed %d the first pod is not kept", seed)
		}
	}
}

func TestSeedRepeatsThePlan(t *testing.T) {
	same := func(a, b plan) bool { return a.kind.Name == b.kind.Name && a.fate == b.fate && a.aim == b.aim }
	if !slices.EqualFunc(deal(1, 100), deal(1, 100), same) || slices.EqualFunc(deal(1, 100), deal(2, 100), same) {
		t.Error("the plan must follow from the seed, and from nothing else")
	}
}

func TestScheduleHasExactlyItsSlots(t *testing.T) {
	for qps, want := range map[float64]int{0.001: 1, 0.3: 18, 3: 180, 7: 420, 3000: 180_000} {
		config := Config{Scenarios: kinds(), QPS: qps, Duration: time.Minute, Workers: 1, MaxInFlight: 1}
		start, slots := time.Unix(0, 0), 0
		d := NewDriver(config, NewPools(nil, config, nil), start, func(model.Hold) { slots++ })
		for now := start; d.Loading(); {
			now = d.Advance(now)
		}
		if slots != want {
			t.Errorf("%v pods/s gave %d slots in a minute, want %d", qps, slots, want)
		}
	}
}

func TestStalledGeneratorCountsWhatItMissed(t *testing.T) {
	config := Config{Scenarios: kinds(), QPS: 10, Workers: 100, MaxInFlight: 1000}
	start, holds := time.Unix(0, 0), map[model.Hold]int{}
	NewDriver(config, NewPools(nil, config, nil), start, func(hold model.Hold) { holds[hold]++ }).Advance(start.Add(10*time.Second + time.Millisecond))
	if holds[""] != 5 || holds[model.HeldByGenerator] != 96 {
		t.Errorf("slots: %v", holds)
	}
}

func TestDeletesDoNotWaitBehindCreates(t *testing.T) {
	config := Config{Scenarios: kinds(), QPS: 2, Workers: 1, MaxInFlight: 100, DeleteAfter: &scenario.Range{Min: time.Second, Max: time.Second}}
	start, pools := time.Unix(0, 0), NewPools(nil, config, nil)
	d := NewDriver(config, pools, start, func(model.Hold) {})
	d.Advance(start)
	name := (<-pools.creates).request.Name
	d.Reached(model.Created, &model.PodState{Name: name, UID: "1"}, start)
	if d.Advance(start.Add(time.Second)); len(pools.creates) != cap(pools.creates) || len(pools.deletes) != 1 {
		t.Fatalf("%d creates and %d deletes wait", len(pools.creates), len(pools.deletes))
	}
	if job := <-pools.deletes; job.request.Name != name || job.request.UID != "1" {
		t.Errorf("the delete is for %+v", job.request)
	}
}

func TestLatePodIsDeletedAtOnce(t *testing.T) {
	config := Config{Scenarios: kinds(), QPS: 1, Workers: 1, MaxInFlight: 1}
	config.Scenarios[1].Delete.GraceSeconds = new(int64(1))
	start, pools := time.Unix(0, 0), NewPools(nil, config, nil)
	d := NewDriver(config, pools, start, func(model.Hold) {})
	state := &model.PodState{Name: "late", Scenario: "probed", Late: true}
	for _, milestone := range []model.Milestone{model.Created, model.Bound, model.Started, model.ReadyForActions} {
		d.Reached(milestone, state, start)
	}
	if d.Advance(start); len(pools.actions) > 0 || len(pools.deletes) != 1 || *(<-pools.deletes).grace != 1 {
		t.Error("it must only be deleted, with its scenario's grace period")
	}
}
