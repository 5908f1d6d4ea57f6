package run

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

func autoConfig(t *testing.T, length time.Duration) *Config {
	config := testConfig(t, 0, length)
	config.Load.AutoRate = &model.AutoRate{}
	config.Load.Workers = 128
	config.Plan.StartTimeout = 5 * time.Minute
	config.DeleteTimeout = 5 * time.Minute
	return config
}

func TestAutoRateHolds(t *testing.T) {
	for _, test := range []struct {
		name        string
		cluster     sim.Config
		maxInFlight int
		length      time.Duration
		// The chosen rate must lie between these.
		lowest, highest float64
	}{
		{name: "a small node", cluster: sim.Config{Pace: 300 * time.Millisecond}, length: 2 * time.Minute, lowest: 1.1, highest: 2.7},
		{name: "slow VMs", cluster: sim.Config{Pace: 3 * time.Second, Boot: 8 * time.Second}, length: 20 * time.Minute, lowest: 0.11, highest: 0.27},
		{name: "room for two", cluster: sim.Config{Boot: 8 * time.Second}, maxInFlight: 2, length: 20 * time.Minute, lowest: 0.07, highest: 0.2},
		{name: "a pool", cluster: sim.Config{Nodes: 16, Pace: time.Second}, length: 30 * time.Second, lowest: 5, highest: 13},
	} {
		for seed := range int64(3) {
			inVirtualTime(t, fmt.Sprint(test.name, ", seed ", seed), func(t *testing.T) {
				config := autoConfig(t, test.length)
				config.Load.MaxInFlight = test.maxInFlight
				config.Load.Seed = seed
				test.cluster.Seed = seed
				began := time.Now()
				s := runChurn(t, neverStops, sim.New(test.cluster), config)
				wantVerdict(t, s, result.Pass, "")
				searched := s.StartedAt.Sub(began)
				if qps := s.Rate.Requested; qps < test.lowest || qps > test.highest || searched > 6*time.Minute {
					t.Errorf("it chose %g after %s: %+v", qps, searched, s.Settings.AutoRate)
				}
				if rows := len(podsOf(config.Dir)) - 1; rows != s.Pods.Created || s.Pods.Created != s.Pods.Slots {
					t.Errorf("%d rows for %+v", rows, s.Pods)
				}
			})
		}
	}
}

func TestViolationDuringTheRateSearchFailsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := autoConfig(t, time.Hour)
		s := runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}), config)
		wantVerdict(t, s, result.Fail, "raw-signal-exit")
		if stored := must(result.Load(config.Dir)); len(stored.Findings) == 0 || s.Rate.Requested != 0 || s.Pods.Leftover > 0 {
			t.Errorf("%d findings, %+v, %+v", len(stored.Findings), s.Rate, s.Pods)
		}
	})
}

func TestRateSearchEndsOnlyFarOverAnAcceptedRate(t *testing.T) {
	const rule = "raw-signal-exit"
	for name, test := range map[string]struct {
		allow map[string]float64
		known []model.KnownIssue
		want  result.Verdict
	}{
		"within --allow": {allow: map[string]float64{rule: 1}, want: result.Pass},
		"over --allow":   {allow: map[string]float64{rule: 0.01}, want: result.Fail},
		"within --known": {known: []model.KnownIssue{{Rule: rule, Rate: new(1.0)}}, want: result.Pass},
		"over --known":   {known: []model.KnownIssue{{Rule: rule, Rate: new(0.01)}}, want: result.Fail},
	} {
		inVirtualTime(t, name, func(t *testing.T) {
			config := autoConfig(t, 10*time.Second)
			config.Load.MaxInFlight = 8
			config.Allow = test.allow
			config.Known = test.known
			s := runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9, FaultEvery: 1}), config)
			wantVerdict(t, s, test.want, "")
			hasSoaked := s.Rate.Requested > 0
			isNoted := strings.Contains(strings.Join(s.Notes, "\n"), "the search of --qps auto saw raw-signal-exit in")
			if hasSoaked != (test.want == result.Pass) || isNoted != hasSoaked {
				t.Errorf("%+v: %q", s.Rate, s.Notes)
			}
		})
	}
}

func TestRateSearchOfSlowPodsRunsOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := autoConfig(t, 10*time.Minute)
		began := time.Now()
		s := runChurn(t, neverStops, sim.New(sim.Config{Boot: 2 * time.Minute}), config)
		if searched := s.StartedAt.Sub(began); searched > 20*time.Minute || !strings.Contains(strings.Join(s.Notes, "\n"), "ran out of time") {
			t.Errorf("after %s: %q", searched, s.Notes)
		}
	})
}

func TestInterruptedRateSearchIsNoPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupt, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		stops := Stops{Interrupt: interrupt, Abort: context.Background()}
		s := runChurn(t, stops, sim.New(sim.Config{}), autoConfig(t, time.Hour))
		if wantVerdict(t, s, result.Inconclusive, "so there was no soak"); !s.Interrupted || s.Pods.Created == 0 || s.Pods.Leftover > 0 {
			t.Errorf("%+v", s.Pods)
		}
	})
}

func TestAgentsAreCalledThroughoutTheRateSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := autoConfig(t, time.Minute)
		config.Plan.AgentIdle = time.Minute
		target := newAgentCluster(sim.Config{Events: true, Pace: time.Second})
		lastCall := time.Now()
		var mu sync.Mutex
		target.isLost = func() bool {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(lastCall) < config.Plan.AgentIdle {
				lastCall = time.Now()
				return false
			}
			return true
		}
		wantVerdict(t, runChurn(t, neverStops, target, config), result.Pass, "")
	})
}
