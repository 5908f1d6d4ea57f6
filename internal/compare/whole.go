package compare

import (
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// WhyNotWhole says why a run cannot show that nothing got worse, or returns "". The verdict of a failed run hides that.
func WhyNotWhole(s *result.Summary) string {
	if why := verdict.WhyNotComparable(s); why != "" {
		return why
	}
	return strings.Join(s.LoadErrors(), "; ")
}
