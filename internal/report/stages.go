package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// stackedStages run from a pod's create until it is ready.
var stackedStages = append([]model.Latency{model.ScheduleLatency}, model.StartStages...)

var stageMeanings = map[model.Latency]string{
	model.ScheduleLatency: "the scheduler binds the pod",
	model.SandboxLatency:  "its VM or sandbox and its network come up",
	model.PullLatency:     "images are pulled",
	model.LaunchLatency:   "containers are created and started",
	model.StatusLag:       "any postStart hook runs, and the kubelet reports the start",
	model.ReadyLatency:    "probes pass",
}

func stageStack(label string, latencies map[model.Latency]stats.Latency) Stack {
	stack := Stack{Label: label}
	for _, stage := range stackedStages {
		l := latencies[stage]
		stack.Parts = append(stack.Parts, Part{Name: string(stage), Meaning: stageMeanings[stage], Ms: l.P50Ms, Samples: l.Count})
	}
	return stack
}

func timeSection(s *result.Summary) Section {
	section := Section{Title: "Where the time goes: the median of each stage"}
	stages := s.Stages
	if stages.Distorted {
		section.addText("The stages are DISTORTED: the Events that time them came late, or not at all, for %s of %s. "+
			"A kubelet that exceeds its eventRecordQPS does this, which inflates sandbox. Lower --qps, or raise that limit. start is not affected.",
			count(stages.Late), plural(stages.Late+stages.Timed, "pod"))
	}
	if stages.Timed == 0 {
		expectedEvents := s.Latency[model.StartLatency].Count > 0 && s.Kind != model.Verify
		if expectedEvents && !stages.Distorted {
			section.addText("No stage was timed, since no Event of a start was seen.")
		}
		return section
	}
	for _, name := range s.Environment.ClassNames() {
		if class := s.Classes[name]; class != nil {
			section.Stacks = append(section.Stacks, stageStack(name, class.Latency))
		} else {
			section.Stacks = append(section.Stacks, stageStack("", s.Latency))
		}
	}
	if tested := &section.Stacks[0]; !stages.Distorted && tested.Total() > 0 {
		section.Text = append(section.Text, longestStageText(s, tested))
		for _, other := range section.Stacks[1:] {
			section.Text = append(section.Text, largestDifference(s, tested.Label, other.Label)...)
		}
	}
	if stages.NeverReady > 0 {
		section.addText("%s did not turn ready, in %s or more. Each counts in ready with the time that it had.",
			plural(stages.NeverReady, "pod"), model.ReadyTimeout)
	}
	if stage, ok := stats.MostSlowedStage(s.Drift); ok {
		section.addText("The stage that grew is %s: from %s early in the run to %s at its end.",
			stage.Latency, millis(stage.EarlyMs), millis(stage.LateMs))
	}
	return section
}

func longestStageText(s *result.Summary, stack *Stack) string {
	longest := slices.MaxFunc(stack.Parts, func(a, b Part) int { return cmp.Compare(a.Ms, b.Ms) })
	timed := s.LatencyUnderTest(model.SandboxLatency).Count
	starts := s.LatencyUnderTest(model.StartLatency).Count
	const format = "The longest stage%s is %s, in which %s: %s of %s. The stages were timed in %s of %s. " +
		"Pods that are deleted early are not timed."
	return fmt.Sprintf(format,
		prefixed(" of ", stack.Label), longest.Name, longest.Meaning, millis(longest.Ms), millis(stack.Total()),
		count(timed), plural(int(starts), "start"))
}

// largestDifference names the stage with the largest significant difference between two classes, if there is one.
func largestDifference(s *result.Summary, tested, other string) (text []string) {
	largest := 0.0
	for _, stage := range model.StartStages {
		d, ok := difference(s, tested, other, stage)
		isSignificant := ok && (d.LowMs > 0 || d.HighMs < 0)
		if isSignificant && math.Abs(d.Ms) > largest {
			largest = math.Abs(d.Ms)
			text = []string{fmt.Sprintf("%s differs from %s most in %s: %s.", tested, other, stage, differenceText(d))}
		}
	}
	return text
}

func difference(s *result.Summary, tested, other string, latency model.Latency) (stats.Difference, bool) {
	return stats.MedianDifference(classOf(s, tested).Latency[latency], classOf(s, other).Latency[latency])
}

func differenceText(d stats.Difference) string {
	return fmt.Sprintf("%s (%s to %s)", signedMillis(d.Ms), signedMillis(d.LowMs), signedMillis(d.HighMs))
}

// stageSampleShare is the share of the timed starts that a stage has a sample of.
func stageSampleShare(s *result.Summary, name model.Latency) string {
	if !name.IsStage() {
		return ""
	}
	text := percent(float64(s.LatencyUnderTest(name).Count) / float64(max(s.LatencyUnderTest(model.StartLatency).Count, 1)))
	if s.Stages.Distorted && name.IsTimedByEvents() {
		text += ", distorted"
	}
	return text
}
