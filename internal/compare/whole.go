package compare

import (
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// WhyNotWhole says why a run cannot show that nothing got worse, or returns "". The verdict of a failed run hides that.
func WhyNotWhole(s *result.Summary) string {
	if why := verdict.WhyUnfit(s); why != "" {
		return why
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(s.RunErrors), model.IsSweepError), "; ")
}
