package report

import (
	"fmt"
	"strings"

	"podchurn/internal/result"
)

func answerSentences(c *result.Capacity, t *result.NodeType) []string {
	sentences := overheadSentences(c, t)
	if t.Room != nil {
		sentences = append(sentences, roomSentences(c, t)...)
	}
	if t.Density != nil && len(t.Density.Curve) > 0 {
		sentences = append(sentences, "the density reached "+densityText(t.Density))
	}
	if t.MaxSustainedQPS != nil || t.LimitedBy != result.LimitNotMeasured {
		sentences = append(sentences, rateSentence(c, t))
	}
	if t.Wave != nil {
		sentences = append(sentences, waveSentence(c, t))
	}
	for _, unevenness := range t.Unevenness {
		sentences = append(sentences, "the per-node figures are too low, since "+unevenness)
	}
	if t.Sizing != nil {
		sentences = append(sentences, sizingSentence(t.Sizing))
	}
	return sentences
}

func nodesText(c *result.Capacity, t *result.NodeType) string {
	text := fmt.Sprintf("%s (%s)", plural(len(t.Nodes), "node"), t.Name)
	if c.Background > 0 {
		text += " with " + plural(c.Background, "background pod")
	}
	return text
}

// rangeText formats a range, a lower bound or an exact value. high is zero unless it is a range.
func rangeText(low, high float64, atLeast bool) string {
	switch {
	case high > 0:
		return result.Number(low) + " to " + result.Number(high)
	case atLeast:
		return "at least " + result.Number(low)
	}
	return result.Number(low)
}

func rateSentence(c *result.Capacity, t *result.NodeType) string {
	if t.MaxSustainedQPS == nil {
		return fmt.Sprintf("no rate was found for %s: %s", nodesText(c, t), t.Reason+t.GaveOut.Clause())
	}
	nodes := float64(max(len(t.Nodes), 1))
	total := rangeText(*t.MaxSustainedQPS, t.UpToQPS, t.AtLeast)
	perNode := rangeText(*t.MaxSustainedQPS/nodes, t.UpToQPS/nodes, t.AtLeast)
	return fmt.Sprintf("%s sustained %s pods/s, %s per node. Limited by %s: %s",
		nodesText(c, t), total, perNode, t.LimitedBy, t.Reason+t.GaveOut.Clause())
}

func waveSentence(c *result.Capacity, t *result.NodeType) string {
	w := t.Wave
	if w.Pods == nil {
		return fmt.Sprintf("no wave was ready within %s on %s: %s", w.ReadyWithin, nodesText(c, t), w.Reason+w.GaveOut.Clause())
	}
	nodes := float64(max(len(t.Nodes), 1))
	total := rangeText(float64(*w.Pods), float64(w.UpToPods), w.AtLeast)
	perNode := rangeText(float64(*w.Pods)/nodes, float64(w.UpToPods)/nodes, w.AtLeast)
	return fmt.Sprintf("%s had a wave of %s pods ready within %s, %s per node. Limited by %s: %s",
		nodesText(c, t), total, w.ReadyWithin, perNode, w.LimitedBy, w.Reason+w.GaveOut.Clause())
}

func sizingSentence(s *result.Sizing) string {
	var targets []string
	if s.TargetQPS > 0 {
		targets = append(targets, fmt.Sprintf("%s pods/s of %ss jobs", result.Number(s.TargetQPS), result.Number(s.JobSeconds)))
	}
	if s.TargetBurst > 0 {
		targets = append(targets, fmt.Sprintf("%s at once, ready within %ss,", plural(s.TargetBurst, "pod"), result.Number(s.ReadyWithinSeconds)))
	}
	nodes := plural(s.NodesNeeded, "node")
	if s.NodesAtBest > 0 {
		nodes = count(s.NodesAtBest) + " to " + nodes
	}
	sentence := fmt.Sprintf("%s need %s of this type (%d before headroom and spares), bound by %s",
		strings.Join(targets, " and "), nodes, s.BareNodes, s.BoundBy)
	if s.BoundBy == result.BoundByQuota {
		sentence += fmt.Sprintf(": it admits %s of the %s pods in flight, and more nodes would not help",
			count(s.QuotaRoom), count(s.PodsInFlight))
	} else if s.FewerMayDo {
		sentence += "; fewer may do, since the nodes' own limit was not reached"
	}
	return sentence
}

