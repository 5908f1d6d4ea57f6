package result

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

const maxPartlyObserved = 0.05

// Decide works out the verdicts of the run and of its scenarios, and their reasons.
func (s *Summary) Decide() {
	failures := append(s.violations(), s.thresholdsThat(stats.Broken)...)
	s.decideScenarios()
	s.NotChecked = map[string]string{}
	for i := range verify.Rules {
		rule := &verify.Rules[i]
		if _, clean := s.RuledOut[rule.Name]; !clean && s.Anomalies[rule.Name] == nil {
			s.NotChecked[rule.Name] = "it needs " + string(rule.Needs)
		}
	}
	switch inconclusiveReasons := s.inconclusiveReasons(); {
	case len(failures) > 0:
		s.Verdict, s.Reasons = Fail, slices.Concat(failures, s.Mishaps, s.leftovers())
	case len(inconclusiveReasons) > 0:
		s.Verdict, s.Reasons = Inconclusive, inconclusiveReasons
	default:
		s.Verdict, s.Reasons = Pass, []string{s.passReason()}
	}
}

// Fails reports whether a rule's anomalies fail the run.
func (s *Summary) Fails(rule string) bool {
	anomaly := s.Anomalies[rule]
	return anomaly != nil && anomaly.Violations > 0 && !anomaly.Allowed
}

// Unit is what a rule counts.
func Unit(rule string) string {
	switch rule {
	case verify.LatencyDrift:
		return "comparisons"
	case verify.NodeLeak:
		return "nodes"
	}
	return "pods"
}

func (s *Summary) violations() []string {
	var reasons []string
	for _, rule := range slices.Sorted(maps.Keys(s.Anomalies)) {
		anomaly := s.Anomalies[rule]
		allowance, hasAllowance := s.Settings.Allow[rule]
		anomaly.Allowed = hasAllowance && anomaly.Rate.Rate <= allowance
		if !s.Fails(rule) {
			continue
		}
		reason := fmt.Sprintf("%s: %d of %d %s", rule, anomaly.Pods, anomaly.Of, Unit(rule))
		if hasAllowance {
			reason += fmt.Sprintf(", over the allowed %g%%", 100*allowance)
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

func (s *Summary) thresholdsThat(outcome string) []string {
	var reasons []string
	for _, t := range s.Thresholds {
		if t.Outcome == outcome {
			reasons = append(reasons, fmt.Sprintf("threshold %s %s", t.Threshold, t.Story()))
		}
	}
	return reasons
}

func (s *Summary) decideScenarios() {
	for _, share := range s.Settings.Mix {
		s.Scenario(share.Scenario)
	}
	for name := range s.SkippedScenarios {
		s.Scenario(name)
	}
	for name, scenario := range s.Scenarios {
		failed := slices.DeleteFunc(slices.Sorted(maps.Keys(scenario.Tripped)), func(rule string) bool { return !s.Fails(rule) })
		switch {
		case len(failed) > 0:
			scenario.Verdict, scenario.Reason = Fail, strings.Join(failed, ", ")
		case scenario.Decided > 0, s.Kind == model.Verify:
			scenario.Verdict, scenario.Reason = Pass, ""
		default:
			scenario.Verdict = Skipped
			scenario.Reason = cmp.Or(s.SkippedScenarios[name], "no pod of it came far enough to decide it")
		}
	}
}

// ScenariosThat returns the names of the scenarios with that verdict, in order.
func (s *Summary) ScenariosThat(verdict Verdict) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Scenarios)), func(name string) bool { return s.Scenarios[name].Verdict != verdict })
}

