package compare

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
)

// runOf is a run whose starts scatter around a median, and in which some pods give exit code 9.
type runOf struct {
	seed       uint64
	pods, nine int
	median     time.Duration
	// tail is the share of pods that take ten times as long.
	tail float64
	// excused and unobserved count the pods, beside the others, that the rule was not checked on.
	excused, unobserved int
}

func (r runOf) summary() *result.Summary {
	random, tally := rand.New(rand.NewPCG(r.seed, 0)), stats.NewTally(time.Time{}, nil, 0, 0)
	for i := range r.pods {
		state, took := &model.PodState{}, float64(r.median)*math.Exp(0.4*random.NormFloat64())
		if random.Float64() < r.tail {
			took *= 10
		}
		tally.Measured(model.StartLatency, state, time.Duration(took))
		tally.Covered(model.CoverageChange{Rule: "raw-signal-exit", Count: 1}, state)
		if i < r.nine {
			tally.Tripped(&model.Finding{Rule: "raw-signal-exit", Severity: model.Violation}, state)
		}
	}
	for outcome, pods := range map[model.RuleOutcome]int{model.Excused: r.excused, model.Unobserved: r.unobserved} {
		// The judge counts a pod as clean until it knows better.
		for _, change := range []model.CoverageChange{
			{Rule: "raw-signal-exit", Outcome: model.Clean, Count: pods},
			{Rule: "raw-signal-exit", Outcome: model.Clean, Count: -pods},
			{Rule: "raw-signal-exit", Outcome: outcome, Count: pods},
		} {
			tally.Covered(change, &model.PodState{})
		}
	}
	return &result.Summary{Kind: model.Churn, Verdict: result.Pass, Finished: true, Counts: tally.Snapshot()(), Rate: stats.Throughput{Requested: 2}}
}

func compared(t *testing.T, base, next *result.Summary) *result.Comparison {
	t.Helper()
	c, err := Compare(base, next, result.MinChange{Relative: 0.25, Latency: model.Duration(500 * time.Millisecond)})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRegressionsNeedSignificanceAndSize(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		base, next runOf
		reason     string
	}{
		"a new violation":         {base: runOf{pods: 100, median: s}, next: runOf{pods: 100, median: s, nine: 20}, reason: "raw-signal-exit rose from 0 of 100 to 20 of 100"},
		"one more of a rare one":  {base: runOf{pods: 900, median: s, nine: 1}, next: runOf{pods: 900, median: s, nine: 3}},
		"clearly more, by little": {base: runOf{pods: 20_000, median: s, nine: 5000}, next: runOf{pods: 20_000, median: s, nine: 5500}},
		"a mended one":            {base: runOf{pods: 100, median: s, nine: 20}, next: runOf{pods: 100, median: s}},
		"a slower start":          {base: runOf{pods: 50, median: s}, next: runOf{pods: 50, median: 3 * s}, reason: "start latency rose: p50"},
		"a slower tail":           {base: runOf{pods: 3000, median: s}, next: runOf{pods: 3000, median: s, tail: 0.03}, reason: "start latency rose: p99"},
		"a faster start":          {base: runOf{pods: 50, median: 3 * s}, next: runOf{pods: 50, median: s}},
		"clear, but small":        {base: runOf{pods: 20_000, median: 10 * s}, next: runOf{pods: 20_000, median: 11 * s}},
		"double of very little":   {base: runOf{pods: 500, median: s / 50}, next: runOf{pods: 500, median: s / 25}},
	} {
		test.next.seed = 1
		c := compared(t, test.base.summary(), test.next.summary())
		if (c.Verdict == result.Fail) != (test.reason != "") || !strings.Contains(c.Reasons[0], test.reason) {
			t.Errorf("%s: %s, since %v", name, c.Verdict, c.Reasons)
		}
	}
}

func TestExcusedAndUnobservedPodsHideNoRise(t *testing.T) {
	base := runOf{pods: 1000, nine: 20, median: time.Second}
	next := runOf{pods: 100, nine: 20, median: time.Second, excused: 450, unobserved: 450}
	c := compared(t, base.summary(), next.summary())
	if want := "raw-signal-exit rose from 20 of 1000 to 20 of 100 pods"; c.Verdict != result.Fail || c.Reasons[0] != want {
		t.Errorf("%s, since %v; want a failure, since %s", c.Verdict, c.Reasons, want)
	}
}

func TestLikeRunsDoNotRegress(t *testing.T) {
	for seed := range uint64(50) {
		base, next := runOf{seed: 2 * seed, pods: 15, median: 3 * time.Second}, runOf{seed: 2*seed + 1, pods: 15, median: 3 * time.Second}
		if c := compared(t, base.summary(), next.summary()); c.Verdict != result.Pass {
			t.Errorf("seed %d: %v", seed, c.Reasons)
		}
	}
}

