package verdict

import (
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