// calculationSections show how the number of nodes was computed.
func calculationSections(c *result.Capacity, t *result.NodeType) []Section {
	s := t.Sizing
	if s == nil {
		return nil
	}
	total := calculationTable()
	total.add("bare nodes", count(s.BareNodes), "the larger of those for resources and for starts")
	total.add("nodes needed", count(s.NodesNeeded),
		fmt.Sprintf("%d, plus %s (--headroom), plus %d (--spare)", s.BareNodes, result.GivenPercent(s.Headroom), s.Spare))
	return []Section{
		{Title: "Calculation 1: the pods in flight", Table: inFlightTable(c, s)},
		{Title: "Calculation 2: nodes to hold them", Table: resourcesTable(c, s)},
		{Title: "Calculation 3: nodes to start them", Table: startsTable(s, len(t.Nodes))},
		{Title: "Calculation 4: the answer", Table: total},
	}
}

func startsTable(s *result.Sizing, measuredNodes int) *Table {
	const extrapolated = "extrapolated: assumes that the control plane keeps up with more nodes"
	table := calculationTable()
	nodes := plural(measuredNodes, "node")
	if s.TargetQPS > 0 {
		table.add("rate per node", result.Number(s.PerNodeQPS)+" pods/s", "measured on "+nodes)
		table.add("nodes for rate", count(s.NodesForRate), "target rate / rate per node; "+extrapolated)
	}
	if s.TargetBurst > 0 {
		table.add("wave per node", result.Number(s.PerNodeBurst)+" pods", s.WaveSource+", on "+nodes)
		table.add("nodes for wave", count(s.NodesForWave), "target wave / wave per node; "+extrapolated)
	}
	if s.TargetQPS > 0 && s.TargetBurst > 0 {
		table.add("nodes for both", count(s.NodesForStarts),
			"computed: the wave comes on top of the rate, and takes "+percent(1-s.WaveSlack)+" of the nodes' time up to its deadline")
	}
	return table
}

func calculationTable() *Table { return &Table{Head: []string{"what", "value", "source"}} }

func inFlightTable(a *result.Capacity, s *result.Sizing) *Table {
	table := calculationTable()
	var inFlight []string
	if s.TargetQPS > 0 {
		table.add("target rate", result.Number(s.TargetQPS)+" pods/s", "--target-qps")
		table.add("job", result.Number(s.JobSeconds)+"s", fmt.Sprintf("--target-job-duration; the steps ran jobs of %s", a.JobDuration))
		table.add("start", result.Number(s.StartSeconds)+"s", "measured: the mean at the sustained rate")
		table.add("teardown", result.Number(s.TeardownSeconds)+"s", "measured: the mean from a job's end to its pod's removal")
		inFlight = append(inFlight, "rate x (job + start + teardown)")
	}
	if s.TargetBurst > 0 {
		table.add("target wave", plural(s.TargetBurst, "pod")+" within "+result.Number(s.ReadyWithinSeconds)+"s",
			"--target-burst and --target-ready-within")
		inFlight = append(inFlight, "the whole wave")
	}
	table.add("pods in flight", count(s.PodsInFlight), "computed: "+strings.Join(inFlight, " + "))
	return table
}

func resourcesTable(a *result.Capacity, s *result.Sizing) *Table {
	table := calculationTable()
	table.add("pod requests", s.PerPod.String(), "the pod's requests, with an overhead of "+a.Environment.Overhead.String())
	if s.SandboxMemory > 0 {
		table.add("sandbox memory", mebibytes(s.SandboxMemory), "measured: the PSS of its processes, which counts where it is more")
	}
	if s.PodsPerNode > 0 {
		table.add("node allocatable", s.Allocatable.String(), "the Node's allocatable")
		table.add("DaemonSet requests", s.DaemonSets.String(), "their requests, on the fullest node")
		table.add("pods per node", count(s.PodsPerNode), "computed: bound by "+string(s.RoomBound))
		table.add("nodes for resources", count(s.NodesForRoom), "computed: pods in flight / pods per node")
	} else {
		table.add("nodes for resources", "not checked", "the nodes cannot be read")
	}
	if s.QuotaRoom > 0 {
		table.add("quota admits", plural(s.QuotaRoom, "pod"), "the namespace's ResourceQuotas")
	}
	return table
}
