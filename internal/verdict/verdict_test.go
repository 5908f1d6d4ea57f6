package verdict

import (
	"fmt"
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
)

func refusing(cause model.Cause) func(*result.Summary) {
	return func(s *result.Summary) {
		s.Pods.Slots, s.Pods.CreateFailed, s.Rate.Achieved, s.API.Errors["create"] = 120, 20, 0.8, map[model.Cause]int{cause: 20}
	}
}

func TestVerdicts(t *testing.T) {
	for reason, test := range map[string]struct {
		change func(*result.Summary)
		want   result.Verdict
	}{
		"no violation in 100 pods":   {want: result.Pass, change: func(s *result.Summary) { s.Pods.PartlyObserved, s.Pods.Excused, s.Pods.Bound = 5, 5, 50 }},
		"only 49 of 100":             {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Bound = 49 }},
		"no container ever ran":      {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Ran, s.Scenario("kill").Decided = 0, 0 }},
		"of which 0 ran a container": {want: result.Pass, change: func(s *result.Summary) { s.Pods.Ran, s.Pods.LongRunning = 0, 0 }},
		"was killed after":           {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Killed = 0 }},
		"6 of 100 pods were only":    {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.PartlyObserved = 6 }},
		"6 of 100 pods were excused": {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Excused = 6 }},
		"7 of 100 pods were excused": {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Excused, s.Pods.Created, s.Pods.Background = 7, 300, 200 }},
		"over the allowed 7%": {want: result.Fail, change: func(s *result.Summary) {
			s.Settings.Allow = map[string]float64{"false-success": 0.07}
			s.AddRule("false-success", stats.Anomaly{Rate: stats.RateOf(8, 100), Violations: 8})
		}},
		"quota was the limit: it was full": {want: result.Inconclusive, change: refusing(model.OverQuota)},
		"namespace was being deleted":      {want: result.Inconclusive, change: refusing(model.NamespaceTerminating)},
		"API server was the limit":         {want: result.Inconclusive, change: refusing(model.ServerError)},
		"to decide its scenario":           {want: result.Inconclusive, change: func(s *result.Summary) { s.Scenario("kill").Decided = 0 }},
		"has not finished":                 {want: result.Inconclusive, change: func(s *result.Summary) { s.Finished = false }},
		"2 pods left":                      {want: result.Inconclusive, change: func(s *result.Summary) { s.Pods.Leftover = 2 }},
		"never scheduled: taint":           {want: result.Inconclusive, change: func(s *result.Summary) { s.Problems[model.NeverScheduled] = stats.Problem{Pods: 1, Example: "taint"} }},
		"had no samples":                   {want: result.Inconclusive, change: func(s *result.Summary) { s.Thresholds = []stats.ThresholdResult{{Outcome: stats.NoSamples}} }},
		"6 of 100 pods lost":               {want: result.Inconclusive, change: func(s *result.Summary) { s.AddRule("container-lost", stats.Anomaly{Rate: stats.RateOf(6, 90)}) }},
		"were disrupted":                   {want: result.Inconclusive, change: func(s *result.Summary) { s.AddRule("disrupted", stats.Anomaly{Rate: stats.RateOf(51, 100)}) }},
		"ran but were not decided":         {want: result.Inconclusive, change: func(s *result.Summary) { s.Kind, s.Scenario("pair").Pods = model.Check, 1 }},
		"2 of the 20 background pods were disrupted": {want: result.Inconclusive, change: func(s *result.Summary) {
			s.Settings.Shape.Background, s.Pods.BackgroundUp, s.Scenario(model.BackgroundScenario).Tripped["disrupted"] = 20, 20, 2
		}},
		"scheduler was the limit": {want: result.Inconclusive, change: func(s *result.Summary) {
			s.Pods.Slots, s.Rate.Achieved, s.HeldBackBy[model.HeldByScheduler] = 107, 0.94, 7
		}},
		"false-success: 1 of 100": {want: result.Fail, change: func(s *result.Summary) {
			s.Interrupted = true
			s.AddRule("false-success", stats.Anomaly{Rate: stats.RateOf(1, 100), Violations: 1})
		}},
	} {
		s := &result.Summary{Kind: model.Churn, Finished: true, Counts: stats.NewCounts(), Rate: stats.Throughput{Requested: 1, Achieved: 1}, Settings: model.Settings{MinRate: 0.95}}
		s.Pods, s.Scenario("kill").Decided = stats.Pods{Slots: 100, Created: 100, Bound: 100, Ran: 90, LongRunning: 50, Killed: 40}, 40
		test.change(s)
		if Decide(s); s.Verdict != test.want || len(s.Reasons) != 1 || !strings.Contains(s.Reasons[0], reason) {
			t.Errorf("%s, since %v; want %s, since %s", s.Verdict, s.Reasons, test.want, reason)
		}
	}
}

func TestLikeliestCauseLeads(t *testing.T) {
	s := &result.Summary{Kind: model.Churn, Finished: true, Counts: stats.NewCounts()}
	s.AddRule("check-failed", stats.Anomaly{Rate: stats.RateOf(9, 10), Violations: 9})
	s.AddRule("stuck-terminating", stats.Anomaly{Rate: stats.RateOf(1, 10), Violations: 1})
	if Decide(s); !strings.HasPrefix(s.Reasons[0], "stuck-terminating") {
		t.Errorf("reasons: %v", s.Reasons)
	}
}

func TestUnevennessIsNamed(t *testing.T) {
	for want, pods := range map[string][]int{"": {60, 30, 12}, "1 of the 3 eligible nodes got no pods, and went untested: n2": {2, 1, 0}, "far fewer pods than their share of 34: n1 (3)": {60, 3, 39}} {
		s := &result.Summary{Counts: stats.NewCounts()}
		for i, n := range pods {
			name := fmt.Sprint("n", i)
			s.Environment.Nodes, s.Pods.Bound, s.Nodes[name] = append(s.Environment.Nodes, room.Node{Name: name}), s.Pods.Bound+n, &stats.Node{Group: stats.Group{Pods: n}}
		}
		if Decide(s); !strings.HasSuffix(strings.Join(s.Unevenness, ""), want) || (want == "") != (len(s.Unevenness) == 0) {
			t.Errorf("%v: %q", pods, s.Unevenness)
		}
	}
}
