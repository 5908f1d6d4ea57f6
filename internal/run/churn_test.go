package run

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/stats"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	builtin    = scenario.Builtin()
	neverStops = Stops{Interrupt: context.Background(), Abort: context.Background()}
)

func testConfig(t *testing.T, qps float64, duration time.Duration) *Config {
	t.Helper()
	return &Config{
		Kind: model.Churn, Simulated: true,
		Plan:    cluster.Plan{RunID: "test", Mix: must(builtin.Mix([]string{"churn"})), StartTimeout: time.Minute},
		Load:    LoadFlags{QPS: qps, Duration: duration, Workers: 4, Seed: 1},
		Judging: Judging{DeleteTimeout: time.Minute, OutageLimit: 5 * time.Minute, DriftAfter: 10 * time.Minute, MinRate: 0.95},
		Output:  Output{Terminal: report.NewTerminal(io.Discard), Dir: t.TempDir(), Window: time.Minute, CleanupCommand: "podchurn cleanup"},
	}
}

// inVirtualTime runs a test on synctest's clock.
func inVirtualTime(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// runChurn checks what must hold of every run: each pod is accounted for, and the files tell the same.
func runChurn(t *testing.T, stops Stops, target Cluster, config *Config) *result.Summary {
	t.Helper()
	r, err := Churn(stops, target, config)
	if err != nil {
		t.Fatal(err)
	}
	s := &r.Summary
	if p := s.Pods; p.Slots != p.Created+p.CreateFailed+p.HeldBack || p.Created != p.Removed+p.Leftover {
		t.Errorf("the pods do not add up: %+v", p)
	}
	if rows := len(podsOf(config.Dir)) - 1; rows != s.Pods.Created {
		t.Errorf("%s has %d rows, for %d pods", result.PodsFile, rows, s.Pods.Created)
	}
	if stored := must(result.Load(config.Dir)); !slices.Equal(stored.Summary.Reasons, s.Reasons) || len(stored.Findings) != len(r.Findings) {
		t.Errorf("stored: %v; returned: %v", stored.Summary.Reasons, s.Reasons)
	}
	return s
}

func wantVerdict(t *testing.T, s *result.Summary, verdict result.Verdict, reason string) {
	t.Helper()
	if s.Verdict != verdict || !strings.Contains(strings.Join(s.Reasons, "\n"), reason) {
		t.Errorf("%s, since %q; want %s, since %q", s.Verdict, s.Reasons, verdict, reason)
	}
}

func TestHealthyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := runChurn(t, neverStops, sim.New(sim.Config{Nodes: 3}), testConfig(t, 7, 5*time.Minute))
		wantVerdict(t, s, result.Pass, "no violation in 2100 pods")
		if s.Rate.Achieved != 7 || len(s.Anomalies) > 0 || !s.Finished || !s.Simulated || s.Settings.MaxInFlight != 264 {
			t.Errorf("rate %v, cap %d, anomalies %v", s.Rate, s.Settings.MaxInFlight, s.Anomalies)
		}
		if kept := s.Latency[model.StartLatency].Count; kept < 310 || kept > 320 {
			t.Errorf("%d pods fed the start latency, want 15%%", kept)
		}
		for _, stage := range model.Stages {
			if s.DeletedAt[stage] == 0 {
				t.Errorf("no delete landed at %s", stage)
			}
		}
	})
}

func TestAimFollowsASlowBoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, 5*time.Minute)
		config.NoCanary = true
		s := runChurn(t, neverStops, sim.New(sim.Config{Boot: 12 * time.Second}), config)
		if wantVerdict(t, s, result.Pass, ""); s.DeletedAt[model.Running] < 90 || s.DeletedAt[model.Creating] < 200 {
			t.Errorf("deletes landed at %v", s.DeletedAt)
		}
	})
}

