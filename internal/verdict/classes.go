package verdict

import (
	"fmt"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// ClassesShowing is a remark on which of several classes have a rule's cases. That tells a runtime's bug from the cluster's.
func ClassesShowing(s *result.Summary, rule string) string {
	var showing, others []string
	var cases, of, clean int64
	for _, name := range s.Environment.ClassNames() {
		rate := s.Anomalies[rule].ByClass[name]
		if text := fmt.Sprintf("%s (%d of %d)", name, rate.Pods, rate.Of); rate.Pods > 0 {
			showing, cases, of = append(showing, text), cases+int64(rate.Pods), of+int64(rate.Of)
		} else {
			others, clean = append(others, text), clean+int64(rate.Of)
		}
	}
	const alpha = 0.05
	who, not := strings.Join(showing, " and "), strings.Join(others, " or ")
	switch {
	case cases == 0:
		return ""
	case len(others) == 0:
		return "; every class shows it: " + who
	case stats.Fisher(0, clean, cases, of) < alpha:
		return "; it shows only on " + who + ", and not on " + not
	default:
		return "; it shows on " + who + ", and not on " + not + ", though that is too few pods to tell the classes apart"
	}
}
