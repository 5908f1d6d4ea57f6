package verdict

import (
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// healthyRun is a churn of 1,000 pods on the class kata that passes.
func healthyRun() *result.Summary {
	s := &result.Summary{Kind: model.Churn, Finished: true, Counts: stats.NewCounts(), Sandbox: model.InVM}
	s.Rate = stats.Throughput{Requested: 1, Achieved: 1}
	s.Settings.RequireVM = true
	s.Environment.RuntimeClass = "kata"
	s.Pods = stats.Pods{Slots: 1000, Created: 1000, Bound: 1000, Ran: 1000}
	s.Scenario("kill").Decided = 1000
	return s
}

func withCoverage(rule string, kata model.Coverage) func(*result.Summary) {
	return func(s *result.Summary) {
		s.Coverage[rule] = map[string]model.Coverage{"kata": kata, model.NoRuntimeClass: {Exposed: 500, Clean: 500}}
	}
}

func withAllowance(tripped int) func(*result.Summary) {
	return func(s *result.Summary) {
		s.Settings.Allow = map[string]float64{"raw-signal-exit": 0.15}
		s.AddRule("raw-signal-exit", stats.Anomaly{Rate: stats.RateOf(tripped, 1000), Violations: tripped})
		withCoverage("raw-signal-exit", model.Coverage{Exposed: 500, Clean: 500 - tripped, Tripped: tripped})(s)
	}
}

func TestPassIsEarnedByEachRuleAndClass(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*result.Summary)
		want   result.Verdict
		reason string
	}{
		{
			name: "1 of 20 deaths excused", want: result.Pass,
			change: withCoverage("death-unreported", model.Coverage{Exposed: 20, Clean: 19, Excused: 1}),
		},
		{
			name: "2 of 20 deaths excused", want: result.Inconclusive, reason: "2 of 20 pods",
			change: withCoverage("death-unreported", model.Coverage{Exposed: 20, Clean: 18, Excused: 2}),
		},
		{
			name: "podchurn's own kills", want: result.Pass,
			change: withCoverage("unexpected-exit", model.Coverage{Exposed: 20, Clean: 5, Excused: 15, Exempt: 15}),
		},
		{
			name: "its own kills dilute nothing", want: result.Inconclusive, reason: "1 of 5 pods",
			change: withCoverage("unexpected-exit", model.Coverage{Exposed: 100, Clean: 4, Excused: 95, Exempt: 95, Unobserved: 1}),
		},
		{
			name: "a rule that no pass rests on", want: result.Pass,
			change: withCoverage("sandbox-trouble", model.Coverage{Exposed: 20, Unobserved: 20}),
		},
		{name: "Kata at 15%", change: withAllowance(75), want: result.Pass},
		{name: "Kata at 26%, beside runc", change: withAllowance(130), want: result.Fail, reason: "130 of 500 pods on kata"},
		{
			name: "on the host's kernel", want: result.Inconclusive, reason: "--allow-host-kernel",
			change: func(s *result.Summary) { s.Sandbox = model.OnHost },
		},
		{
			name: "on the host's kernel, as was allowed", want: result.Pass,
			change: func(s *result.Summary) { s.Sandbox, s.Settings.RequireVM = model.OnHost, false },
		},
		{
			name: "a class that is not Kata's needs no VM", want: result.Pass,
			change: func(s *result.Summary) { s.Sandbox, s.Environment.RuntimeClass = model.OnHost, "crun" },
		},
	} {
		s := healthyRun()
		test.change(s)
		Decide(s)
		if s.Verdict != test.want || !strings.Contains(s.Reasons[0], test.reason) {
			t.Errorf("%s: %s, since %v", test.name, s.Verdict, s.Reasons)
		}
	}
}
