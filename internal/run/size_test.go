package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/capacity"
	"podchurn/internal/cluster"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

func sizeConfig(t *testing.T) *Config {
	t.Helper()
	config := testConfig(t, 50, 0)
	config.Plan.Mix = []scenario.Weighted{{Scenario: scenario.Job(time.Second, time.Minute), Weight: 1}, {Scenario: scenario.Resident(), Weight: 1}}
	config.Thresholds, config.FailFast = []stats.Threshold{must(stats.ParseThreshold("start.p99<5s"))}, true
	return config
}

var usualSizing = capacity.Options{MaxQPS: 50, Job: time.Second, Hold: time.Minute}

func runSize(t *testing.T, stops Stops, target Cluster, config *Config, sizing capacity.Options) *result.Capacity {
	t.Helper()
	if _, _, err := Size(stops, target, config, sizing); err != nil {
		t.Fatal(err)
	}
	var stored result.Capacity
	if err := result.ReadVersioned(filepath.Join(config.Dir, result.SizeFile), &stored); err != nil {
		t.Fatal(err)
	}
	return &stored
}

func TestSizeFindsAKnownCapacity(t *testing.T) {
	for i, nodes := range []sim.Config{
		{Nodes: 1, Pace: 3 * time.Second, Noise: 0.2},
		{Nodes: 1, Pace: 700 * time.Millisecond, Noise: 0.3},
		{Nodes: 2, Pace: 900 * time.Millisecond, Noise: 0.4},
		{Nodes: 3, Pace: 450 * time.Millisecond, Noise: 0.1},
		{Nodes: 8, Pace: 620 * time.Millisecond, Noise: 0.3},
	} {
		// Below its pace a node has no queue, and its boots alone meet the threshold.
		truth := float64(nodes.Nodes) / nodes.Pace.Seconds()
		nodes.Seed = int64(i)
		inVirtualTime(t, fmt.Sprintf("%.2f pods a second", truth), func(t *testing.T) {
			a := runSize(t, neverStops, sim.New(nodes), sizeConfig(t), usualSizing)
			if a.MaxSustainedQPS == nil {
				t.Fatalf("no rate: %+v", a.Steps)
			}
			t.Logf("found %+.1f%% off the truth", 100*(*a.MaxSustainedQPS/truth-1))
			if found := *a.MaxSustainedQPS; found < 0.9*truth || found > 1.05*truth || a.AtLeast || a.Disturbed || a.Verdict != result.Pass || *a.PerNodeQPS != found/float64(nodes.Nodes) {
				t.Errorf("found %v (%s: %s) by the steps %+v", found, a.LimitedBy, a.Reason, a.Steps)
			}
			if last := a.Steps[len(a.Steps)-1]; last.Phase != result.PhaseConfirm || !slices.ContainsFunc(a.Steps, func(s result.SizeStep) bool { return s.Abandoned }) {
				t.Errorf("the last step is a %s, or none was abandoned", last.Phase)
			}
		})
	}
}

func waveSizing(burst int, within time.Duration) capacity.Options {
	sizing := usualSizing
	sizing.Target = result.Demand{TargetBurst: burst, ReadyWithinSeconds: within.Seconds()}
	return sizing
}

func TestSizeFindsAKnownWave(t *testing.T) {
	for i, test := range []struct {
		nodes  sim.Config
		within time.Duration
	}{
		{nodes: sim.Config{Nodes: 1, Pace: 3 * time.Second, Noise: 0.2}, within: 50 * time.Second},
		{nodes: sim.Config{Nodes: 1, Pace: 500 * time.Millisecond, Noise: 0.3}, within: 20 * time.Second},
		{nodes: sim.Config{Nodes: 2, Pace: 900 * time.Millisecond, Noise: 0.4}, within: 30 * time.Second},
		{nodes: sim.Config{Nodes: 3, Pace: 450 * time.Millisecond, Noise: 0.1, Boot: 8 * time.Second}, within: 40 * time.Second},
		{nodes: sim.Config{Nodes: 8, Pace: 620 * time.Millisecond, Noise: 0.3}, within: 15 * time.Second},
	} {
		// The last pod must begin to boot one boot before the deadline.
		truth := math.Floor(1 + (test.within-cmp.Or(test.nodes.Boot, 900*time.Millisecond)).Seconds()/test.nodes.Pace.Seconds())
		test.nodes.Seed = int64(i)
		inVirtualTime(t, fmt.Sprint(truth, " pods a node"), func(t *testing.T) {
			a := runSize(t, neverStops, sim.New(test.nodes), sizeConfig(t), waveSizing(200, test.within))
			found := *a.Wave.PerNode
			t.Logf("found %+.1f%% off the truth", 100*(found/truth-1))
			if found < 0.9*truth || found > 1.05*truth || a.Wave.AtLeast || a.Wave.Disturbed || a.Verdict != result.Pass || *a.NodesNeeded != int(math.Ceil(200/found)) || a.MaxSustainedQPS != nil {
				t.Errorf("found %v (%+v) by the steps %+v", found, a.Wave.SearchOutcome, a.Steps)
			}
		})
	}
}

