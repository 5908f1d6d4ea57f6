package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/model"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestBoundsMatchTheTables(t *testing.T) {
	for _, want := range []Rate{
		{Pods: 0, Of: 90_000, Low: 0, High: 0.0000333},
		{Pods: 5, Of: 100, Low: 0.01643, High: 0.11283},
		{Pods: 10, Of: 10, Low: 0.69150, High: 1},
		{Pods: 0, Of: 0, Low: 0, High: 1},
	} {
		if got := RateOf(want.Pods, want.Of); math.Abs(got.Low-want.Low) > want.Low/1000 || math.Abs(got.High-want.High) > want.High/1000 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestShardsMergeExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole, shards := NewTally(epoch, nil, 0, 0), []*Tally{NewTally(epoch, nil, 0, 0), NewTally(epoch, nil, 0, 0)}
	for i := range 2000 {
		state := &model.PodState{Node: []string{"a", "b", "c"}[i%3], Scenario: "kill", Rules: []string{"any"}}
		took := time.Duration(random.ExpFloat64() * float64(time.Second))
		for _, tally := range []*Tally{whole, shards[i%2]} {
			tally.Observe(&model.Observation{Kind: model.SlotMissed, Hold: model.HeldByInFlightLimit})
			tally.Reached(model.Created, state)
			tally.Reached(model.Bound, state)
			tally.Measured(model.StartLatency, state, took)
			tally.Covered(model.CoverageChange{Rule: "false-success", Count: 1}, state)
			// Only one shard ever trips the rule.
			if i%100 == 0 {
				tally.Tripped(&model.Finding{Rule: "false-success", Severity: model.Violation}, state)
			}
		}
	}
	merged := NewCounts()
	for _, shard := range shards {
		if err := merged.Add(new(shard.Snapshot()())); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(whole.Snapshot()(), merged); diff != "" || merged.Anomalies["false-success"].ByNode["a"].Of != 667 {
		t.Errorf("(-whole +merged):\n%s", diff)
	}
}

func threshold(t *testing.T, text string) Threshold {
	t.Helper()
	parsed, err := ParseThreshold(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestThresholds(t *testing.T) {
	// An hour of ten fast pods a minute, but for six slow ones that straddle the half hour.
	want := map[string]Outcome{
		"start.p99<5s": Held, "start.p99.5<5s": Broken, "start.max<9s": Broken, "start.max<=9s": Held, "start.p50 < 1s": Broken,
		"start.p95<5s@10m": Broken, "start.p90<5s@10m": Held, "start.p99<5s@2h": Held, "terminate.p99<1s": NoSamples,
		"anomalies<2%": Held, "anomalies<0.01": Broken, "anomalies<2%@10m": Broken, "anomalies<=0": Broken, "apiErrors<1%": Held, "apiErrors<=0@1m": Broken,
	}
	for text, outcome := range want {
		tally := NewTally(epoch, []Threshold{threshold(t, text)}, 0, 0)
		tally.Observe(&model.Observation{Kind: model.CallFailed, Failure: &model.Failure{Verb: "create", Cause: model.Throttled}})
		for i := range 600 {
			state, took := &model.PodState{Rules: []string{"any"}}, time.Second
			tally.Observe(&model.Observation{Kind: model.CreateAnswered})
			if tally.Reached(model.Created, state); i >= 297 && i < 303 {
				took = 9 * time.Second
				tally.Tripped(&model.Finding{Rule: "container-lost", Severity: model.Warning}, state)
			}
			if tally.Measured(model.StartLatency, state, took); i%10 == 9 {
				tally.Roll(epoch.Add(time.Duration(i+1) * 6 * time.Second))
			}
		}
		if got := tally.Thresholds()[0]; got.Outcome != outcome {
			t.Errorf("%s: %+v, want %s", text, got, outcome)
		}
	}
}

func TestAnomalyThresholdIsOfTheClassUnderTest(t *testing.T) {
	tally := NewTally(epoch, []Threshold{threshold(t, "anomalies<1%")}, 0, 0)
	tally.SetClasses([]string{"kata", "none"})
	for variant, anomalous := range map[string]int{"": 3, "none": 1} {
		for i := range 200 {
			state := &model.PodState{Plan: model.Plan{Variant: variant}, Rules: []string{"container-lost"}}
			if tally.Reached(model.Created, state); i < anomalous {
				tally.Tripped(&model.Finding{Rule: "container-lost", Severity: model.Warning}, state)
			}
		}
	}
	if got := tally.Thresholds()[0]; got.Outcome != Broken || got.Over != 3 || got.Samples != 200 {
		t.Errorf("%+v", got)
	}
}

func TestAPercentageIsTheRateThatItNames(t *testing.T) {
	for pods := range 1001 {
		text := fmt.Sprintf("%d.%d%%", pods/10, pods%10)
		if share, err := ParseShare(text); err != nil || share != RateOf(pods, 1000).Rate {
			t.Errorf("%s is %v (%v)", text, share, err)
		}
	}
}

func TestBadThresholds(t *testing.T) {
	for _, text := range []string{"start", "start<5s", "start.p99>5s", "start.p0<5s", "start.p101<5s", "start.p99<5", "boot.p99<5s", "anomalies<0", "anomalies<200%", "anomalies.p99<1%", "start.p99<5s@soon"} {
		if _, err := ParseThreshold(text); err == nil || !strings.Contains(err.Error(), "write it like") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDriftNeedsBothSizes(t *testing.T) {
	for name, test := range map[string]struct {
		latency func(done float64) float64
		rose    bool
	}{
		"doubles":                 {latency: func(done float64) float64 { return 2 + 4*done }, rose: true},
		"triples, by very little": {latency: func(done float64) float64 { return 0.1 + 0.6*done }},
		"seconds, of many":        {latency: func(done float64) float64 { return 30 + 5*done }},
		"warms up":                {latency: func(done float64) float64 { return min(0.5+50*done, 5) }},
		"one late spike":          {latency: func(done float64) float64 { return 1 + 20*float64(oneIf(done > 0.8 && done < 0.95)) }},
	} {
		trends := Trends{}
		const samples = 3 * seriesSize
		for i := range samples {
			trends.Add("a", model.StartLatency, time.Duration(i)*time.Second, time.Duration(test.latency(float64(i)/samples)*float64(time.Second)))
		}
		if drifts := trends.Drifts(samples * time.Second); len(drifts) != 2 || drifts[0].Rose != test.rose || drifts[1].Rose != test.rose {
			t.Errorf("%s: %+v", name, drifts)
		}
	}
}

// Each node has moods that last for minutes, so that noise alone often clears the size that a rise must have.
func TestManyNodesRarelyTripDrift(t *testing.T) {
	const nodes, samples, length = 50, 200, 30 * time.Minute
	driftsOf := func(seed uint64, aging float64) []Drift {
		random, trends := rand.New(rand.NewPCG(seed, 0)), Trends{}
		var moods [nodes]float64
		for i := range samples {
			for node := range moods {
				moods[node] = 0.5*moods[node] + 0.6*random.NormFloat64()
				took := 4 * math.Exp(moods[node])
				if node == 0 {
					took += aging * float64(i) / samples
				}
				for _, latency := range []model.Latency{model.StartLatency, model.TerminateLatency} {
					trends.Add(strconv.Itoa(node), latency, length*time.Duration(i)/samples, time.Duration(took*float64(time.Second)))
				}
			}
		}
		drifts := trends.Drifts(length)
		if len(drifts) != 2*(nodes+1) {
			t.Fatalf("only %d trends were tested", len(drifts))
		}
		return slices.DeleteFunc(drifts, func(d Drift) bool { return !d.Rose })
	}
	fired := 0
	for seed := range uint64(200) {
		fired += min(len(driftsOf(seed, 0)), 1)
	}
	if t.Logf("drift fired in %d of 200 steady runs", fired); fired > 2 {
		t.Fail()
	}
	if rose := driftsOf(0, 60); len(rose) != 2 || rose[0].Node != "0" {
		t.Errorf("with one aging node: %+v", rose)
	}
}
