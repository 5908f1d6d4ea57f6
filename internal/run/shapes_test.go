package run

import (
	"context"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

func shapedConfig(t *testing.T, shape model.Shape, duration time.Duration) *Config {
	t.Helper()
	config := testConfig(t, shape.QPS, duration)
	config.Load.Shape = shape
	config.Record = filepath.Join(t.TempDir(), "run.jsonl")
	if shape.Background > 0 {
		background := scenario.Background(config.Plan.Mix[0].Scenario, scenario.BackgroundOptions{})
		config.Plan.Mix = append(config.Plan.Mix, scenario.Weighted{Scenario: background})
	}
	return config
}

func TestEachWaveIsTimed(t *testing.T) {
	for every, drained := range map[time.Duration]bool{30 * time.Second: true, 10 * time.Second: false} {
		inVirtualTime(t, every.String(), func(t *testing.T) {
			config := shapedConfig(t, model.Shape{Burst: 20, BurstEvery: model.Duration(every)}, 3*every)
			config.Load.Keep = new(1.0)
			s := runChurn(t, neverStops, sim.New(sim.Config{Pace: 500 * time.Millisecond, Boot: time.Second, Noise: 0.001}), config)
			wantVerdict(t, s, result.Pass, "60 pods")
			wantSameOnReplay(t, config, s)
			// The tenth pod begins to boot after 4.5 s, and the twentieth after 9.5 s.
			for _, w := range s.Waves.Each {
				if w.Kept != 20 || math.Abs(*w.HalfMs-5550) > 100 || math.Abs(*w.AllMs-10550) > 100 || w.Drained != drained || w.SentMs > 0 {
					t.Errorf("half %v, all %v: %+v", *w.HalfMs, *w.AllMs, w)
				}
			}
			if len(s.Waves.Each) != 3 || (s.Waves.Undrained == 0) != drained {
				t.Errorf("%+v", s.Waves)
			}
		})
	}
}

func TestWaveThatNeverStartsWholeHasNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := shapedConfig(t, model.Shape{Burst: 20}, 0)
		config.Load.Keep = new(1.0)
		s := runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.NeverStarts}), config)
		if wantVerdict(t, s, result.Fail, "stuck-starting"); s.Waves.Slowest.AllMs != nil || s.Waves.Slowest.HalfMs == nil || s.Waves.Undrained != 1 {
			t.Errorf("%+v", s.Waves)
		}
	})
}

func TestWaveBeyondTheCapIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := runChurn(t, neverStops, sim.New(sim.Config{}), shapedConfig(t, model.Shape{Burst: 200}, 0))
		if wantVerdict(t, s, result.Inconclusive, "a wave has 200 pods, and only"); s.Waves.Slowest.Slots != 200 || s.HeldBackBy[model.HeldByInFlightLimit] != s.Pods.HeldBack {
			t.Errorf("%+v, %v", s.Waves.Slowest, s.HeldBackBy)
		}
	})
}

func TestDriftTellsAShapeFromAging(t *testing.T) {
	const length = 12 * time.Minute
	for _, test := range []struct {
		name  string
		shape model.Shape
		aging time.Duration
		fires bool
	}{
		{name: "a ramp to the limit", shape: model.Shape{QPS: 0.5, RampTo: 2.3}},
		{name: "a wave in the last quarter", shape: model.Shape{QPS: 0.2, Burst: 60, BurstEvery: model.Duration(10 * time.Minute)}},
		{name: "many waves", shape: model.Shape{Burst: 10, BurstEvery: model.Duration(15 * time.Second)}},
		{name: "many waves on a node that ages", shape: model.Shape{Burst: 10, BurstEvery: model.Duration(15 * time.Second)}, aging: 40 * time.Second, fires: true},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			config := shapedConfig(t, test.shape, length)
			config.Load.Keep, config.Record = new(1.0), ""
			s := runChurn(t, neverStops, sim.New(sim.Config{Pace: 500 * time.Millisecond, Aging: test.aging}), config)
			if s.Fails("latency-drift") != test.fires {
				t.Errorf("%v", s.Reasons)
			}
			if test.shape.RampTo > 0 && (s.Ramp[9].Start.P50Ms < 3*s.Ramp[0].Start.P50Ms || math.Abs(s.Ramp[0].QPS-0.59) > 1e-9 || s.Ramp[0].Slots != 43) {
				t.Errorf("first: %+v; last: %+v", s.Ramp[0], s.Ramp[9])
			}
		})
	}
}

func TestBackgroundPodsComeFirstAndGoLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := shapedConfig(t, model.Shape{QPS: 2, Background: 60}, time.Minute)
		s := runChurn(t, neverStops, sim.New(sim.Config{}), config)
		wantVerdict(t, s, result.Pass, "no violation in 120 pods")
		wantSameOnReplay(t, config, s)
		if s.Settings.MaxInFlight != 40 || s.Rate.Achieved != 2 || s.Pods.BackgroundUp != 60 || s.RuledOut["background-down"].Of != 60 || s.Latency[model.StartLatency].Count > 20 || len(s.Settings.Mix) != 6 {
			t.Errorf("cap %d, %+v, %+v", s.Settings.MaxInFlight, s.Rate, s.Pods)
		}
		// The rows are in the order in which the pods went.
		for i, row := range podsOf(config.Dir)[1:] {
			createdAt := must(time.Parse(time.RFC3339, row[5])).Sub(s.StartedAt).Seconds()
			if isBackground := row[2] == model.BackgroundScenario; isBackground != (i >= 120) || isBackground != (createdAt < s.Rate.FillSeconds-0.001) {
				t.Fatalf("row %d: %v", i, row)
			}
		}
	})
}

func TestBackgroundAloneProvesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := shapedConfig(t, model.Shape{QPS: 2, Background: 60}, 20*time.Second)
		config.Load.DeleteAfter = &scenario.Range{}
		wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{}), config), result.Inconclusive, "only 0 of 40 pods reached a node")
		if _, err := Churn(neverStops, sim.New(sim.Config{}), shapedConfig(t, model.Shape{QPS: 2, Background: 110}, time.Minute)); err == nil || !strings.Contains(err.Error(), "no room for the churn") {
			t.Error(err)
		}
	})
}

func TestLoadBeginsThoughBackgroundPodsFailToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, begin := shapedConfig(t, model.Shape{QPS: 2, Background: 60}, time.Minute), time.Now()
		s := runChurn(t, neverStops, &flaky{sim.New(sim.Config{}), func(create func() (types.UID, error)) (types.UID, error) {
			if since := time.Since(begin); since > 0 && since < 1200*time.Millisecond {
				return "", context.DeadlineExceeded
			}
			return create()
		}}, config)
		wantVerdict(t, s, result.Inconclusive, "of the 60 background pods came up")
	})
}
