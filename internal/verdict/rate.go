package verdict

import (
	"maps"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// RateUnderTest is a rule's rate without the pods of --versus.
func RateUnderTest(s *result.Summary, rule string) stats.Rate {
	if verify.UnitOf(rule) != verify.Pods {
		return s.RateOf(rule, "")
	}
	return s.RateOf(rule, s.Environment.ClassNames()[0])
}

func disrupts(rule *verify.Rule) bool  { return rule.Disrupts }
func losesExit(rule *verify.Rule) bool { return rule.LosesExit }

// podsTripping adds up the counts of the rules that match.
func podsTripping(tripped map[string]int, matches func(*verify.Rule) bool) (pods int) {
	for _, rule := range verify.Rules {
		if matches(rule) {
			pods += tripped[rule.Name]
		}
	}
	return pods
}

func trippedByRule(s *result.Summary) map[string]int {
	tripped := map[string]int{}
	for rule, anomaly := range s.Anomalies {
		tripped[rule] = anomaly.Pods
	}
	return tripped
}

// worstRate is the rate that --allow is compared with: that of the class where the rule fires most, so that
// a healthy class cannot dilute it.
func worstRate(s *result.Summary, rule string) (worst stats.Rate, class string) {
	worst = s.Anomalies[rule].Rate
	if verify.UnitOf(rule) != verify.Pods {
		return worst, ""
	}
	for _, name := range slices.Sorted(maps.Keys(s.Coverage[rule])) {
		c := s.Coverage[rule][name]
		if rate := stats.RateOf(c.Tripped, c.Checked()); rate.Rate > worst.Rate || class == "" && rate.Rate == worst.Rate {
			worst = rate
			class = name
		}
	}
	return worst, class
}
