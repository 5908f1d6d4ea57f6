package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// Step shows a step of a search as it ends.
func (t *Terminal) Step(step *result.SizeStep) {
	took := "start " + percentilesText(startsOf(step))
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
		return fmt.Sprintf("abandoned (%s): %s", limitText(step), step.Reason)
	default:
		return fmt.Sprintf("not sustained (%s): %s", limitText(step), step.Reason)
	}
}

func limitText(step *result.SizeStep) string {
	if step.GaveOut == nil {
		return string(step.LimitedBy)
	}
	return string(step.LimitedBy) + ", " + step.GaveOut.Name
}

// OfSize reports the result of podchurn size.
func OfSize(c *result.Capacity, findings []model.Finding) *Document {
	d := &Document{
		Title:    "podchurn size " + c.RunID,
		Verdict:  c.Verdict,
		Headline: sandboxText(c.Simulated, c.Sandbox),
		Reasons:  sizeReasons(c),
		Notes:    c.Notes,
		Suite:    suiteName("podchurn-size", c.Simulated),
	}
	section := Section{Title: "Findings"}
	var agents []model.AgentReport
	for _, class := range c.Classes() {
		for _, rule := range class.Violations {
			if !slices.ContainsFunc(section.Cases, func(shown Case) bool { return shown.Rule == rule }) {
				violation := newCase(rule, findings)
				violation.Extent = "in at least one step"
				section.Cases = append(section.Cases, violation)
			}
		}
		agents = model.MergeAgentReports(agents, class.NodeAgents)
	}
	d.add(section)
	for _, class := range c.Classes() {
		sections := sizeSections(class)
		for i := range sections {
			sections[i].Title = classPrefix(c, class) + sections[i].Title
		}
		d.add(sections...)
	}
	d.add(versusSection(c))
	for i := range agents {
		d.Notes = slices.Concat(d.Notes, agents[i].Notes())
		if len(c.Versus) > 0 {
			// It would be a mean over classes.
			agents[i].Cost = model.Cost{}
		}
	}
	d.add(agentSections(agents, findings, &c.Environment)...)
	d.add(factsSection(result.EnvironmentFacts(&c.Environment), c.Command, time.Time{}))
	return d
}

func sizeSections(c *result.Capacity) (sections []Section) {
	for _, t := range measuredNodeTypes(c) {
		sections = append(sections, stepsSection(c, &t), waveStepsSection(c, &t), densitySection(c, &t))
		sections = append(sections, overheadSections(c, &t)...)
		sections = append(sections, roomSection(c, &t))
		sections = append(sections, calculationSections(c, &t)...)
	}
	return sections
}

// classPrefix names a class where there are several.
func classPrefix(all, class *result.Capacity) string {
	if len(all.Versus) == 0 {
		return ""
	}
	return class.Environment.ClassNames()[0] + ": "
}

func sizeReasons(c *result.Capacity) (reasons []string) {
	for _, class := range c.Classes() {
		var own []string
		for _, rule := range class.Violations {
			own = append(own, "the runtime tripped "+rule)
		}
		for i := range class.NodeTypes {
			own = append(own, answerSentences(class, &class.NodeTypes[i])...)
		}
		for _, reason := range append(own, class.OutOfReach...) {
			reasons = append(reasons, classPrefix(c, class)+reason)
		}
	}
	reasons = append(reasons, versusSentences(c)...)
	if c.Interrupted {
		reasons = append(reasons, "the search was interrupted; its finished steps are kept")
	}
	return append(reasons, c.RunErrors...)
}

// WriteSize writes size.json, and values.yaml if the overhead was measured.
func WriteSize(store *result.Store, c *result.Capacity) error {
	err := result.WriteJSON(store, result.SizeFile, c)
	if values := Values(c); values != nil {
		err = errors.Join(err, store.Replace(result.ValuesFile, values))
	}
	return err
}

// measuredNodeTypes includes a type whose search is still running, which has no result yet.
func measuredNodeTypes(c *result.Capacity) []result.NodeType {
	types := slices.Clone(c.NodeTypes)
	for _, step := range c.Steps {
		if !slices.ContainsFunc(types, func(t result.NodeType) bool { return t.Name == step.NodeType }) {
			types = append(types, result.NodeType{Name: step.NodeType})
		}
	}
	return types
}

func stepsSection(c *result.Capacity, t *result.NodeType) Section {
	table := &Table{Head: []string{"step", "rate", "pods", "start p50", "start p99", "teardown", "outcome"}}
	var measured []result.SizeStep
	for _, step := range c.Steps {
		if step.NodeType != t.Name || step.Burst != 0 {
			continue
		}
		table.add(string(step.Phase), step.Load(), count(step.Pods),
			percentileText(startsOf(&step), 50), percentileText(startsOf(&step), 99), millis(step.MeanTeardownMs), stepOutcome(&step))
		if step.Pods > 0 {
			measured = append(measured, step)
		}
	}
	section := Section{Title: "Steps on " + t.Name, Table: table}
	if len(measured) > 0 {
		section.Charts = []Chart{stepsChart(t, measured)}
		section.Text = []string{fewSamplesText}
	}
	return section
}

