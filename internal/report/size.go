package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Step shows a step of a search as it ends.
func (t *Terminal) Step(step *result.SizeStep) {
	took := fmt.Sprintf("start p50 %s p99 %s", millis(step.StartP50Ms), millis(step.StartP99Ms))
	if step.Burst > 0 {
		took = "all ready " + readyText(step)
	}
	t.write(false, func(p *page) { p.wrap(normal, stepHead(step), took+": "+stepOutcome(step)) })
}

func stepHead(step *result.SizeStep) string {
	return fmt.Sprintf("  %-8s%-14s ", step.Phase, step.Load())
}

func readyText(step *result.SizeStep) string {
	if step.ReadyMs == 0 {
		return "never"
	}
	return "in " + millis(step.ReadyMs)
}

func stepOutcome(step *result.SizeStep) string {
	switch {
	case step.Sustained:
		return "sustained"
	case step.Abandoned:
		return fmt.Sprintf("abandoned (%s): %s", step.LimitedBy, step.Reason)
	default:
		return fmt.Sprintf("lost (%s): %s", step.LimitedBy, step.Reason)
	}
}

// OfSize tells the answer of a search for capacity.
func OfSize(a *result.Capacity, findings []model.Finding) *Document {
	d := &Document{Title: "podchurn size " + a.RunID, Verdict: a.Verdict, Headline: whereText(a.Simulated, a.Sandbox), Notes: a.Notes, Suite: suiteName("podchurn-size", a.Simulated)}
	var found []Case
	for _, rule := range a.Violations {
		c := explained(rule, findings)
		c.Extent = "in at least one step"
		found, d.Reasons = append(found, c), append(d.Reasons, "the runtime tripped "+rule)
	}
	d.add(Section{Title: "Findings", Cases: found})
	for i := range a.NodeTypes {
		d.Reasons = append(d.Reasons, answerSentences(&a.NodeTypes[i])...)
	}
	if a.Interrupted {
		d.Reasons = append(d.Reasons, "the search was interrupted; its finished steps are kept")
	}
	d.Reasons = slices.Concat(d.Reasons, a.OutOfReach, a.RunErrors)

	var names []string
	for _, step := range a.Steps {
		names = append(names, step.NodeType)
	}
	for _, name := range slices.Compact(names) {
		// A type whose search is still going has steps, and no result yet.
		t := result.NodeType{Name: name}
		if i := slices.IndexFunc(a.NodeTypes, func(t result.NodeType) bool { return t.Name == name }); i >= 0 {
			t = a.NodeTypes[i]
		}
		d.add(stepsSection(a, &t), waveStepsSection(a, &t), densitySection(a, &t))
		d.add(workingSections(a, &t)...)
	}
	for i := range a.NodeAgents {
		d.Notes = slices.Concat(d.Notes, a.NodeAgents[i].Notes())
	}
	d.add(agentSections(a.NodeAgents, findings, &a.Environment)...)
	d.add(factsSection(result.EnvironmentFacts(&a.Environment), a.Command, time.Time{}))
	return d
}

func stepsSection(a *result.Capacity, t *result.NodeType) Section {
	table := &Table{Head: []string{"step", "rate", "pods", "start p50", "start p99", "teardown", "outcome"}}
	var rated []result.SizeStep
	for i := range a.Steps {
		if step := &a.Steps[i]; step.NodeType == t.Name && step.Burst == 0 {
			table.add(string(step.Phase), step.Load(), count(step.Pods), millis(step.StartP50Ms), millis(step.StartP99Ms), millis(step.MeanTeardownMs), stepOutcome(step))
			if step.Pods > 0 {
				rated = append(rated, *step)
			}
		}
	}
	slices.SortStableFunc(rated, func(x, y result.SizeStep) int { return cmp.Compare(x.QPS, y.QPS) })
	p50, p99, lost := Series{Name: "p50"}, Series{Name: "p99"}, Series{Name: "not sustained", Dots: true, Alarming: true}
	for _, step := range rated {
		p50.add(step.QPS, step.StartP50Ms/1000)
		p99.add(step.QPS, step.StartP99Ms/1000)
		if !step.Sustained {
			lost.add(step.QPS, step.StartP99Ms/1000)
		}
	}
	section := Section{Title: "Steps on " + t.Name, Table: table}
	if len(rated) > 0 {
		chart := Chart{Title: "Start latency against rate", XLabel: "pods/s", YLabel: "seconds", Series: []Series{p50, p99, lost}}
		if qps := t.MaxSustainedQPS; qps != nil && t.AtLeast {
			chart.Markers = []plot.Tick{{Value: *qps, Label: "at least " + result.Number(*qps)}}
		} else if qps != nil {
			chart.Markers = []plot.Tick{{Value: *qps, Label: "knee: " + result.Number(*qps)}}
		}
		section.Charts = []Chart{chart}
	}
	return section
}

