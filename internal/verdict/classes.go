package verdict

import (
	"fmt"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// DescribeClasses returns a clause that says on which of a run's classes a rule fired, or "". That tells a bug of one
// runtime from one of the cluster.
func DescribeClasses(s *result.Summary, rule string) string {
	// A repro asks this in a trial of its own. Its totals mix trials that only one class took part in.
	if s.Repro != nil || !s.HasRates() {
		return ""
	}
	var affected, unaffected []string
	var tripped, affectedPods, unaffectedPods int64
	for _, name := range s.Environment.ClassNames() {
		rate := s.Anomalies[rule].ByClass[name]
		text := fmt.Sprintf("%s (%d of %d)", name, rate.Pods, rate.Of)
		if rate.Pods == 0 {
			unaffected = append(unaffected, text)
			unaffectedPods += int64(rate.Of)
			continue
		}
		affected = append(affected, text)
		tripped += int64(rate.Pods)
		affectedPods += int64(rate.Of)
	}
	const alpha = 0.05
	on := strings.Join(affected, " and ")
	notOn := ", and not on " + strings.Join(unaffected, " or ")
	switch {
	case tripped == 0:
		return ""
	case len(unaffected) == 0:
		return "; it occurs on every class: " + on
	case stats.Fisher(0, unaffectedPods, tripped, affectedPods) < alpha:
		return "; it occurs only on " + on + notOn
	default:
		return "; it occurs on " + on + notOn + ", though that is too few pods to tell the classes apart"
	}
}