func startsOf(step *result.SizeStep) stats.Latency {
	return stats.Latency{Count: int64(step.Pods), P50Ms: step.StartP50Ms, P99Ms: step.StartP99Ms}
}

func stepsChart(t *result.NodeType, steps []result.SizeStep) Chart {
	slices.SortStableFunc(steps, func(a, b result.SizeStep) int { return cmp.Compare(a.QPS, b.QPS) })
	p50, p99 := Series{Name: "p50"}, Series{Name: "p99"}
	failed := Series{Name: "not sustained", Dots: true, Alarming: true}
	for _, step := range steps {
		p50.add(step.QPS, step.StartP50Ms/1000)
		p99.add(step.QPS, step.StartP99Ms/1000)
		if !step.Sustained {
			failed.add(step.QPS, step.StartP99Ms/1000)
		}
	}
	chart := Chart{Title: "Start latency against rate", XLabel: "pods/s", YLabel: "seconds", Series: []Series{p50, p99, failed}}
	if qps := t.MaxSustainedQPS; qps != nil {
		label := "knee: "
		if t.AtLeast {
			label = "at least "
		}
		chart.Markers = []plot.Tick{{Value: *qps, Label: label + result.Number(*qps)}}
	}
	return chart
}

func waveStepsSection(c *result.Capacity, t *result.NodeType) Section {
	section := Section{Title: "Waves on " + t.Name, Table: &Table{Head: []string{"step", "pods", "start p50", "all ready", "outcome"}}}
	inTime := Series{Name: "in time", Dots: true}
	late := Series{Name: "late", Dots: true, Alarming: true}
	largest := 0
	for _, step := range c.Steps {
		if step.NodeType != t.Name || step.Burst == 0 {
			continue
		}
		section.Table.add(string(step.Phase), count(step.Burst), millis(step.StartP50Ms), readyText(&step), stepOutcome(&step))
		largest = max(largest, step.Burst)
		if step.Sustained {
			inTime.add(float64(step.Burst), step.ReadyMs/1000)
		} else if step.ReadyMs > 0 {
			late.add(float64(step.Burst), step.ReadyMs/1000)
		}
	}
	if t.Wave == nil || len(inTime.Points)+len(late.Points) == 0 {
		return section
	}
	deadline := Series{Name: "deadline", Dashed: true}
	for _, x := range []int{0, largest} {
		deadline.add(float64(x), time.Duration(t.Wave.ReadyWithin).Seconds())
	}
	chart := Chart{
		Title:  "Until all are ready, against the wave's size",
		XLabel: "pods in the wave",
		YLabel: "seconds",
		Series: []Series{inTime, deadline, late},
	}
	if pods := t.Wave.Pods; pods != nil {
		chart.Markers = []plot.Tick{{Value: float64(*pods), Label: "largest: " + count(*pods)}}
	}
	section.Charts = []Chart{chart}
	return section
}

func densitySection(c *result.Capacity, t *result.NodeType) Section {
	density := t.Density
	if density == nil {
		return Section{}
	}
	if len(density.Curve) == 0 {
		return Section{Title: "Density", Text: []string{density.Reason}}
	}
	table := &Table{Head: []string{"pods per node", "start p50", "start max"}}
	p50, worst := Series{Name: "p50"}, Series{Name: "max"}
	for _, point := range density.Curve {
		table.add(count(point.PodsPerNode), millis(point.StartP50Ms), millis(point.StartMaxMs))
		p50.add(float64(point.PodsPerNode), point.StartP50Ms/1000)
		worst.add(float64(point.PodsPerNode), point.StartMaxMs/1000)
	}
	chart := Chart{Title: "Start latency against density", XLabel: "pods per node", YLabel: "seconds", Series: []Series{p50, worst}}
	section := Section{Title: "Density", Table: table, Charts: []Chart{chart}}
	section.addText("%s.", densityText(density))
	section.Text = append(section.Text, podMemoryText(density, &c.Environment))
	return section
}

func densityText(density *result.Density) string {
	pods := plural(density.PodsPerNode, "pod")
	if density.Load != "" {
		pods += " under " + string(density.Load) + " load"
	}
	return pods + " per node: " + density.Reason + density.GaveOut.Clause()
}

func podMemoryText(density *result.Density, env *model.Environment) string {
	hasPSS := density.SandboxCost.Sandboxes > 0
	hasWorkingSet := density.MemoryPerPod > 0
	switch {
	case hasPSS && hasWorkingSet:
		return costText(density.SandboxCost, env) + " Its node's working set rose by " + mebibytes(density.MemoryPerPod) + "."
	case hasPSS:
		return costText(density.SandboxCost, env)
	case hasWorkingSet:
		return fmt.Sprintf("Each pod cost its node %s, and the RuntimeClass declares an overhead of %d MiB.",
			mebibytes(density.MemoryPerPod), env.Overhead.Memory>>20)
	}
	return "The memory that a pod costs is not checked: it needs --node-agent, or --node-checks and the kubelet's stats."
}