func (s *Summary) passReason() string {
	clean := "no violation"
	for _, anomaly := range s.Anomalies {
		if anomaly.Violations > 0 {
			clean = "no violation beyond its allowance"
		}
	}
	switch s.Kind {
	case model.Check:
		return fmt.Sprintf("scenarios: %d passed and %d skipped, with %s", len(s.ScenariosThat(Pass)), len(s.ScenariosThat(Skipped)), clean)
	case model.Verify:
		return fmt.Sprintf("%s in %d pods", clean, s.Pods.Created)
	default:
		return fmt.Sprintf("%s in %d pods, of which %d ran a container", clean, s.Pods.Created, s.Pods.Ran)
	}
}

// inconclusiveReasons are the reasons why a run with no failure still shows too little to pass.
func (s *Summary) inconclusiveReasons() []string {
	inconclusiveReasons := slices.Clone(s.Mishaps)
	switch {
	case s.Kind == model.Verify:
		return nil
	case s.Interrupted:
		inconclusiveReasons = append(inconclusiveReasons, "the run was interrupted")
	case !s.Finished:
		// Its pods in flight are no leftovers, and it may yet exercise the runtime.
		return append(inconclusiveReasons, "the run has not finished: it is still going, or it was killed")
	}
	inconclusiveReasons = slices.Concat(inconclusiveReasons, s.shortfall(), s.problems(), s.leftovers(), s.thresholdsThat(stats.NoSamples))
	if pods := &s.Pods; float64(pods.PartlyObserved) > maxPartlyObserved*float64(pods.Created) {
		inconclusiveReasons = append(inconclusiveReasons, fmt.Sprintf("%d of %d pods were only partly observed, because the watch had gaps", pods.PartlyObserved, pods.Created))
	}
	if emptiness := s.emptiness(); emptiness != "" {
		inconclusiveReasons = append(inconclusiveReasons, emptiness)
	}
	return inconclusiveReasons
}

// emptiness says in what way the run did not exercise the runtime.
func (s *Summary) emptiness() string {
	pods := &s.Pods
	undecided := slices.DeleteFunc(s.ScenariosThat(Skipped), func(name string) bool { return s.SkippedScenarios[name] != "" })
	switch disrupted := s.Anomalies["disrupted"]; {
	case pods.Created == 0:
		return "no pod was created"
	case 2*pods.Bound < pods.Created:
		return fmt.Sprintf("only %d of %d pods reached a node", pods.Bound, pods.Created)
	case pods.Ran == 0:
		return "no container ever ran"
	case pods.LongRunning > 0 && pods.Killed == 0:
		return "no long-running container was killed after it had started"
	case disrupted != nil && 2*disrupted.Pods > pods.Created:
		return fmt.Sprintf("%d of %d pods were disrupted, which voids what was expected of them", disrupted.Pods, pods.Created)
	case len(s.ScenariosThat(Pass)) == 0:
		return "no pod came far enough to decide its scenario"
	case s.Kind == model.Check && len(undecided) > 0:
		return "these scenarios ran but were not decided: " + strings.Join(undecided, ", ")
	}
	return ""
}

func (s *Summary) leftovers() []string {
	if s.Pods.Leftover == 0 || s.Kind == model.Verify || !s.Finished && !s.Interrupted {
		return nil
	}
	return []string{fmt.Sprintf("%d pods are left on the cluster", s.Pods.Leftover)}
}

var problemSentences = map[model.Problem]string{
	model.NeverScheduled: "%d pods were never scheduled: %s",
	model.CannotStart:    "%d pods could not start, because of their image or settings: %s",
	model.Overloaded:     "%d pods timed out on a node that was working through a queue (%s): lower --qps, or raise the time-outs",
	model.NodeDown:       "%d pods timed out on a node that was not ready (%s)",
	model.NotRemovable:   "%d pods could not be removed, through no fault of the runtime: %s",
}

func (s *Summary) problems() []string {
	var reasons []string
	for _, kind := range slices.Sorted(maps.Keys(s.Problems)) {
		reasons = append(reasons, fmt.Sprintf(cmp.Or(problemSentences[kind], "%d pods could not be judged: %s"), s.Problems[kind].Pods, s.Problems[kind].Example))
	}
	return reasons
}
