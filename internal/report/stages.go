package report

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// This file tells where the time of a start goes.

// stackedStages run from a pod's create until it is ready.
var stackedStages = append([]model.Latency{model.ScheduleLatency}, model.StartStages...)

var stageMeanings = map[model.Latency]string{
	model.ScheduleLatency: "the scheduler binds the pod", model.SandboxLatency: "its VM or sandbox and its network come up", model.PullLatency: "images are pulled",
	model.LaunchLatency: "containers are created and started", model.StatusLag: "any postStart hook runs, and the kubelet reports the start", model.ReadyLatency: "probes pass",
}

func stackOf(label string, latency map[model.Latency]stats.Latency) Stack {
	stack := Stack{Label: label}
	for _, stage := range stackedStages {
		stack.Parts = append(stack.Parts, Part{Name: string(stage), Meaning: stageMeanings[stage], Ms: latency[stage].P50Ms, Measured: latency[stage].Count > 0})
	}
	return stack
}

func timeSection(s *result.Summary) Section {
	section, c := Section{Title: "Where the time goes: the median of each stage"}, s.Stages
	if c.Distorted {
		section.Text = []string{fmt.Sprintf("The stages are DISTORTED: the Events that time them came late, or not at all, for %s of %s. That is how a kubelet past its eventRecordQPS shows, "+
			"and it inflates sandbox. Lower --qps, or raise that limit. start is not affected.", count(c.Late), plural(c.Late+c.Timed, "pod"))}
	}
	if c.Timed == 0 {
		if !c.Distorted && s.Latency[model.StartLatency].Count > 0 && s.Kind != model.Verify {
			section.Text = []string{"No stage was timed, since no Event of a start was seen."}
		}
		return section
	}
	for _, class := range s.Environment.ClassNames() {
		if own := s.Classes[class]; own != nil {
			section.Stacks = append(section.Stacks, stackOf(class, own.Latency))
		} else {
			section.Stacks = append(section.Stacks, stackOf("", s.Latency))
		}
	}
	if tested := &section.Stacks[0]; !c.Distorted && tested.Total() > 0 {
		longest := slices.MaxFunc(tested.Parts, func(a, b Part) int { return cmp.Compare(a.Ms, b.Ms) })
		section.Text = append(section.Text, fmt.Sprintf("The longest stage%s is %s, in which %s: %s of %s. The stages were timed in %s of %s.", remark(" of ", tested.Label), longest.Name, longest.Meaning,
			millis(longest.Ms), millis(tested.Total()), count(s.LatencyUnderTest(model.SandboxLatency).Count), plural(int(s.LatencyUnderTest(model.StartLatency).Count), "start")))
		for i := 1; i < len(section.Stacks); i++ {
			section.Text = append(section.Text, widestGap(s, tested.Label, section.Stacks[i].Label)...)
		}
	}
	if c.NeverReady > 0 {
		section.Text = append(section.Text, fmt.Sprintf("%s did not turn ready, in %s or more. Each counts in ready with the time that it had.", plural(c.NeverReady, "pod"), model.ReadyTimeout))
	}
	if stage, ok := stats.StageThatGrew(s.Drift); ok {
		section.Text = append(section.Text, fmt.Sprintf("The stage that grew is %s: from %s early in the run to %s at its end.", stage.Latency, millis(stage.EarlyMs), millis(stage.LateMs)))
	}
	return section
}

// widestGap names the stage in which two classes are furthest apart, beyond noise.
func widestGap(s *result.Summary, tested, other string) (text []string) {
	widest := 0.0
	for _, stage := range model.StartStages {
		d, ok := difference(s, tested, other, stage)
		if size := max(d.Ms, -d.Ms); ok && (d.LowMs > 0 || d.HighMs < 0) && size > widest {
			widest, text = size, []string{fmt.Sprintf("%s differs from %s most in %s: %s.", tested, other, stage, differenceText(d))}
		}
	}
	return text
}

func difference(s *result.Summary, tested, other string, latency model.Latency) (stats.Difference, bool) {
	return stats.MedianDifference(cmp.Or(s.Classes[tested], &stats.Class{}).Latency[latency], cmp.Or(s.Classes[other], &stats.Class{}).Latency[latency])
}

func signedMillis(ms float64) string {
	if ms < 0 {
		return "-" + millis(-ms)
	}
	return "+" + millis(ms)
}

func differenceText(d stats.Difference) string {
	return fmt.Sprintf("%s (%s to %s)", signedMillis(d.Ms), signedMillis(d.LowMs), signedMillis(d.HighMs))
}

// coverage is the share of the timed starts that a stage has a sample of.
func coverage(s *result.Summary, name model.Latency) string {
	if !name.IsStage() {
		return ""
	}
	text := percent(float64(s.Latency[name].Count) / float64(max(s.Latency[model.StartLatency].Count, 1)))
	if s.Stages.Distorted && name.RestsOnEvents() {
		text += ", distorted"
	}
	return text
}