func TestFaultsFailByTheirRule(t *testing.T) {
	for fault, rules := range map[sim.Fault][]string{
		sim.ExitCode9: {"raw-signal-exit"}, sim.FalseSuccess: {"false-success"},
		sim.NeverStops: {"stuck-terminating"}, sim.NeverStarts: {"stuck-starting", "stuck-terminating"},
	} {
		inVirtualTime(t, string(fault), func(t *testing.T) {
			config := testConfig(t, 2, 2*time.Minute)
			config.Record = filepath.Join(t.TempDir(), "run.jsonl.gz")
			s := runChurn(t, neverStops, sim.New(sim.Config{Fault: fault}), config)
			if wantVerdict(t, s, result.Fail, rules[0]); len(s.Anomalies) != len(rules) {
				t.Errorf("anomalies: %v, want %v", s.Anomalies, rules)
			}

			recording := must(os.Open(config.Record))
			defer recording.Close()
			replay, live := must(Verify(recording, &Replay{})), must(result.Load(config.Dir))
			if diff := cmp.Diff(live.Summary.Anomalies, replay.Summary.Anomalies) + cmp.Diff(live.Findings, replay.Findings); diff != "" {
				t.Errorf("the replay differs (-live +replay):\n%s", diff)
			}
		})
	}
}

func TestAllowAndFailFast(t *testing.T) {
	for _, test := range []struct {
		name     string
		allow    map[string]float64
		failFast bool
		verdict  result.Verdict
		whole    bool
	}{
		{name: "allowed", allow: map[string]float64{"raw-signal-exit": 1}, failFast: true, verdict: result.Pass, whole: true},
		{name: "under its rate", allow: map[string]float64{"raw-signal-exit": 0.5}, failFast: true, verdict: result.Pass, whole: true},
		{name: "over its rate", allow: map[string]float64{"raw-signal-exit": 0.01}, verdict: result.Fail, whole: true},
		{name: "fail fast", failFast: true, verdict: result.Fail},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			config := testConfig(t, 2, 3*time.Minute)
			config.Allow, config.FailFast = test.allow, test.failFast
			s := runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9}), config)
			if wantVerdict(t, s, test.verdict, ""); (s.Pods.Created == 360) != test.whole || s.Pods.Leftover > 0 {
				t.Errorf("pods: %+v", s.Pods)
			}
		})
	}
}

func TestOverloadIsInconclusive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 50, 5*time.Minute)
		config.Plan.StartTimeout, config.DeleteTimeout, config.Record = 20*time.Second, 20*time.Second, filepath.Join(t.TempDir(), "run.jsonl")
		s := runChurn(t, neverStops, sim.New(sim.Config{Pace: 500 * time.Millisecond}), config)
		wantVerdict(t, s, result.Inconclusive, "the node was the limit")
		wantVerdict(t, s, result.Inconclusive, "working through a queue")
		wantSameOnReplay(t, config, s)
		if math.Abs(s.Rate.Cluster-2) > 0.4 || math.Abs(s.Rate.Started-2) > 0.1 || s.Pods.Leftover > 0 || s.Latency[model.StartLatency].MaxMs < 20_000 {
			t.Errorf("the node gave %v pods/s of its 2; pods: %+v", s.Rate.Cluster, s.Pods)
		}
	})
}

func TestEmptyRunsDoNotPass(t *testing.T) {
	for reason, after := range map[string]time.Duration{"pods reached a node": 0, "no container ever ran": 10 * time.Millisecond} {
		inVirtualTime(t, reason, func(t *testing.T) {
			config := testConfig(t, 5, time.Minute)
			config.Load.DeleteAfter = &scenario.Range{Min: after, Max: after}
			wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{}), config), result.Inconclusive, reason)
		})
	}
}

// flaky is an API server whose creates go through meddle.
type flaky struct {
	*sim.Cluster
	meddle func(create func() (types.UID, error)) (types.UID, error)
}

