package workload

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func scenarios() []PreparedScenario {
	return []PreparedScenario{
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "usual"}, Weight: 3}},
		{Weighted: scenario.Weighted{Scenario: &scenario.Scenario{Name: "probed", Delete: scenario.Delete{Keep: 0.5}}, Weight: 1}},
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func planned(seed, n int) []model.Plan {
	next, plans := Mix(scenarios(), Aimed(DefaultKeep), seeded(seed)), make([]model.Plan, n)
	for i := range plans {
		plans[i], _ = next()
	}
	return plans
}

var start = time.Unix(0, 0)

// drive returns a driver whose calls stay in their pools, and the slots that it misses.
func drive(load Load) (*Driver, *Pools, map[model.Hold]int) {
	if load.Scenarios == nil {
		load.Scenarios = scenarios()
	}
	if load.Planner == nil {
		load.Planner = Mix(load.Scenarios, Aimed(DefaultKeep), seeded(0))
	}
	pools, missed := NewPools(nil, load, nil), map[model.Hold]int{}
	return NewDriver(load, pools, start, func(o model.Observation) { missed[o.Hold]++ }), pools, missed
}

func TestSharesOfScenariosAndDeletes(t *testing.T) {
	counts := map[string]map[model.DeleteTrigger]float64{"usual": {}, "probed": {}}
	for _, p := range planned(1, 40_000) {
		counts[p.Scenario][p.Delete.After]++
	}
	usual, probed := counts["usual"], counts["probed"]
	if math.Abs(usual[model.AfterSettled]-4500) > 1 || math.Abs(probed[model.AfterSettled]-5000) > 1 || math.Abs(usual[model.AfterCreate]-600) > 75 {
		t.Errorf("deletes: %v", counts)
	}
}

func TestShortRunsKeepPodsToo(t *testing.T) {
	for seed := range 20 {
		if !planned(seed, 1)[0].Delete.IsKept() {
			t.Errorf("with seed %d the first pod is not kept", seed)
		}
	}
}

func TestSeedRepeatsThePlan(t *testing.T) {
	if first := planned(1, 100); !slices.Equal(first, planned(1, 100)) || slices.Equal(first, planned(2, 100)) {
		t.Error("the plan must follow from the seed, and from nothing else")
	}
}

func TestStoredPlansRunAgainInTheirVariant(t *testing.T) {
	variants := []PreparedScenario{scenarios()[0], scenarios()[0]}
	variants[0].Template, variants[1].Variant, variants[1].Template = &corev1.Pod{}, "runc", &corev1.Pod{}
	var plans []model.Plan
	const stored = `[{"scenario":"usual","variant":"runc","delete":{"after":"binding","aim":0.5}},{"scenario":"usual","delete":{"after":"settled"}}]`
	if err := json.Unmarshal([]byte(stored), &plans); err != nil {
		t.Fatal(err)
	}
	d, pools, _ := drive(Load{Scenarios: variants, Pacer: Closed(10), Planner: Repeat(plans, 1), Workers: 9, MaxInFlight: 9, StartGuess: 8 * time.Second})
	if d.Advance(start.Add(time.Second / 2)); d.Loading() || len(pools.creates) != 2 {
		t.Fatalf("%d creates", len(pools.creates))
	}
	first, second := <-pools.creates, <-pools.creates
	if first.template != variants[1].Template || second.template != variants[0].Template || *first.request.Plan != plans[0] || !second.request.Kept {
		t.Errorf("sent %+v and %+v", first.request, second.request)
	}
	state := &model.PodState{Name: first.request.Name}
	d.Reached(model.Created, state, start)
	if d.Reached(model.Bound, state, start); d.Advance(start.Add(time.Second)).Sub(start) != 4*time.Second {
		t.Error("the delete is not aimed at half of a start")
	}
}

func TestScheduleHasExactlyItsSlots(t *testing.T) {
	for qps, want := range map[float64]int{0.001: 1, 0.3: 18, 3: 180, 7: 420, 3000: 180_000} {
		pacer, slots := Even(qps, time.Minute), 0
		slot, ok := pacer.Next()
		for ; ok; slot, ok = pacer.Next() {
			slots++
		}
		if slots != want || slot.Due != time.Minute {
			t.Errorf("%v pods/s gave %d slots in %s, want %d", qps, slots, slot.Due, want)
		}
	}
}

func TestStalledGeneratorCountsWhatItMissed(t *testing.T) {
	d, pools, missed := drive(Load{Pacer: Even(10, 0), Workers: 100, MaxInFlight: 1000})
	if d.Advance(start.Add(10*time.Second + time.Millisecond)); len(pools.creates) != 5 || missed[model.HeldByGenerator] != 96 {
		t.Errorf("%d creates; missed: %v", len(pools.creates), missed)
	}
}