func TestWaveSearchStopsAtTheRoomAndAtTheTarget(t *testing.T) {
	for limit, test := range map[result.Limit]struct{ target, pods, nodes int }{
		result.LimitRoom: {target: 200, pods: 30, nodes: 7}, result.LimitTarget: {target: 20, pods: 20, nodes: 1},
	} {
		inVirtualTime(t, string(limit), func(t *testing.T) {
			a := runSize(t, neverStops, sim.New(sim.Config{PodsPerNode: 30}), sizeConfig(t), waveSizing(test.target, time.Minute))
			if *a.Wave.Pods != test.pods || a.Wave.LimitedBy != limit || *a.NodesNeeded != test.nodes || a.Verdict != result.Pass || a.NodeTypes[0].Sizing.FewerMayDo {
				t.Errorf("%+v, %+v", a.Wave, a.NodeTypes[0].Sizing)
			}
		})
	}
}

func TestNoWaveIsInTimeOnANodeThatBootsTooSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := runSize(t, neverStops, sim.New(sim.Config{Boot: 9 * time.Second}), sizeConfig(t), waveSizing(200, 5*time.Second))
		if a.Wave.Pods != nil || a.NodesNeeded != nil || a.Verdict != result.Inconclusive {
			t.Errorf("%+v", a.Wave)
		}
	})
}

func TestDisturbedMeasurementIsReported(t *testing.T) {
	for _, test := range []struct {
		name        string
		sizing      capacity.Options
		from, until time.Duration
		// low and high are the ends of the answer, as shares of the undisturbed one.
		low, high float64
	}{
		{name: "a rate, for good", sizing: usualSizing, from: 4 * time.Minute, until: time.Hour, low: 0.5, high: 0.8},
		{name: "a rate, for a time", sizing: usualSizing, from: 2 * time.Minute, until: 3 * time.Minute, low: 1},
		{name: "a wave, for good", sizing: waveSizing(200, 20*time.Second), from: time.Minute, until: time.Hour, low: 0.5, high: 0.66},
		{name: "a wave, for a time", sizing: waveSizing(200, 20*time.Second), from: 15 * time.Second, until: time.Minute, low: 1},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			var shown strings.Builder
			config := sizeConfig(t)
			config.Terminal = report.NewTerminal(&shown)
			a := runSize(t, neverStops, sim.New(sim.Config{Pace: 400 * time.Millisecond, Busy: func(at time.Duration) bool { return at > test.from && at < test.until }}), config, test.sizing)
			var outcome result.SearchOutcome
			var low, high float64
			if a.Wave != nil {
				outcome, low, high = a.Wave.SearchOutcome, float64(*a.Wave.Pods)/48, float64(a.Wave.UpToPods)/48
			} else {
				outcome, low, high = a.SearchOutcome, *a.MaxSustainedQPS/2.5, a.UpToQPS/2.5
			}
			isRange := test.high > 0
			if !outcome.Disturbed || outcome.Confirmed == isRange || a.Verdict != verdict.Of(false, isRange) || math.Abs(low/test.low-1) > 0.1 || math.Abs(high-test.high) > 0.02 || !strings.Contains(shown.String(), "was disturbed") {
				t.Errorf("%v to %v: %+v\n%s", low, high, outcome, shown.String())
			}
		})
	}
}

