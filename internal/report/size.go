package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/plot"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Step shows a step of a search as it ends.
func (t *Terminal) Step(step *capacity.Step) {
	t.write(false, func(p *page) {
		p.wrap(normal, fmt.Sprintf("  %-8s%-14s", step.Phase, stepRate(step)),
			fmt.Sprintf("start p50 %s p99 %s: %s", millis(step.StartP50Ms), millis(step.StartP99Ms), stepOutcome(step)))
	})
}

func stepRate(step *capacity.Step) string {
	if step.Phase == capacity.Idle {
		return "one by one"
	}
	return result.Number(step.QPS) + " pods/s"
}

func stepOutcome(step *capacity.Step) string {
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
func OfSize(a *capacity.Answer, findings []model.Finding) *Document {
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
	d.Reasons = append(d.Reasons, a.Mishaps...)

	var names []string
	for _, step := range a.Steps {
		names = append(names, step.NodeType)
	}
	for _, name := range slices.Compact(names) {
		// A type whose search is still going has steps, and no result yet.
		t := capacity.NodeType{Name: name}
		if i := slices.IndexFunc(a.NodeTypes, func(t capacity.NodeType) bool { return t.Name == name }); i >= 0 {
			t = a.NodeTypes[i]
		}
		d.add(stepsSection(a, &t), densitySection(a, &t), workingSection(a, &t))
	}
	for i := range a.NodeAgents {
		d.Notes = slices.Concat(d.Notes, a.NodeAgents[i].Notes())
	}
	d.add(agentSections(a.NodeAgents, findings, &a.Environment)...)
	d.add(factsSection(result.EnvironmentFacts(&a.Environment), a.Command, time.Time{}))
	return d
}

func answerSentences(t *capacity.NodeType) []string {
	nodes := fmt.Sprintf("%s (%s)", plural(len(t.Nodes), "node"), t.Name)
	if t.MaxSustainedQPS == nil || t.PerNodeQPS == nil {
		return []string{fmt.Sprintf("no rate was found for %s: %s", nodes, t.Reason)}
	}
	atLeast := ""
	if t.AtLeast {
		atLeast = "at least "
	}
	sentences := []string{fmt.Sprintf("%s sustained %s%s pods/s, %s%s a node. Limited by %s: %s",
		nodes, atLeast, result.Number(*t.MaxSustainedQPS), atLeast, result.Number(*t.PerNodeQPS), t.LimitedBy, t.Reason)}
	if s := t.Sizing; s != nil {
		sentence := fmt.Sprintf("%s pods/s of %ss jobs need %s of this type (%d before headroom and spares), bound by %s",
			result.Number(s.TargetQPS), result.Number(s.JobSeconds), plural(s.NodesNeeded, "node"), s.BareNodes, s.BoundBy)
		if s.BoundBy == capacity.Quota {
			sentence += fmt.Sprintf(": it admits %s of the %s pods in flight, and no number of nodes mends that", count(s.QuotaRoom), count(s.PodsInFlight))
		} else if t.AtLeast && s.BoundBy == capacity.StartRate {
			sentence += "; fewer may do, since the nodes' own limit was not reached"
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func stepsSection(a *capacity.Answer, t *capacity.NodeType) Section {
	table := &Table{Head: []string{"step", "rate", "pods", "start p50", "start p99", "teardown", "outcome"}}
	var rated []capacity.Step
	for i := range a.Steps {
		if step := &a.Steps[i]; step.NodeType == t.Name {
			table.add(string(step.Phase), stepRate(step), count(step.Pods), millis(step.StartP50Ms), millis(step.StartP99Ms), millis(step.MeanTeardownMs), stepOutcome(step))
			if step.Pods > 0 {
				rated = append(rated, *step)
			}
		}
	}
	slices.SortStableFunc(rated, func(x, y capacity.Step) int { return cmp.Compare(x.QPS, y.QPS) })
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
			chart.Marker = &plot.Tick{Value: *qps, Label: "at least " + result.Number(*qps)}
		} else if qps != nil {
			chart.Marker = &plot.Tick{Value: *qps, Label: "knee: " + result.Number(*qps)}
		}
		section.Charts = []Chart{chart}
	}
	return section
}

func densitySection(a *capacity.Answer, t *capacity.NodeType) Section {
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

func workingSection(a *capacity.Answer, t *capacity.NodeType) Section {
	s := t.Sizing
	if s == nil {
		return Section{}
	}
	number := result.Number
	table := &Table{Head: []string{"what", "value", "source"}}
	table.add("target rate", number(s.TargetQPS)+" pods/s", "--target-qps")
	table.add("job", number(s.JobSeconds)+"s", fmt.Sprintf("--target-job-duration; the steps ran jobs of %s", a.JobDuration))
	table.add("start", number(s.StartSeconds)+"s", "measured: the mean at the sustained rate")
	table.add("teardown", number(s.TeardownSeconds)+"s", "measured: the mean from a job's end to its pod's removal")
	table.add("pods in flight", count(s.PodsInFlight), "computed: rate x (job + start + teardown)")
	table.add("a pod takes", s.PerPod.String(), "the admitted pod's requests, with an overhead of "+a.Environment.Overhead.String())
	if s.SandboxMemory > 0 {
		table.add("a sandbox took", mebibytes(s.SandboxMemory), "measured: the PSS of its processes, which counts where it is more")
	}
	if s.PodsPerNode > 0 {
		table.add("a node has", s.Allocatable.String(), "the Node's allocatable")
		table.add("DaemonSets take", s.DaemonSets.String(), "their requests, on the fullest node")
		table.add("pods a node", count(s.PodsPerNode), "computed: bound by "+string(s.RoomBound))
		table.add("nodes for room", count(s.NodesForRoom), "computed: pods in flight / pods a node")
	} else {
		table.add("nodes for room", "not checked", "the nodes cannot be read")
	}
	if s.QuotaRoom > 0 {
		table.add("quota admits", plural(s.QuotaRoom, "pod"), "the namespace's ResourceQuotas")
	}
	table.add("rate a node", number(s.PerNodeQPS)+" pods/s", "measured on "+plural(len(t.Nodes), "node"))
	table.add("nodes for rate", count(s.NodesForRate), "extrapolated: assumes that the control plane keeps up with more nodes")
	table.add("nodes needed", count(s.NodesNeeded), fmt.Sprintf("%d, plus %s (--headroom), plus %d (--spare)", s.BareNodes, percent(s.Headroom), s.Spare))
	return Section{Title: "The working", Table: table}
}
