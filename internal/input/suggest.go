package input

import (
	"strings"

	"github.com/xrash/smetrics"
)

// Suggest returns ` (did you mean "x"?)` when one of the choices is close to word.
func Suggest(word string, choices []string) string {
	best, bestScore := "", 0.85
	for _, choice := range choices {
		if score := smetrics.JaroWinkler(strings.ToLower(word), strings.ToLower(choice), 0.7, 4); score > bestScore {
			best, bestScore = choice, score
		}
	}
	if best == "" {
		return ""
	}
	return ` (did you mean "` + best + `"?)`
}