func TestWhatCannotBeComparedFairly(t *testing.T) {
	for reason, test := range map[string]struct {
		change func(*result.Summary)
		want   result.Verdict
	}{
		"differ in their rate": {want: result.Inconclusive, change: func(s *result.Summary) { s.Rate.Requested = 3 }},
		"differ in their kind": {want: result.Inconclusive, change: func(s *result.Summary) { s.Simulated = true }},
		"differ in their mix":  {want: result.Inconclusive, change: func(s *result.Summary) { s.Settings.Mix = []model.Share{{Scenario: "kill", Share: 1}} }},
		"was inconclusive":     {want: result.Inconclusive, change: func(s *result.Summary) { s.Verdict, s.Seed, s.Settings.Count = result.Inconclusive, 1, 9 }},
		"no change":            {want: result.Pass, change: func(s *result.Summary) { s.Environment.Nodes = []room.Node{{KubeletVersion: "v1.35.0"}} }},
	} {
		same := runOf{pods: 10, median: time.Second}
		next := same.summary()
		test.change(next)
		if c := compared(t, same.summary(), next); c.Verdict != test.want || !strings.Contains(c.Reasons[0], reason) || len(c.Differences) == 0 {
			t.Errorf("%s, since %v; want %s", c.Verdict, c.Reasons, reason)
		}
	}
}

func TestAFailureHidesNoRunThatWasCutShort(t *testing.T) {
	for reason, test := range map[string]struct {
		change func(*result.Summary)
		want   result.Verdict
	}{
		"was interrupted":  {want: result.Inconclusive, change: func(s *result.Summary) { s.Interrupted = true }},
		"has not finished": {want: result.Inconclusive, change: func(s *result.Summary) { s.Finished = false }},
		"shard 1/2 is missing": {want: result.Inconclusive, change: func(s *result.Summary) {
			s.AddCleanupError("shard 0: a pod is left")
			s.RunErrors = append(s.RunErrors, "shard 1/2 is missing")
		}},
		"not checked on 30 of 40": {want: result.Inconclusive, change: func(s *result.Summary) {
			s.Coverage["unexpected-exit"] = map[string]model.Coverage{"kata": {Exposed: 40, Clean: 10, Excused: 30}}
		}},
		"no change": {want: result.Pass, change: func(s *result.Summary) {
			s.AddCleanupError("a pod is left")
			s.AddCleanupError("shard 1: EOF")
		}},
	} {
		failing := runOf{pods: 40, nine: 10, median: time.Second}
		whole, other := failing.summary(), failing.summary()
		whole.Verdict, other.Verdict = result.Fail, result.Fail
		test.change(other)
		for _, c := range []*result.Comparison{compared(t, whole, other), compared(t, other, whole)} {
			if c.Verdict != test.want || !strings.Contains(c.Reasons[0], reason) {
				t.Errorf("%s, since %v; want %s, since %s", c.Verdict, c.Reasons, test.want, reason)
			}
		}
	}
}

func TestFisherMatchesTheTeaTasting(t *testing.T) {
	if p := stats.Fisher(1, 4, 3, 4); math.Abs(p-17.0/70) > 1e-9 {
		t.Errorf("p = %v, want 17/70", p)
	}
}

func TestTooFewSamplesNeverPass(t *testing.T) {
	for pods, want := range map[int]result.Verdict{3: result.Inconclusive, 6: result.Inconclusive, 7: result.Fail} {
		c := compared(t, runOf{pods: pods, median: time.Second}.summary(), runOf{pods: pods, median: time.Minute}.summary())
		if p99 := c.Latencies[2]; c.Verdict != want || strings.Contains(c.Reasons[0], "needs 7 in each run") != (pods < 7) || p99.Needed < 400 {
			t.Errorf("%d pods: %s, since %v; p99 needs %d", pods, c.Verdict, c.Reasons, p99.Needed)
		}
	}
	if c := compared(t, runOf{}.summary(), runOf{}.summary()); c.Verdict != result.Inconclusive {
		t.Errorf("two runs with no sample: %s", c.Verdict)
	}
}

func TestRisingViolationFailsAgainstAnInconclusiveBase(t *testing.T) {
	base := runOf{pods: 40, median: time.Second}.summary()
	base.Verdict = result.Inconclusive
	for nine, want := range map[int]result.Verdict{21: result.Fail, 0: result.Inconclusive} {
		// The slower start may only be the base's lighter load.
		if c := compared(t, base, runOf{pods: 40, nine: nine, median: time.Minute}.summary()); c.Verdict != want || c.Latencies[0].Regression {
			t.Errorf("%s, since %v", c.Verdict, c.Reasons)
		}
	}
}

func TestFallInOneClassHidesNoRiseInAnother(t *testing.T) {
	failingOn := func(class string) *result.Summary {
		s := runOf{pods: 40, nine: 10, median: time.Second}.summary()
		s.Environment, s.Classes = model.Environment{RuntimeClass: "kata", Versus: []model.Class{{Name: "none"}}}, map[string]*stats.Class{}
		for _, name := range s.Environment.ClassNames() {
			s.Classes[name] = &stats.Class{Latency: s.Latency, Group: stats.Group{Exposed: map[string]int{"raw-signal-exit": 20}}}
		}
		s.Classes[class].Tripped = map[string]int{"raw-signal-exit": 10}
		return s
	}
	if c := compared(t, failingOn("none"), failingOn("kata")); !slices.Equal(c.Reasons, []string{"raw-signal-exit on kata rose from 0 of 20 to 10 of 20 pods"}) {
		t.Errorf("%s, since %v", c.Verdict, c.Reasons)
	}
}
