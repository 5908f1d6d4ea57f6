package compare

import (
	"slices"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// WhyIncomplete says why a run cannot show that nothing got worse, or returns "". A failed run's verdict does not say
// whether it was also cut short, or left too many pods unchecked.
func WhyIncomplete(s *result.Summary) string {
	if why := verdict.WhyNotComparable(s); why != "" {
		return why
	}
	return strings.Join(slices.Concat(s.LoadErrors(), verdict.CoverageGaps(s)), "; ")
}

func whyEitherIsIncomplete(base, next *result.Summary) string {
	if next.Verdict == result.Inconclusive {
		return "the new run was inconclusive: " + strings.Join(next.Reasons, "; ")
	}
	if why := WhyIncomplete(base); why != "" {
		return "the base run is incomplete: " + why
	}
	if why := WhyIncomplete(next); why != "" {
		return "the new run is incomplete: " + why
	}
	return ""
}
