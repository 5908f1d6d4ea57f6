package workload

import (
	"math"
	"slices"
	"testing"
	"time"

	"podchurn/internal/pod"
	"podchurn/internal/scenario"
)

func kinds() []Kind {
	return []Kind{
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "usual"}, Weight: 3}},
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "probed", Delete: scenario.Delete{Keep: 0.5}}, Weight: 1}},
	}
}

func deal(seed int64, n int) []plan {
	p := newPlanner(&Config{Kinds: kinds(), Seed: seed})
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
		config := Config{Kinds: kinds(), QPS: qps, Duration: time.Minute, Workers: 1, MaxInFlight: 1}
		start, slots := time.Unix(0, 0), 0
		d := NewDriver(config, NewPools(nil, config, nil), start, func(pod.Hold) { slots++ })
		for now := start; d.Loading(); {
			now = d.Advance(now)
		}
		if slots != want {
			t.Errorf("%v pods/s gave %d slots in a minute, want %d", qps, slots, want)
		}
	}
}

func TestStalledGeneratorCountsWhatItMissed(t *testing.T) {
	config := Config{Kinds: kinds(), QPS: 10, Workers: 100, MaxInFlight: 1000}
	start, holds := time.Unix(0, 0), map[pod.Hold]int{}
	NewDriver(config, NewPools(nil, config, nil), start, func(hold pod.Hold) { holds[hold]++ }).Advance(start.Add(10*time.Second + time.Millisecond))
	if holds[""] != 5 || holds[pod.HeldByGenerator] != 96 {
		t.Errorf("slots: %v", holds)
	}
}

func TestDeletesDoNotWaitBehindCreates(t *testing.T) {
	config := Config{Kinds: kinds(), QPS: 2, Workers: 1, MaxInFlight: 100, DeleteAfter: &scenario.Range{Min: time.Second, Max: time.Second}}
	start, pools := time.Unix(0, 0), NewPools(nil, config, nil)
	d := NewDriver(config, pools, start, func(pod.Hold) {})
	d.Advance(start)
	name := (<-pools.creates).request.Name
	d.Reached(pod.Created, &pod.Life{Name: name, UID: "1"}, start)
	if d.Advance(start.Add(time.Second)); len(pools.creates) != cap(pools.creates) || len(pools.deletes) != 1 {
		t.Fatalf("%d creates and %d deletes wait", len(pools.creates), len(pools.deletes))
	}
	if job := <-pools.deletes; job.request.Name != name || job.request.UID != "1" {
		t.Errorf("the delete is for %+v", job.request)
	}
}

func TestLatePodIsDeletedAtOnce(t *testing.T) {
	config := Config{Kinds: kinds(), QPS: 1, Workers: 1, MaxInFlight: 1}
	config.Kinds[1].Delete.GraceSeconds = new(int64(1))
	start, pools := time.Unix(0, 0), NewPools(nil, config, nil)
	d := NewDriver(config, pools, start, func(pod.Hold) {})
	life := &pod.Life{Name: "late", Scenario: "probed", Late: true}
	for _, milestone := range []pod.Milestone{pod.Created, pod.Bound, pod.Started, pod.ReadyForActions} {
		d.Reached(milestone, life, start)
	}
	if d.Advance(start); len(pools.actions) > 0 || len(pools.deletes) != 1 || *(<-pools.deletes).grace != 1 {
		t.Error("it must only be deleted, with its scenario's grace period")
	}
}
