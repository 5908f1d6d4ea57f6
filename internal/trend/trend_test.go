package trend

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
)

var (
	sizes      = result.MinChange{Relative: 0.1, Latency: model.Duration(50 * time.Millisecond)}
	firstNight = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// nights makes a history in which every figure has 5% of noise of its own, and counts have their sampling noise on top.
func nights(seed, n int, change func(night int, s *result.Summary)) *History {
	const pods = 3000
	source := rand.NewPCG(uint64(seed), 1)
	random, h := rand.New(source), &History{}
	noisy := func(usual float64) float64 { return usual * math.Exp(0.05*random.NormFloat64()) }
	cases := func(rate float64) int { return int(distuv.Poisson{Lambda: noisy(rate) * pods, Src: source}.Rand()) }
	for night := range n {
		s := &result.Summary{Kind: model.Churn, Verdict: result.Pass, Finished: true, RunID: fmt.Sprint("night-", night), StartedAt: firstNight.AddDate(0, 0, night), Counts: stats.NewCounts()}
		for _, latency := range model.PodLatencies {
			s.Latency[latency] = stats.Latency{Count: 450, P50Ms: noisy(2000), P90Ms: noisy(3000), P99Ms: noisy(5000)}
		}
		for i, rule := range []string{"unexpected-exit", "false-success", "raw-signal-exit"} {
			k := cases([]float64{0.0001, 0.001, 0.3}[i])
			s.AddRule(rule, stats.Anomaly{Rate: stats.RateOf(k, pods), Violations: k})
		}
		s.NodeAgents = []model.AgentReport{{Pods: pods, Left: map[model.ResourceKind]int{model.Cgroup: cases(0.5)}}}
		s.NodeChecks = []model.NodeCheck{{Before: model.NodeReading{Processes: 500, MemoryBytes: 4 << 30}, After: model.NodeReading{Processes: int64(noisy(500)), MemoryBytes: int64(noisy(4 << 30))}}}
		change(night, s)
		h.Runs = append(h.Runs, result.StoredRun{Folder: s.RunID, Summary: s})
	}
	return h
}

// slower multiplies the median start.
func slower(factor func(night int) float64) func(int, *result.Summary) {
	return func(night int, s *result.Summary) {
		start := s.Latency[model.StartLatency]
		start.P50Ms *= factor(night)
		s.Latency[model.StartLatency] = start
	}
}

func between(from, to int, factor float64) func(int, *result.Summary) {
	return slower(func(night int) float64 {
		if night >= from && night < to {
			return factor
		}
		return 1
	})
}

func steady(int, *result.Summary) {}

func analyse(h *History) *result.Trend { return Analyse(h, time.Time{}, sizes) }

func TestASimulatedRunThatIsLeftOutMarksNothing(t *testing.T) {
	for simulatedNight, want := range map[int]bool{0: false, 9: true} {
		if got := analyse(nights(1, 10, func(night int, s *result.Summary) { s.Simulated = night == simulatedNight })); got.Simulated != want {
			t.Errorf("with night %d simulated: %v", simulatedNight, got.Simulated)
		}
	}
}

func TestPowerAndFalseAlarms(t *testing.T) {
	for _, test := range []struct {
		name            string
		minChange, most int
		history         func(seed int) (*History, func(result.TrendChange) bool)
	}{
		{name: "a step of 30%, on any night", minChange: 90, most: 100, history: func(seed int) (*History, func(result.TrendChange) bool) {
			first := 1 + seed%29
			return nights(seed, 30, between(first, 30, 1.3)), func(c result.TrendChange) bool {
				return c.Figure == "start.p50" && c.Kind == result.StepChange && c.Stands && (c.Regression || c.FirstIndex == 1) && max(c.FirstIndex-first, first-c.FirstIndex) <= 1
			}
		}},
		{name: "a creep of 3% a night", minChange: 90, most: 100, history: func(seed int) (*History, func(result.TrendChange) bool) {
			return nights(seed, 30, slower(func(night int) float64 { return math.Pow(1.03, float64(night)) })), func(c result.TrendChange) bool {
				return c.Figure == "start.p50" && c.Kind == result.CreepChange && c.Regression
			}
		}},
		{name: "that creep from the 16th night, placed within three", minChange: 85, most: 100, history: func(seed int) (*History, func(result.TrendChange) bool) {
			return nights(seed, 30, slower(func(night int) float64 { return math.Pow(1.03, float64(max(night-14, 0))) })), func(c result.TrendChange) bool {
				return c.Figure == "start.p50" && c.Kind == result.CreepChange && c.Regression && max(c.FirstIndex-15, 15-c.FirstIndex) <= 3
			}
		}},
		{name: "a step of 30% in a rule's rate", minChange: 90, most: 100, history: func(seed int) (*History, func(result.TrendChange) bool) {
			first := 5 + seed%20
			return nights(seed, 30, func(night int, s *result.Summary) {
					if a := s.Anomalies["raw-signal-exit"]; night >= first {
						a.Rate = stats.RateOf(a.Pods*13/10, a.Of)
					}
				}), func(c result.TrendChange) bool {
					return c.Figure == "raw-signal-exit" && c.Regression && max(c.FirstIndex-first, first-c.FirstIndex) <= 1
				}
		}},
		{name: "any change in 30 steady nights", most: 5, history: func(seed int) (*History, func(result.TrendChange) bool) {
			return nights(seed, 30, steady), func(result.TrendChange) bool { return true }
		}},
		{name: "any change in the fewest", most: 5, history: func(seed int) (*History, func(result.TrendChange) bool) {
			return nights(seed, result.MinTrendRuns, steady), func(result.TrendChange) bool { return true }
		}},
	} {
		found := 0
		for seed := range 100 {
			if history, isIt := test.history(seed); slices.ContainsFunc(analyse(history).Changes, isIt) {
				found++
			}
		}
		if t.Logf("%s: %d of 100", test.name, found); found < test.minChange || found > test.most {
			t.Errorf("want %d to %d", test.minChange, test.most)
		}
	}
}

func TestWhatStands(t *testing.T) {
	fires := func(rule string, from, violations int) func(int, *result.Summary) {
		return func(night int, s *result.Summary) {
			if s.AddRule(rule, stats.Anomaly{Rate: stats.RateOf(0, 3000)}); night >= from {
				s.AddRule(rule, stats.Anomaly{Rate: stats.Rate{Pods: 30}, Violations: violations})
			}
		}
	}
	for name, test := range map[string]struct {
		change  func(int, *result.Summary)
		verdict result.Verdict
		changes int
	}{
		"a step that was fixed":         {change: between(10, 20, 2), verdict: result.Pass, changes: 2},
		"one that was fixed last night": {change: between(10, 29, 1.3), verdict: result.Pass, changes: 1},
		"one bad night":                 {change: between(10, 11, 3), verdict: result.Pass, changes: 2},
		"one lucky night":               {change: between(10, 11, 0.3), verdict: result.Pass, changes: 2},
		"a lucky first night":           {change: between(0, 1, 0.5), verdict: result.Pass, changes: 1},
		"a figure that is no longer measured": {verdict: result.Pass, changes: 1, change: func(night int, s *result.Summary) {
			if between(10, 30, 2)(night, s); night >= 20 {
				delete(s.Latency, model.StartLatency)
			}
		}},
		"a gain":                           {change: between(10, 30, 0.5), verdict: result.Pass, changes: 1},
		"a gain that was lost again":       {change: between(10, 20, 0.5), verdict: result.Fail, changes: 2},
		"a bad last night":                 {change: between(29, 30, 2), verdict: result.Fail, changes: 1},
		"a violation that began":           {change: fires("grace-ignored", 25, 30), verdict: result.Fail, changes: 1},
		"a warning that began":             {change: fires("sandbox-trouble", 25, 0), verdict: result.Pass, changes: 1},
		"a leak that began":                {change: func(night int, s *result.Summary) { s.NodeAgents[0].Left[model.Shim] = night / 20 * 9 }, verdict: result.Fail, changes: 1},
		"a latency that doubled, to 20 ms": {change: slower(func(night int) float64 { return float64(1+night/15) / 200 }), verdict: result.Pass},
	} {
		if got := analyse(nights(1, 30, test.change)); got.Verdict != test.verdict || len(got.Changes) < test.changes || len(got.Changes) > 2*test.changes {
			t.Errorf("%s: %s, with %+v", name, got.Verdict, got.Changes)
		}
	}
}

func TestAChangeNamesWhatChangedWithIt(t *testing.T) {
	h := nights(1, 30, func(night int, s *result.Summary) {
		between(18, 30, 1.5)(night, s)
		s.Environment.Context, s.Environment.Nodes = s.RunID, []room.Node{{KubeletVersion: fmt.Sprint("v1.3", night/5)}}
		s.NodeAgents[0].Versions = []string{fmt.Sprint("Kata 3.3", night/18)}
	})
	want := []result.FactChange{{What: "node programs", Before: "Kata 3.30", After: "Kata 3.31", Run: "night-18"}}
	if got := analyse(h).Changes; len(got) != 1 || got[0].FirstRun != "night-18" || !slices.Equal(got[0].Environment, want) {
		t.Errorf("%+v", got)
	}
	if got := Analyse(h, firstNight.AddDate(0, 0, 18), sizes); got.Verdict != result.Pass {
		t.Errorf("since the change: %+v", got.Changes)
	}
}

func TestOnlyRunsOfOneLoadAreCompared(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(int, *result.Summary)
		verdict result.Verdict
		said    string
	}{
		"two classes by turns, of which one regresses": {verdict: result.Fail, change: func(night int, s *result.Summary) {
			if s.Environment.RuntimeClass = fmt.Sprint("kata-", night%2); night%2 == 0 {
				between(20, 30, 2)(night, s)
			}
		}},
		"a regression of a load that is no longer run": {verdict: result.Pass, change: func(night int, s *result.Summary) {
			between(10, 30, 2)(night, s)
			s.Rate.Requested = float64(1 + night/20)
		}},
		"a new load": {verdict: result.Inconclusive, said: "have the load of the latest (rate: 2 pods/s): 2 of the", change: func(night int, s *result.Summary) { s.Rate.Requested = float64(1 + night/28) }},
		"a slow night that was inconclusive": {verdict: result.Pass, said: "it was inconclusive: overload", change: func(night int, s *result.Summary) {
			if between(28, 29, 9)(night, s); night == 28 {
				s.Verdict, s.Reasons = result.Inconclusive, []string{"overload"}
			}
		}},
		"a latest run that was killed": {verdict: result.Inconclusive, said: "the latest run, night-29, cannot be judged", change: func(night int, s *result.Summary) { s.Finished = night < 29 }},
	} {
		if got := analyse(nights(1, 30, test.change)); got.Verdict != test.verdict || !strings.Contains(fmt.Sprint(got.InconclusiveReason, got.LeftOut), test.said) {
			t.Errorf("%s: %s, with %q, %+v and %+v", name, got.Verdict, got.InconclusiveReason, got.LeftOut, got.Changes)
		}
	}
}