func TestSizeNeverPassesOffAnotherLimit(t *testing.T) {
	slowAPI := func() Cluster {
		return &flaky{sim.New(sim.Config{}), func(create func() (types.UID, error)) (types.UID, error) {
			time.Sleep(time.Second)
			return create()
		}}
	}
	healthy := func() Cluster { return sim.New(sim.Config{}) }
	for _, test := range []struct {
		limit  result.Limit
		target func() Cluster
		cap    int
		maxQPS float64
	}{
		{limit: result.LimitMaxQPS, target: healthy, maxQPS: 3},
		{limit: result.LimitInFlight, target: healthy, cap: 8, maxQPS: 50},
		{limit: result.LimitAPI, target: slowAPI, maxQPS: 50},
	} {
		inVirtualTime(t, string(test.limit), func(t *testing.T) {
			config, sizing := sizeConfig(t), usualSizing
			config.Load.MaxInFlight, sizing.MaxQPS = test.cap, test.maxQPS
			if a := runSize(t, neverStops, test.target(), config, sizing); !a.AtLeast || a.LimitedBy != test.limit {
				t.Errorf("at least: %v, limited by %s: %s", a.AtLeast, a.LimitedBy, a.Reason)
			}
		})
	}
}

func TestSizeTellsTheKubeletsPollingFromABacklog(t *testing.T) {
	const poll = 1023 * time.Millisecond
	for _, hold := range []time.Duration{8 * time.Second, 30 * time.Second, time.Minute} {
		sizing := capacity.Options{MaxQPS: 1, Job: time.Second, Hold: hold}
		inVirtualTime(t, fmt.Sprint("no limit, held ", hold), func(t *testing.T) {
			if a := runSize(t, neverStops, sim.New(sim.Config{Poll: poll, Noise: 0.01}), sizeConfig(t), sizing); a.LimitedBy != result.LimitMaxQPS {
				t.Errorf("limited by %s: %s", a.LimitedBy, a.Reason)
			}
		})
		inVirtualTime(t, fmt.Sprint("a limit just below, held ", hold), func(t *testing.T) {
			nodes := sim.New(sim.Config{Pace: 1040 * time.Millisecond, Noise: 0.01})
			if a := runSize(t, neverStops, nodes, sizeConfig(t), sizing); a.LimitedBy != result.LimitNode || *a.MaxSustainedQPS >= 1 {
				t.Errorf("%v pods/s, limited by %s: %s", *a.MaxSustainedQPS, a.LimitedBy, a.Reason)
			}
		})
	}
}

func TestSizeSaysThatAnIdleNodeIsTooSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := runSize(t, neverStops, sim.New(sim.Config{Boot: 9 * time.Second}), sizeConfig(t), usualSizing)
		if a.MaxSustainedQPS != nil || a.LimitedBy != result.LimitIdle || a.Verdict != result.Inconclusive || len(a.Steps) != 1 {
			t.Errorf("%+v", a.MaxRate)
		}
	})
}

func TestSizeDoesNotPassOnAThresholdWithNoSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := sizeConfig(t)
		config.Thresholds = []stats.Threshold{must(stats.ParseThreshold("terminate.p99<1ms"))}
		if a := runSize(t, neverStops, sim.New(sim.Config{}), config, usualSizing); a.Verdict != result.Inconclusive || !strings.Contains(a.Reason, "no samples") {
			t.Errorf("%s: %s", a.Verdict, a.Reason)
		}
	})
}

func TestDensityOfPodsThatEndIsNotMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, sizing := sizeConfig(t), usualSizing
		config.Plan.Mix, sizing.Density, sizing.MaxQPS = config.Plan.Mix[:1], true, 1
		if density := runSize(t, neverStops, sim.New(sim.Config{}), config, sizing).NodeTypes[0].Density; density.Full || density.PodsPerNode != 0 {
			t.Errorf("%+v", density)
		}
	})
}

func TestSizeFailsOnAViolation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := runSize(t, neverStops, sim.New(sim.Config{Fault: sim.NeverStarts, FaultEvery: 40}), sizeConfig(t), usualSizing)
		if a.Verdict != result.Fail || !slices.Contains(a.Violations, "stuck-starting") {
			t.Errorf("%s, with the violations %v", a.Verdict, a.Violations)
		}
	})
}

func TestSizeKeepsFinishedStepsWhenInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		a := runSize(t, Stops{Interrupt: interrupted, Abort: t.Context()}, sim.New(sim.Config{}), sizeConfig(t), usualSizing)
		if !a.Interrupted || len(a.Steps) != 3 || !a.AtLeast || *a.MaxSustainedQPS != 1 || a.Verdict != result.Inconclusive {
			t.Errorf("%+v after %d steps", a.MaxRate, len(a.Steps))
		}
	})
}

func TestDensityAndTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizing := usualSizing
		sizing.Density, sizing.Target = true, result.Demand{TargetQPS: 20, JobSeconds: 90, Headroom: 0.2, Spare: 1}
		a := runSize(t, neverStops, sim.New(sim.Config{Nodes: 2, PodsPerNode: 40, Pace: 500 * time.Millisecond}), sizeConfig(t), sizing)
		density, s := a.NodeTypes[0].Density, a.NodeTypes[0].Sizing
		if !density.Full || density.PodsPerNode != 40 || len(density.Curve) != 10 {
			t.Errorf("density: %+v", density)
		}
		// 20 x (90 + 1.0 + 0.3) is about 1,826 pods, at 40 a node.
		if s.BoundBy != room.MaxPods || s.BareNodes != 46 || *a.NodesNeeded != 57 {
			t.Errorf("sizing: %+v", s)
		}
	})
}

// mixedPool says that its second node is larger, and notes where pods are told to go.
type mixedPool struct {
	*sim.Cluster
	pinned chan string
}

func (m *mixedPool) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight, err := m.Cluster.Preflight(ctx, plan)
	preflight.Session = m
	preflight.Environment.Nodes[1].Allocatable.MilliCPU *= 2
	return preflight, err
}

func (m *mixedPool) Create(ctx context.Context, p *corev1.Pod, name string) (types.UID, error) {
	if strings.HasSuffix(name, "-1") {
		m.pinned <- p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
	}
	return m.Cluster.Create(ctx, p, name)
}

func TestUnlikeNodesAreMeasuredApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, sizing := &mixedPool{sim.New(sim.Config{Nodes: 2}), make(chan string, 6)}, usualSizing
		sizing.MaxQPS = 0.5
		a := runSize(t, neverStops, pool, sizeConfig(t), sizing)
		close(pool.pinned)
		var pinned []string
		for node := range pool.pinned {
			pinned = append(pinned, node)
		}
		if len(a.NodeTypes) != 2 || !slices.Equal(slices.Compact(pinned), []string{"sim-1", "sim-2"}) {
			t.Errorf("%d types, with steps on %v", len(a.NodeTypes), pinned)
		}
	})
}

func TestSizeDerivesItsThresholdOnASlowNode(t *testing.T) {
	for boot, want := range map[time.Duration]string{time.Second: "start.p99<5s", 12 * time.Second: "start.p99<36s"} {
		inVirtualTime(t, want, func(t *testing.T) {
			config, sizing := sizeConfig(t), usualSizing
			config.Thresholds = nil
			sizing.DerivesThreshold = true
			pace := boot / 2
			truth := 1 / pace.Seconds()
			a := runSize(t, neverStops, sim.New(sim.Config{Boot: boot, Pace: pace, Noise: 0.001}), config, sizing)
			if found := *a.MaxSustainedQPS; found < 0.9*truth || found > 1.05*truth || a.Verdict != result.Pass {
				t.Errorf("found %v by the steps %+v", found, a.Steps)
			}
			if first := a.Steps[1].QPS; !slices.Equal(a.Thresholds, []string{want}) || first > 1.02/boot.Seconds() {
				t.Errorf("the thresholds are %v, and the first rate is %v", a.Thresholds, first)
			}
		})
	}
}

func TestInterruptedSearchGivesBothBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
		defer cancel()
		nodes := sim.New(sim.Config{Pace: 700 * time.Millisecond})
		a := runSize(t, Stops{Interrupt: interrupted, Abort: t.Context()}, nodes, sizeConfig(t), usualSizing)
		if *a.MaxSustainedQPS != 1.414 || a.UpToQPS != 2 || !strings.Contains(a.Reason, "at 2 pods/s") || a.Verdict != result.Inconclusive {
			t.Errorf("%+v after the steps %+v", a.MaxRate, a.Steps)
		}
	})
}
