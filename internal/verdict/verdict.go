// Package verdict decides whether a result is a pass, a failure or inconclusive, and says why.
package verdict

import (
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// Decide works out the verdicts of the run and of its scenarios, and their reasons.
func Decide(s *result.Summary) {
	if !s.HasRates() {
		s.DropRates()
	}
	for i, t := range s.Thresholds {
		if s.Stages.Distorted && t.IsTimedByEvents() {
			s.Thresholds[i].Outcome = stats.Distorted
		}
	}
	triage(s)
	failures := append(violations(s), thresholdReasons(s, stats.Broken)...)
	decideScenarios(s)
	s.NotChecked = notChecked(s)
	reasons := InconclusiveReasons(s)
	s.Verdict = Of(len(failures) > 0, len(reasons) > 0)
	switch s.Verdict {
	case result.Fail:
		s.Reasons = slices.Concat(failures, s.RunErrors, leftovers(s))
	case result.Inconclusive:
		s.Reasons = reasons
	default:
		s.Reasons = []string{passReason(s)}
	}
	s.Unevenness = Unevenness(s)
}

// Of returns a verdict. A failure takes precedence over an inconclusive result.
func Of(failed, inconclusive bool) result.Verdict {
	switch {
	case failed:
		return result.Fail
	case inconclusive:
		return result.Inconclusive
	}
	return result.Pass
}

func passReason(s *result.Summary) string {
	clean := "no violation"
	for _, anomaly := range s.Anomalies {
		if anomaly.Violations > 0 {
			clean = "no violation beyond its allowance"
		}
	}
	if len(s.Settings.Known) > 0 || len(s.ScenariosThat(result.Unsupported)) > 0 {
		clean = "no new violation"
	}
	switch s.RunKind() {
	case model.Check:
		counts := fmt.Sprint(len(s.ScenariosThat(result.Pass)), " passed")
		for _, verdict := range []result.Verdict{result.Known, result.Unsupported} {
			if n := len(s.ScenariosThat(verdict)); n > 0 {
				counts += fmt.Sprintf(", %d %s", n, result.ScenarioWords[verdict])
			}
		}
		return fmt.Sprintf("scenarios: %s and %d skipped, with %s", counts, len(s.ScenariosThat(result.Skipped)), clean)
	case model.Verify:
		return fmt.Sprintf("%s in %d pods", clean, s.Pods.Created)
	default:
		return fmt.Sprintf("%s in %s, of which %d ran a container", clean, phrase.Count(s.Pods.Churned(), "pod"), s.Pods.Ran)
	}
}

// WhyNotComparable says why a run's figures cannot be compared with another's, or returns "". A failed run's can.
func WhyNotComparable(s *result.Summary) string {
	switch {
	case s.Interrupted:
		return "it was interrupted"
	case !s.Finished:
		return "it has not finished: it is still going, or it was killed"
	case s.Verdict == result.Inconclusive:
		return "it was inconclusive: " + strings.Join(s.Reasons, "; ")
	}
	return ""
}