func TestADamagedFolderCastsDoubtOnlyIfItIsTheNewest(t *testing.T) {
	for folder, want := range map[string]result.Verdict{"night-9": result.Inconclusive, "night-4": result.Pass, "unknown": result.Pass} {
		h := nights(1, 9, steady)
		if h.lost = []lostRun{{folder: folder, startedAt: firstNight}}; analyse(h).Verdict != want {
			t.Errorf("%s: want %s", folder, want)
		}
	}
}

func BenchmarkAYear(b *testing.B) {
	h := nights(1, 365, between(200, 365, 1.3))
	for b.Loop() {
		analyse(h)
	}
}

func TestUnobservedPodsHideNoRiseInResidue(t *testing.T) {
	trend := analyse(nights(1, 30, func(night int, s *result.Summary) {
		residue := model.Coverage{Exposed: 3000, Clean: 1500, Tripped: 1500}
		if night >= 20 {
			residue = model.Coverage{Exposed: 3000, Tripped: 1500, Unobserved: 1500}
		}
		s.NodeAgents[0].Residue = map[string]model.Coverage{"kata": residue}
	}))
	isRise := func(c result.TrendChange) bool { return c.Figure == "left.cgroup" && c.Regression }
	if !slices.ContainsFunc(trend.Changes, isRise) {
		t.Errorf("the cgroups per checked pod doubled, but the changes are %+v", trend.Changes)
	}
}
