// Package verdict decides whether a result is a pass, a failure or inconclusive, and says why.
package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// Decide works out the verdicts of the run and of its scenarios, and their reasons.
func Decide(s *result.Summary) {
	for i, t := range s.Thresholds {
		if s.Stages.Distorted && t.RestsOnEvents() {
			s.Thresholds[i].Outcome = stats.Distorted
		}
	}
	failures := append(violations(s), thresholdsThat(s, stats.Broken)...)
	decideScenarios(s)
	s.NotChecked = notChecked(s)
	reasons := InconclusiveReasons(s)
	switch s.Verdict = Of(len(failures) > 0, len(reasons) > 0); s.Verdict {
	case result.Fail:
		s.Reasons = slices.Concat(failures, s.RunErrors, leftovers(s))
	case result.Inconclusive:
		s.Reasons = reasons
	default:
		s.Reasons = []string{passReason(s)}
	}
	s.Unevenness = Unevenness(s)
}

// Of is the verdict of anything: a failure stands, however little else was shown.
func Of(failed, showedTooLittle bool) result.Verdict {
	switch {
	case failed:
		return result.Fail
	case showedTooLittle:
		return result.Inconclusive
	}
	return result.Pass
}

// SureFailure names a violated rule that fails a run which is still going, or returns "". An
// allowed rate is only broken once the whole of the 95% interval is beyond it.
func SureFailure(violated map[string]stats.Rate, allow map[string]float64) string {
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
		reasons = append(reasons, reason+ClassesShowing(s, rule))
	}
	return reasons
}

func thresholdsThat(s *result.Summary, outcome stats.Outcome) []string {
	var reasons []string
	for _, t := range s.Thresholds {
		if t.Outcome == outcome {
			reasons = append(reasons, fmt.Sprintf("threshold %s %s", t.Threshold, t.Story()))
		}
	}
	return reasons
}

func decideScenarios(s *result.Summary) {
	for _, share := range s.Settings.Mix {
		s.Scenario(share.Scenario)
	}
	for name := range s.SkippedScenarios {
		s.Scenario(name)
	}
	for name, scenario := range s.Scenarios {
		failed := slices.DeleteFunc(verify.ByLikelyCause(maps.Keys(scenario.Tripped)), func(rule string) bool { return !s.Fails(rule) })
		switch {
		case len(failed) > 0:
			scenario.Verdict, scenario.Reason = result.Fail, strings.Join(failed, ", ")
		case scenario.Decided > 0, s.RunKind() == model.Verify:
			scenario.Verdict, scenario.Reason = result.Pass, ""
		default:
			scenario.Verdict = result.Skipped
			scenario.Reason = cmp.Or(s.SkippedScenarios[name], "no pod of it came far enough to decide it")
		}
	}
}

func passReason(s *result.Summary) string {
	clean := "no violation"
	for _, anomaly := range s.Anomalies {
		if anomaly.Violations > 0 {
			clean = "no violation beyond its allowance"
		}
	}
	switch s.RunKind() {
	case model.Check:
		return fmt.Sprintf("scenarios: %d passed and %d skipped, with %s", len(s.ScenariosThat(result.Pass)), len(s.ScenariosThat(result.Skipped)), clean)
	case model.Verify:
		return fmt.Sprintf("%s in %d pods", clean, s.Pods.Created)
	default:
		return fmt.Sprintf("%s in %d pods, of which %d ran a container", clean, s.Pods.Churned(), s.Pods.Ran)
	}
}

// WhyUnfit says why a run's figures cannot stand beside another's, or "". One that failed is as fit as one that passed.
func WhyUnfit(s *result.Summary) string {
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

// InconclusiveReasons are the reasons why a run with no failure still shows too little to pass.
func InconclusiveReasons(s *result.Summary) []string {
	reasons := slices.Clone(s.RunErrors)
	switch {
	case s.RunKind() == model.Verify && s.Pods.Ran == 0:
		return []string{"no container ever ran"}
	case s.RunKind() == model.Verify:
		return nil
	case s.Interrupted:
		reasons = append(reasons, "the run was interrupted")
	case !s.Finished:
		// Its pods in flight are no leftovers, and it may yet exercise the runtime.
		return append(reasons, "the run has not finished: it is still going, or it was killed")
	}
	reasons = slices.Concat(reasons, problems(s), shortfall(s), missingBackground(s), missingControls(s), missedFaults(s), uncheckedNodes(s), leftovers(s), thresholdsThat(s, stats.NoSamples), thresholdsThat(s, stats.Distorted))
	reasons = slices.Concat(reasons, CoverageGaps(s), HostKernel(s))
	if reason := emptiness(s); reason != "" {
		reasons = append(reasons, reason)
	}
	return reasons
}

// emptiness says in what way the run did not exercise the runtime.
func emptiness(s *result.Summary) string {
	pods := &s.Pods
	undecided := slices.DeleteFunc(s.ScenariosThat(result.Skipped), func(name string) bool { return s.SkippedScenarios[name] != "" })
	passed := slices.DeleteFunc(s.ScenariosThat(result.Pass), func(name string) bool {
		return name == model.BackgroundScenario && pods.Background > 0 || name == model.ControlScenario && pods.Controls > 0
	})
	idle := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Classes)), func(name string) bool { return s.Classes[name].Ran > 0 })
	disrupted := podsTripping(trippedByRule(s), disrupts)
	switch {
	case pods.Churned() == 0:
		return "no pod was created"
	case 2*pods.Bound < pods.Churned():
		return fmt.Sprintf("only %d of %d pods reached a node", pods.Bound, pods.Churned())
	case pods.Ran == 0:
		return "no container ever ran"
	case len(idle) > 0:
		return "no container of the class " + strings.Join(idle, " or ") + " ever ran"
	case pods.LongRunning > 0 && pods.Killed+s.Chaos.Injected == 0:
		return "no long-running container was killed after it had started"
	case 2*disrupted > pods.Churned():
		return fmt.Sprintf("%d of %d pods were disrupted, which voids what was expected of them", disrupted, pods.Churned())
	case len(passed)+s.Chaos.Injected == 0:
		return "no pod came far enough to decide its scenario"
	case s.RunKind() == model.Check && len(undecided) > 0:
		return "these scenarios ran but were not decided: " + strings.Join(undecided, ", ")
	}
	return ""
}