func waveStepsSection(a *result.Capacity, t *result.NodeType) Section {
	section := Section{Title: "Waves on " + t.Name, Table: &Table{Head: []string{"step", "pods", "start p50", "all ready", "outcome"}}}
	inTime, late, deadline := Series{Name: "in time", Dots: true}, Series{Name: "late", Dots: true, Alarming: true}, Series{Name: "deadline", Dashed: true}
	largest := 0
	for i := range a.Steps {
		step := &a.Steps[i]
		if step.NodeType != t.Name || step.Burst == 0 {
			continue
		}
		section.Table.add(string(step.Phase), count(step.Burst), millis(step.StartP50Ms), readyText(step), stepOutcome(step))
		if largest = max(largest, step.Burst); step.Sustained {
			inTime.add(float64(step.Burst), step.ReadyMs/1000)
		} else if step.ReadyMs > 0 {
			late.add(float64(step.Burst), step.ReadyMs/1000)
		}
	}
	if w := t.Wave; w != nil && len(inTime.Points)+len(late.Points) > 0 {
		for _, x := range []int{0, largest} {
			deadline.add(float64(x), time.Duration(w.ReadyWithin).Seconds())
		}
		section.Charts = []Chart{{Title: "Until all are ready, against the wave's size", XLabel: "pods in the wave", YLabel: "seconds", Series: []Series{inTime, deadline, late}}}
		if w.Pods != nil {
			section.Charts[0].Markers = []plot.Tick{{Value: float64(*w.Pods), Label: "largest: " + count(*w.Pods)}}
		}
	}
	return section
}

func densitySection(a *result.Capacity, t *result.NodeType) Section {
	d := t.Density
	if d == nil {
		return Section{}
	}
	section := Section{Title: "Density", Table: &Table{Head: []string{"pods a node", "start p50", "start max"}}}
	p50, worst := Series{Name: "p50"}, Series{Name: "max"}
	for _, point := range d.Curve {
		section.Table.add(count(point.PodsPerNode), millis(point.StartP50Ms), millis(point.StartMaxMs))
		p50.add(float64(point.PodsPerNode), point.StartP50Ms/1000)
		worst.add(float64(point.PodsPerNode), point.StartMaxMs/1000)
	}
	if len(d.Curve) > 0 {
		section.Charts = []Chart{{Title: "Start latency against density", XLabel: "pods a node", YLabel: "seconds", Series: []Series{p50, worst}}}
	}
	memory := "The memory that a pod costs is not checked: it needs --node-agent, or --node-checks and the kubelet's stats."
	if d.SandboxCost.Sandboxes > 0 {
		memory = costText(d.SandboxCost, &a.Environment)
	}
	if d.SandboxCost.Sandboxes > 0 && d.MemoryPerPod > 0 {
		memory += " Its node's working set rose by " + mebibytes(d.MemoryPerPod) + "."
	} else if d.MemoryPerPod > 0 {
		memory = fmt.Sprintf("Each pod cost its node %s MiB, and the RuntimeClass declares an overhead of %d MiB.",
			result.Number(float64(d.MemoryPerPod)/(1<<20)), a.Environment.Overhead.Memory>>20)
	}
	section.Text = []string{fmt.Sprintf("%s a node: %s.", plural(d.PodsPerNode, "pod"), d.Reason), memory}
	if len(d.Curve) == 0 {
		section.Text = []string{d.Reason}
	}
	return section
}
