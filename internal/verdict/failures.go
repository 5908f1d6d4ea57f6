package verdict

import (
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// CertainFailure names a violated rule that already fails a run in progress, or returns "". A rate only
// exceeds its --allow once its whole 95% interval does.
func CertainFailure(violated map[string]stats.Rate, allow map[string]float64) string {
	for _, rule := range slices.Sorted(maps.Keys(violated)) {
		if violated[rule].Low > allow[rule] {
			return rule
		}
	}
	return ""
}

func violations(s *result.Summary) []string {
	var reasons []string
	for _, rule := range verify.ByLikelyCause(maps.Keys(s.Anomalies)) {
		anomaly := s.Anomalies[rule]
		allowance, hasAllowance := s.Settings.Allow[rule]
		worst, class := worstRate(s, rule)
		anomaly.Allowed = hasAllowance && worst.Rate <= allowance
		if !s.Fails(rule) {
			continue
		}
		reason := fmt.Sprintf("%s: %d of %d %s", rule, anomaly.Pods, anomaly.Of, verify.UnitOf(rule))
		if hasAllowance && worst.Of != anomaly.Of {
			reason += fmt.Sprintf(", of which %d of %d on %s", worst.Pods, worst.Of, class)
		}
		if hasAllowance {
			reason += ", over the allowed " + result.GivenPercent(allowance)
		}
		reasons = append(reasons, reason+DescribeClasses(s, rule))
	}
	return reasons
}

func thresholdReasons(s *result.Summary, outcome stats.Outcome) []string {
	var reasons []string
	for _, t := range s.Thresholds {
		if t.Outcome == outcome {
			reasons = append(reasons, fmt.Sprintf("threshold %s %s", t.Threshold, t.Description()))
		}
	}
	return reasons
}