func TestLoopThatIsBehindHoldsSlotsBack(t *testing.T) {
	for qps, waiting := range map[float64]int{100: 50, 50_000: maxHeldSlots} {
		d, pools, missed := drive(Load{Pacer: Even(qps, 0), Workers: 100, MaxInFlight: 1e6})
		now := start.Add(time.Second + time.Microsecond)
		d.HoldUntil(now.Add(time.Microsecond))
		if next := d.Advance(now); next.Sub(now) != time.Microsecond || len(pools.creates) > 0 || missed[model.HeldByGenerator] != int(qps)+1-waiting {
			t.Errorf("%v pods/s: %d creates, the next in %s; missed: %v", qps, len(pools.creates), next.Sub(now), missed)
		}
		if d.Advance(now.Add(time.Microsecond)); len(pools.creates) != waiting {
			t.Errorf("%v pods/s: %d creates followed the hold, want %d", qps, len(pools.creates), waiting)
		}
	}
}

func TestBurstAfterAHoldIsNotBlamedOnTheAPIServer(t *testing.T) {
	d, pools, missed := drive(Load{Pacer: Even(100, 0), Workers: 1, MaxInFlight: 10})
	now := start.Add(200 * time.Millisecond)
	d.HoldUntil(now)
	if d.Advance(now.Add(-time.Millisecond)); len(pools.creates) > 0 {
		t.Fatal("it sent creates while it was held")
	}
	if d.Advance(now.Add(time.Millisecond)); missed[model.HeldByGenerator] != 10 || missed[model.HeldByAPI] != 1 {
		t.Errorf("of 20 slots that were held and 1 that was not, with room for 10, it missed %v", missed)
	}
}

func TestWavesWaitForAHoldToo(t *testing.T) {
	d, pools, _ := drive(Load{Pacer: &wavePacer{shape: model.Shape{Burst: 5}, length: time.Minute}, Shape: model.Shape{Burst: 5}, Workers: 9, MaxInFlight: 9})
	until := start.Add(20 * time.Millisecond)
	if d.HoldUntil(until); !d.Advance(start).Equal(until) || len(pools.creates) > 0 {
		t.Errorf("%d creates during the hold", len(pools.creates))
	}
	if d.Advance(until); len(pools.creates) != 5 {
		t.Errorf("%d creates after it", len(pools.creates))
	}
}

func TestDeleteWaitsOnlyForACreateThatIsNear(t *testing.T) {
	for after, want := range map[time.Duration]time.Duration{96 * time.Millisecond: 100 * time.Millisecond, 94 * time.Millisecond: 94 * time.Millisecond} {
		d, pools, _ := drive(Load{Pacer: Even(10, 0), Planner: Mix(scenarios(), AfterCreate(scenario.Range{Min: after, Max: after}, 0), seeded(0)), Workers: 1, MaxInFlight: 9})
		d.Advance(start)
		d.Reached(model.Created, &model.PodState{Name: (<-pools.creates).request.Name}, start)
		if got := d.Advance(start).Sub(start); got != want {
			t.Errorf("a delete that is due after %s is sent after %s", after, got)
		}
	}
}

func TestClosedLoadMissesNoSlot(t *testing.T) {
	d, pools, missed := drive(Load{Pacer: Closed(10), Workers: 5, MaxInFlight: 2})
	if d.Advance(start.Add(time.Minute)); len(pools.creates) != 2 || len(missed) > 0 {
		t.Errorf("%d creates; missed: %v", len(pools.creates), missed)
	}
}

func TestDeletesDoNotWaitBehindCreates(t *testing.T) {
	d, pools, _ := drive(Load{Pacer: Even(2, 0), Planner: Mix(scenarios(), AfterCreate(scenario.Range{Min: time.Second, Max: time.Second}, 0), seeded(0)), Workers: 1, MaxInFlight: 100})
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
	load := Load{Scenarios: scenarios(), Pacer: Even(1, 0), Workers: 1, MaxInFlight: 1}
	load.Scenarios[1].Delete.GraceSeconds = new(int64(1))
	d, pools, _ := drive(load)
	state := &model.PodState{Name: "late", Scenario: "probed", Late: true}
	for _, milestone := range []model.Milestone{model.Created, model.Bound, model.Started, model.ReadyForActions} {
		d.Reached(milestone, state, start)
	}
	if d.Advance(start); len(pools.actions) > 0 || len(pools.deletes) != 1 || *(<-pools.deletes).grace != 1 {
		t.Error("it must only be deleted, with its scenario's grace period")
	}
}