func missingControls(s *result.Summary) []string {
	control := s.Scenarios[model.ControlScenario]
	if control == nil || control.Decided > 0 || s.Interrupted {
		return nil
	}
	return []string{"no control pod ran and was killed, so nothing shows that the runtime reports kills truly"}
}

func missingBackground(s *result.Summary) []string {
	if asked := s.Settings.Shape.Background; s.Pods.BackgroundUp < asked && !s.Interrupted {
		return []string{fmt.Sprintf("only %d of the %d background pods came up", s.Pods.BackgroundUp, asked)}
	} else if lost := podsTripping(cmp.Or(s.Scenarios[model.BackgroundScenario], &stats.Scenario{}).Tripped, disrupts); asked > 0 && float64(lost) > verify.MaxUnchecked*float64(asked) {
		return []string{fmt.Sprintf("%d of the %d background pods were disrupted, so the nodes were not as busy as was asked", lost, asked)}
	}
	return nil
}

func missedFaults(s *result.Summary) (reasons []string) {
	for _, fault := range slices.Sorted(maps.Keys(s.Settings.Chaos)) {
		if counts := cmp.Or(s.Chaos.Faults[fault], &stats.FaultCounts{}); counts.Injected == 0 {
			why := cmp.Or(s.Chaos.LastError, "raise its share, or run more pods")
			reasons = append(reasons, fmt.Sprintf("%s was planned for %d pods and injected into none: %s", fault, counts.Planned, why))
		}
	}
	return reasons
}

// uncheckedNodes keeps a run with --node-agent from passing if a node has orphans, or if no node was checked.
func uncheckedNodes(s *result.Summary) (reasons []string) {
	for i := range s.NodeAgents {
		if orphans := s.NodeAgents[i].DescribeOrphans(); orphans != "" {
			reasons = append(reasons, orphans)
		}
	}
	if len(reasons) > 0 || len(s.NodeAgents) == 0 || len(model.Checked(s.NodeAgents)) > 0 {
		return reasons
	}
	return []string{fmt.Sprintf("--node-agent checked no node (%s: %s)", s.NodeAgents[0].Node, s.NodeAgents[0].NotChecked)}
}

func leftovers(s *result.Summary) []string {
	if s.Pods.Leftover == 0 || s.RunKind() == model.Verify || !s.Finished && !s.Interrupted {
		return nil
	}
	return []string{fmt.Sprintf("%d pods are left on the cluster", s.Pods.Leftover)}
}

var problemSentences = map[model.Problem]string{
	model.NeverScheduled: "%d pods were never scheduled: %s",
	model.CannotStart:    "%d pods could not start, because of their image or settings: %s",
	model.NeverStarted:   "%d pods could not start, and none like them did, so either the pod or the runtime is at fault: %s",
	model.Overloaded:     "%d pods timed out on a node that was working through a queue (%s): send less, or raise the time-outs",
	model.NodeDown:       "%d pods timed out on a node that was down: %s",
	model.NodeStalled:    "a node stopped starting pods for a stretch: %[2]s",
	model.SlowPull:       "%d pods timed out while their image was being pulled (%s): pull it onto the nodes first, or raise --start-timeout",
	model.NeverEnds:      "%d pods did not end as expected (%s): correct --expect-exit, or raise --start-timeout",
	model.UnprovenExit:   "%d pods ended with 9 when they were stopped, which may be the program's code or the runtime's (%s): pass --expect-exit-on-term",
	model.InputMissing:   "%d pods had a symptom that could not be judged, since a watch may have lost its explanation: %s",
	model.WatchBehind:    "%d pods could not be judged, because the watch was behind: %s",
	model.NotRemovable:   "%d pods could not be removed, through no fault of the runtime: %s",
}

func problems(s *result.Summary) []string {
	var reasons []string
	for _, kind := range slices.Sorted(maps.Keys(s.Problems)) {
		reason := fmt.Sprintf(cmp.Or(problemSentences[kind], "%d pods could not be judged: %s"), s.Problems[kind].Pods, s.Problems[kind].Example)
		if kind == model.Overloaded && s.RunKind() == model.Churn && describeShortfall(s) == "" {
			reason += suggestion(s, s.Rate.Started)
		}
		reasons = append(reasons, reason)
	}
	return reasons
}