func (f *flaky) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := f.Cluster.Preflight(ctx, plan)
	found.Session = f
	return found, err
}

func (f *flaky) Create(ctx context.Context, p *corev1.Pod, name string) (types.UID, error) {
	return f.meddle(func() (types.UID, error) { return f.Cluster.Create(ctx, p, name) })
}

func TestMissedSlotsAreNeverSentAsABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, begin := testConfig(t, 10, time.Minute), time.Now()
		config.Window = time.Second
		s := runChurn(t, neverStops, &flaky{sim.New(sim.Config{}), func(create func() (types.UID, error)) (types.UID, error) {
			if since := time.Since(begin); since > 20*time.Second {
				time.Sleep(40*time.Second - since)
			}
			return create()
		}}, config)
		if wantVerdict(t, s, result.Inconclusive, "the API server was the limit"); s.Pods.Slots != 600 || s.Pods.HeldBack < 190 {
			t.Errorf("pods: %+v", s.Pods)
		}
		for _, w := range must(result.LoadWindows(config.Dir)) {
			if w.Created > 10+2*config.Load.Workers {
				t.Errorf("%d pods in the second from %s", w.Created, w.Start.Sub(begin))
			}
		}
	})
}

func TestCreatesThatLandLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, calls := testConfig(t, 1, 0), 0
		config.Load.Count, config.Load.Workers = 30, 1
		s := runChurn(t, neverStops, &flaky{sim.New(sim.Config{}), func(create func() (types.UID, error)) (types.UID, error) {
			switch calls++; calls % 5 {
			case 0:
				time.AfterFunc(time.Second/2, func() { _, _ = create() })
				return "", context.DeadlineExceeded
			case 1:
				return "", errors.New("connection refused")
			}
			return create()
		}}, config)
		if s.Pods.Created != 30 || s.Pods.CreateFailed != 8 || s.Pods.Leftover > 0 || len(s.Anomalies) > 0 {
			t.Errorf("pods: %+v; anomalies: %v", s.Pods, s.Anomalies)
		}
	})
}

func TestOutages(t *testing.T) {
	for _, test := range []struct {
		name    string
		length  time.Duration
		compact bool
		verdict result.Verdict
		reason  string
	}{
		{name: "short, and the watch resumes", length: 10 * time.Second, verdict: result.Pass},
		{name: "short, with a gap", length: 10 * time.Second, compact: true, verdict: result.Pass},
		{name: "longer than the time-outs", length: 3 * time.Minute, compact: true, verdict: result.Inconclusive, reason: "creates failed"},
		{name: "endless", length: time.Hour, verdict: result.Inconclusive, reason: "unreachable for 5m"},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			target := sim.New(sim.Config{})
			time.AfterFunc(time.Minute, func() { target.SetDown(true) })
			time.AfterFunc(time.Minute+test.length, func() {
				if test.compact {
					target.Compact()
				}
				target.SetDown(false)
			})
			s := runChurn(t, neverStops, target, testConfig(t, 2, 9*time.Minute))
			wantVerdict(t, s, test.verdict, test.reason)
			outage := min(test.length, 5*time.Minute).Seconds()
			if len(s.Anomalies) > 0 || (s.Pods.PartlyObserved > 0) != test.compact || math.Abs(s.API.OutageSeconds-outage) > 5 || s.Latency[model.StartLatency].MaxMs > 3000 {
				t.Errorf("anomalies %v, pods %+v, API %+v, start %+v", s.Anomalies, s.Pods, s.API, s.Latency[model.StartLatency])
			}
		})
	}
}

func TestInterruptSavesBeforeItCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, time.Hour)
		interrupted, interrupt := context.WithTimeout(t.Context(), 30*time.Second)
		defer interrupt()
		saved := make(chan *result.Result, 1)
		time.AfterFunc(30*time.Second+time.Millisecond, func() { saved <- must(result.Load(config.Dir)) })
		s := runChurn(t, Stops{Interrupt: interrupted, Abort: t.Context()}, sim.New(sim.Config{}), config)
		if first := (<-saved).Summary; !first.Interrupted || first.Pods.Leftover == 0 || !s.Interrupted || s.Finished || s.Pods.Leftover > 0 {
			t.Errorf("first: %+v; last: %+v", first.Pods, s.Pods)
		}
	})
}

func TestThresholdsJudgeARun(t *testing.T) {
	for text, verdict := range map[string]result.Verdict{"start.p99<5s": result.Pass, "start.p50<500ms": result.Fail, "start.max<1s@1m": result.Fail} {
		inVirtualTime(t, text, func(t *testing.T) {
			config := testConfig(t, 2, 3*time.Minute)
			config.Thresholds = []stats.Threshold{must(stats.ParseThreshold(text))}
			wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{}), config), verdict, "")
		})
	}
}

func TestFailedWriteKeepsARunFromPassing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, 3*time.Minute)
		time.AfterFunc(90*time.Second, func() { _ = os.Remove(filepath.Join(config.Dir, result.WindowsFile)) })
		s := runChurn(t, neverStops, sim.New(sim.Config{}), config)
		if wantVerdict(t, s, result.Inconclusive, "results were not written in full"); s.Pods.Removed != 360 {
			t.Errorf("pods: %+v", s.Pods)
		}
	})
}

func TestBootsThatStopNeverPass(t *testing.T) {
	for _, test := range []struct {
		name        string
		stopsAfter  time.Duration
		deleteAfter *scenario.Range
	}{
		{name: "half way", stopsAfter: time.Minute},
		{name: "half way, with no pod kept", stopsAfter: time.Minute, deleteAfter: &scenario.Range{Max: 4 * time.Second}},
		{name: "just before the end", stopsAfter: 116 * time.Second, deleteAfter: &scenario.Range{Max: 4 * time.Second}},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			config := testConfig(t, 2, 2*time.Minute)
			config.Load.DeleteAfter, config.Record = test.deleteAfter, filepath.Join(t.TempDir(), "run.jsonl")
			s := runChurn(t, neverStops, sim.New(sim.Config{BootsStopAfter: test.stopsAfter, GiveUp: 20 * time.Second}), config)
			wantVerdict(t, s, result.Fail, "stuck-starting")
			wantSameOnReplay(t, config, s)
		})
	}
}

func wantSameOnReplay(t *testing.T, config *Config, live *result.Summary) {
	t.Helper()
	replay := must(Verify(bytes.NewReader(must(os.ReadFile(config.Record))), &Replay{})).Summary
	if replay.Verdict != live.Verdict || !slices.Equal(replay.Reasons, live.Reasons) {
		t.Errorf("live: %s, since %q; replayed: %s, since %q", live.Verdict, live.Reasons, replay.Verdict, replay.Reasons)
	}
}

func TestRecordingMayNotBeAResultFile(t *testing.T) {
	config := testConfig(t, 1, time.Second)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(config.Dir, link); err != nil {
		t.Fatal(err)
	}
	for _, config.Record = range []string{filepath.Join(config.Dir, result.SummaryFile), filepath.Join(link, result.HTMLFile)} {
		if _, err := Churn(neverStops, sim.New(sim.Config{}), config); err == nil || !strings.Contains(err.Error(), "result's own files") {
			t.Errorf("%s: %v", config.Record, err)
		}
	}
}

func TestANodesRateCountsPodsExposedBeforeBinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(t, 2, time.Minute)
		config.ExpectClass = "another"
		s := runChurn(t, neverStops, sim.New(sim.Config{}), config)
		if onNode := s.Nodes["sim-1"].Exposed["runtime-class-mismatch"]; onNode != s.Pods.Bound {
			t.Errorf("%d pods were exposed on the node, of the %d that were bound to it", onNode, s.Pods.Bound)
		}
	})
}
