package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// InconclusiveReasons says why a run cannot pass even if it has no failure.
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
		// The other reasons are premature: pods in flight are not leftovers, and more may yet run.
		return append(reasons, "the run has not finished: it is still going, or it was killed")
	}
	reasons = slices.Concat(
		reasons,
		problemReasons(s),
		shortfall(s),
		MissingBackground(s),
		missedWear(s),
		missingControls(s),
		missedFaults(s),
		missedRestarts(s),
		uncheckedNodes(s),
		leftovers(s),
		thresholdReasons(s, stats.NoSamples),
		thresholdReasons(s, stats.Distorted),
		CoverageGaps(s),
		HostKernel(s),
	)
	if reason := whyNotExercised(s); reason != "" {
		reasons = append(reasons, reason)
	}
	return reasons
}

// whyNotExercised says in what way the run did not exercise the runtime, or returns "".
func whyNotExercised(s *result.Summary) string {
	pods := &s.Pods
	undecided := slices.DeleteFunc(s.ScenariosThat(result.Skipped), func(name string) bool { return s.SkippedScenarios[name] != "" })
	// The background and control pods are not the load under test.
	decided := slices.Concat(s.ScenariosThat(result.Pass), s.ScenariosThat(result.Unsupported), s.ScenariosThat(result.Known))
	decided = slices.DeleteFunc(decided, func(name string) bool {
		return name == model.BackgroundScenario && pods.Background > 0 || name == model.ControlScenario && pods.Controls > 0
	})
	classesNotRun := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Classes)), func(name string) bool { return s.Classes[name].Ran > 0 })
	disrupted := podsTripping(trippedByRule(s), disrupts)
	switch {
	case pods.Churned() == 0:
		return "no pod was created"
	case 2*pods.Bound < pods.Churned():
		return fmt.Sprintf("only %d of %d pods reached a node", pods.Bound, pods.Churned())
	// A scenario can be decided by a start that fails.
	case pods.Ran == 0 && len(s.ScenariosThat(result.Pass)) == 0:
		return "no container ever ran"
	case pods.Ran > 0 && len(classesNotRun) > 0:
		return "no container of the class " + strings.Join(classesNotRun, " or ") + " ever ran"
	case pods.LongRunning > 0 && pods.Killed+s.Chaos.Injected == 0:
		return "no long-running container was killed after it had started"
	case 2*disrupted > pods.Churned():
		return fmt.Sprintf("%d of %d pods were disrupted, so their expectations could not be checked", disrupted, pods.Churned())
	case len(decided)+s.Chaos.Injected == 0:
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
	return []string{"no control pod ran and was killed, so nothing shows that the runtime reports kills correctly"}
}

// MissingBackground says if the background pods did not all come up and stay.
func MissingBackground(s *result.Summary) []string {
	requested := s.Settings.Shape.Background
	if s.Pods.BackgroundUp < requested && !s.Interrupted {
		return []string{fmt.Sprintf("only %d of the %d background pods came up", s.Pods.BackgroundUp, requested)}
	}
	background := s.Scenarios[model.BackgroundScenario]
	if requested == 0 || background == nil {
		return nil
	}
	disrupted := podsTripping(background.Tripped, disrupts)
	if !isOverBound(disrupted, requested) {
		return nil
	}
	const format = "%d of the %d background pods were disrupted, so the nodes were less busy than requested"
	return []string{fmt.Sprintf(format, disrupted, requested)}
}

// missedWear holds the actions to --min-rate, or to half of that between restarts. The kubelet's back-off limits restarts.
func missedWear(s *result.Summary) (reasons []string) {
	// slackSeconds allows for the actions that were under way at the end.
	const slackSeconds = 2
	share := s.Settings.MinRate
	if len(s.Settings.RestartEvery) > 0 {
		share /= 2
	}
	for _, action := range slices.Sorted(maps.Keys(s.Settings.Wear)) {
		w := s.Wear[action]
		asked := s.Settings.Wear[action]
		answered := float64(w.Right + w.Wrong)
		switch {
		case s.Interrupted:
		case answered == 0:
			reasons = append(reasons, fmt.Sprintf("no %s of --wear got an answer: %s", action.Noun(), cmp.Or(w.LastError, "run for longer")))
		case action != model.WearRestart && answered < share*asked*(s.Rate.LoadSeconds-slackSeconds)-1:
			why := cmp.Or(w.LastError, "the pods answer too slowly; lower the rate, or raise --background")
			reached := result.Number(answered / s.Rate.LoadSeconds)
			reasons = append(reasons, fmt.Sprintf("--wear %s reached %s/s of %s/s: %s", action, reached, result.Number(asked), why))
		}
	}
	return reasons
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

func missedRestarts(s *result.Summary) (reasons []string) {
	for _, daemon := range slices.Sorted(maps.Keys(s.Settings.RestartEvery)) {
		switch counts := cmp.Or(s.Restarts[daemon], &stats.Restarts{}); {
		case counts.NotRecovered > 0:
			reasons = append(reasons, fmt.Sprintf("the %s did not come back from a restart; check the node, and start it by hand", daemon))
		case counts.Recovery.Count == 0:
			why := cmp.Or(counts.LastError, "run for longer, or restart it more often")
			reasons = append(reasons, fmt.Sprintf("the %s was never restarted: %s", daemon, why))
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
	if len(reasons) > 0 || len(s.NodeAgents) == 0 || len(model.CheckedNodes(s.NodeAgents)) > 0 {
		return reasons
	}
	return []string{fmt.Sprintf("--node-agent checked no node (%s: %s)", s.NodeAgents[0].Node, s.NodeAgents[0].NotChecked)}
}

func leftovers(s *result.Summary) []string {
	if s.Pods.Leftover == 0 || s.RunKind() == model.Verify || !s.Finished && !s.Interrupted {
		return nil
	}
	return []string{phrase.Count(s.Pods.Leftover, "pod") + " left on the cluster"}
}