func TestFaultsLeaveTheOtherPodsAsTheyWere(t *testing.T) {
	next, counts := WithFaults(Mix(scenarios(), Aimed(DefaultKeep), seeded(1)), scenarios(), map[model.Fault]float64{model.KillVM: 0.02, model.KillShim: 0.3}, nil, seeded(2)), map[model.Fault]float64{}
	for _, plain := range planned(1, 1000) {
		plan, _ := next()
		if counts[plan.Chaos.Fault]++; plan.Scenario != plain.Scenario || plan.Chaos.Fault == "" && plan != plain || plan.Chaos.Fault != "" && !plan.Delete.IsKept() {
			t.Fatalf("%+v became %+v", plain, plan)
		}
	}
	if math.Abs(counts[model.KillVM]-20) > 1 || math.Abs(counts[model.KillShim]-300) > 1 {
		t.Errorf("faults: %v", counts)
	}
}

func TestDeleteWaitsUntilADeathHasShown(t *testing.T) {
	plan := model.Plan{Scenario: "usual", Delete: model.DeletePlan{After: model.AfterSettled}, Chaos: model.FaultPlan{Fault: model.KillVM, While: model.WhileRunning}}
	d, pools, _ := drive(Load{Pacer: Closed(1), Planner: Repeat([]model.Plan{plan}, 1), Workers: 1, MaxInFlight: 1})
	d.Advance(start)
	state := &model.PodState{Name: (<-pools.creates).request.Name, Met: true}
	d.Reached(model.Created, state, start)
	d.Reached(model.Bound, state, start)
	d.Requested(model.InjectFault, state, start)
	d.Reached(model.Settled, state, start)
	if d.Advance(start.Add(time.Hour)); len(pools.faults) != 1 || len(pools.deletes) > 0 {
		t.Fatalf("%d faults and %d deletes", len(pools.faults), len(pools.deletes))
	}
	d.Reached(model.FaultOver, state, start.Add(time.Hour))
	if d.Advance(start.Add(time.Hour)); len(pools.deletes) != 1 {
		t.Error("the pod is never deleted")
	}
}

func TestOwnPodIsKeptUntilItIsReady(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pod.yaml")
	if err := os.WriteFile(path, []byte("{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {containers: [{name: app, image: app}]}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	templates, err := scenario.ReadTemplates([]string{path}, scenario.TemplateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	own := []PreparedScenario{{Weighted: scenario.Weighted{Scenario: templates.Catalog[0], Weight: 1}}}
	const patience = 5 * time.Minute
	d, pools, _ := drive(Load{
		Scenarios: own, Pacer: Closed(1), Planner: Repeat(Each(own, model.DeletePlan{After: model.AfterSettled}), 2), Workers: 2, MaxInFlight: 4, ReadyTimeout: patience,
	})
	var states []*model.PodState
	for i := range 2 {
		d.Advance(start.Add(time.Duration(i) * time.Second))
		states = append(states, &model.PodState{Name: (<-pools.creates).request.Name, Met: true, AwaitsReady: true})
		for _, milestone := range []model.Milestone{model.Created, model.Bound, model.Settled} {
			d.Reached(milestone, states[i], start)
		}
	}
	// The first fills the quarter of the cap that may wait for long.
	later := start.Add(model.ReadyTimeout)
	if next := d.Advance(later); len(pools.deletes) != 1 || (<-pools.deletes).request.Name != states[1].Name || next.Sub(start) != patience {
		t.Fatalf("the next delete is after %s", next.Sub(start))
	}
	d.Reached(model.ReadyOver, states[0], later)
	if d.Advance(later); len(pools.deletes) != 1 {
		t.Error("it is still kept")
	}
}

func TestFaultAimedAtAStageWaitsForAPodThatGetsThere(t *testing.T) {
	mix := scenarios()
	shares := map[model.Fault]float64{model.KillVirtiofsd: 0.1}
	for _, stage := range model.FaultStages {
		stages := map[model.Fault]model.FaultStage{model.KillVirtiofsd: stage}
		next := WithFaults(Mix(mix, Aimed(DefaultKeep), seeded(1)), mix, shares, stages, seeded(2))
		faults := 0
		for range 1000 {
			plan, _ := next()
			if plan.Chaos.Fault == "" {
				continue
			}
			faults++
			if plan.Chaos.While != stage || stage != model.WhileStarting && !scenarioOf(mix, plan).MayRunOn() {
				t.Fatalf("aimed at %s: %+v", stage, plan)
			}
		}
		if faults < 99 || faults > 101 {
			t.Errorf("aimed at %s, %d of 1000 pods got the fault", stage, faults)
		}
	}
}
