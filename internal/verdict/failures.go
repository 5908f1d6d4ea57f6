package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// CertainFailure names a violated rule that already fails a run in progress, or returns "". A rate only
// exceeds its --allow once its whole 95% interval does.
func CertainFailure(violated map[string]stats.Rate, signatures []stats.Signature, run *model.RunInfo) string {
	for _, rule := range slices.Sorted(maps.Keys(violated)) {
		if violated[rule].Low > run.Settings.Allow[rule] && !mayAllBeAccepted(signatures, rule, run) {
			return rule
		}
	}
	return ""
}

// IsFarOverAcceptedRate reports whether a rule fails the run by a rate that more pods would hardly bring within
// its --allow, or within the rate of its --known entry.
func IsFarOverAcceptedRate(s *result.Summary) bool {
	for i := range s.Settings.Known {
		entry := &s.Settings.Known[i]
		if entry.Rate == nil || !s.Fails(entry.Rule) {
			continue
		}
		for class := range s.Coverage[entry.Rule] {
			if rateOfEntry(s, entry, class).Low > *entry.Rate {
				return true
			}
		}
	}
	for rule, allowance := range s.Settings.Allow {
		if !s.Fails(rule) {
			continue
		}
		if worst, _ := worstRate(s, rule); worst.Low > allowance {
			return true
		}
	}
	return false
}

func violations(s *result.Summary) []string {
	var reasons []string
	for _, rule := range verify.ByLikelyCause(maps.Keys(s.Anomalies)) {
		anomaly := s.Anomalies[rule]
		allowance, hasAllowance := s.Settings.Allow[rule]
		worst, class := worstRate(s, rule)
		anomaly.Allowed = isWithinAllowance(s, rule) || areAllAccepted(s, rule)
		if !s.Fails(rule) {
			continue
		}
		reason := fmt.Sprintf("%s: %d of %d %s", rule, anomaly.Pods, anomaly.Of, verify.UnitOf(rule))
		if worst.Of != anomaly.Of {
			reason = fmt.Sprintf("%s: %d of %d pods on %s", rule, worst.Pods, worst.Of, class)
		}
		if !s.HasRates() {
			reason = rule + ": " + phrase.Count(anomaly.Pods, strings.TrimSuffix(verify.UnitOf(rule), "s"))
		}
		if hasAllowance {
			reason += ", over the allowed " + result.GivenPercent(allowance)
		}
		reasons = append(reasons, reason+describeAccepted(s, rule)+DescribeClasses(s, rule))
	}
	return reasons
}

func isWithinAllowance(s *result.Summary, rule string) bool {
	allowance, hasAllowance := s.Settings.Allow[rule]
	if !hasAllowance || s.Anomalies[rule] == nil {
		return false
	}
	worst, _ := worstRate(s, rule)
	return worst.Rate <= allowance || !s.HasRates() && allowance > 0
}

// describeAccepted says how much of a rule that fails is new, where some of it is not.
func describeAccepted(s *result.Summary, rule string) string {
	signatures := s.SignaturesOf(rule)
	accepted := 0
	for i := range signatures {
		if signatures[i].Status == stats.KnownSignature {
			accepted++
		}
	}
	if accepted == 0 {
		return ""
	}
	return fmt.Sprintf("; of its %d signatures, %d new", len(signatures), len(signatures)-accepted)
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
