package report

import (
	"fmt"
	"strings"

	"podchurn/internal/result"
)

// This file tells the answer of a search for capacity, and its working.

func answerSentences(t *result.NodeType) (sentences []string) {
	nodes := fmt.Sprintf("%s (%s)", plural(len(t.Nodes), "node"), t.Name)
	// amounts is a figure for all of the nodes, and for each.
	amounts := func(o *result.SearchOutcome, low, high float64) (all, each string) {
		text := func(nodes float64) string {
			if high > 0 {
				return result.Number(low/nodes) + " to " + result.Number(high/nodes)
			} else if o.AtLeast {
				return "at least " + result.Number(low/nodes)
			}
			return result.Number(low / nodes)
		}
		return text(1), text(float64(max(len(t.Nodes), 1)))
	}
	if t.MaxSustainedQPS != nil {
		all, each := amounts(&t.SearchOutcome, *t.MaxSustainedQPS, t.UpToQPS)
		sentences = append(sentences, fmt.Sprintf("%s sustained %s pods/s, %s a node. Limited by %s: %s", nodes, all, each, t.LimitedBy, t.Reason))
	} else if t.LimitedBy != result.LimitNotMeasured {
		sentences = append(sentences, fmt.Sprintf("no rate was found for %s: %s", nodes, t.Reason))
	}
	if w := t.Wave; w != nil && w.Pods != nil {
		all, each := amounts(&w.SearchOutcome, float64(*w.Pods), float64(w.UpToPods))
		sentences = append(sentences, fmt.Sprintf("%s had a wave of %s pods ready within %s, %s a node. Limited by %s: %s", nodes, all, w.ReadyWithin, each, w.LimitedBy, w.Reason))
	} else if w != nil {
		sentences = append(sentences, fmt.Sprintf("no wave was ready within %s on %s: %s", w.ReadyWithin, nodes, w.Reason))
	}
	for _, unevenness := range t.Unevenness {
		sentences = append(sentences, "the figures a node are too low, since "+unevenness)
	}
	if t.Sizing != nil {
		sentences = append(sentences, sizingSentence(t.Sizing))
	}
	return sentences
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
	sentence := fmt.Sprintf("%s need %s of this type (%d before headroom and spares), bound by %s", strings.Join(targets, " and "), nodes, s.BareNodes, s.BoundBy)
	if s.BoundBy == result.BoundByQuota {
		sentence += fmt.Sprintf(": it admits %s of the %s pods in flight, and no number of nodes mends that", count(s.QuotaRoom), count(s.PodsInFlight))
	} else if s.FewerMayDo {
		sentence += "; fewer may do, since the nodes' own limit was not reached"
	}
	return sentence
}

// workingSections have a table for each thing that the nodes are needed for, and then the sum.
func workingSections(a *result.Capacity, t *result.NodeType) []Section {
	s := t.Sizing
	if s == nil {
		return nil
	}
	number, measuredOn := result.Number, plural(len(t.Nodes), "node")
	starts, sum := workingTable(), workingTable()
	const extrapolated = "extrapolated: assumes that the control plane keeps up with more nodes"
	if s.TargetQPS > 0 {
		starts.add("rate a node", number(s.PerNodeQPS)+" pods/s", "measured on "+measuredOn)
		starts.add("nodes for rate", count(s.NodesForRate), "target rate / rate a node; "+extrapolated)
	}
	if s.TargetBurst > 0 {
		starts.add("wave a node", number(s.PerNodeBurst)+" pods", s.WaveSource+", on "+measuredOn)
		starts.add("nodes for wave", count(s.NodesForWave), "target wave / wave a node; "+extrapolated)
	}
	if s.TargetQPS > 0 && s.TargetBurst > 0 {
		starts.add("nodes for both", count(s.NodesForStarts), fmt.Sprintf("computed: the wave comes on top of the rate, and takes %s of the nodes' time up to its deadline", percent(1-s.WaveSlack)))
	}
	sum.add("bare nodes", count(s.BareNodes), "the larger of those for room and for starts")
	sum.add("nodes needed", count(s.NodesNeeded), fmt.Sprintf("%d, plus %s (--headroom), plus %d (--spare)", s.BareNodes, result.GivenPercent(s.Headroom), s.Spare))
	return []Section{
		{Title: "The working, 1: the pods in flight", Table: inFlightWorking(a, s)}, {Title: "The working, 2: nodes to hold them", Table: roomWorking(a, s)},
		{Title: "The working, 3: nodes to start them", Table: starts}, {Title: "The working, 4: the answer", Table: sum},
	}
}

func workingTable() *Table { return &Table{Head: []string{"what", "value", "source"}} }

func inFlightWorking(a *result.Capacity, s *result.Sizing) *Table {
	table, number := workingTable(), result.Number
	var inFlight []string
	if s.TargetQPS > 0 {
		table.add("target rate", number(s.TargetQPS)+" pods/s", "--target-qps")
		table.add("job", number(s.JobSeconds)+"s", fmt.Sprintf("--target-job-duration; the steps ran jobs of %s", a.JobDuration))
		table.add("start", number(s.StartSeconds)+"s", "measured: the mean at the sustained rate")
		table.add("teardown", number(s.TeardownSeconds)+"s", "measured: the mean from a job's end to its pod's removal")
		inFlight = append(inFlight, "rate x (job + start + teardown)")
	}
	if s.TargetBurst > 0 {
		table.add("target wave", plural(s.TargetBurst, "pod")+" within "+number(s.ReadyWithinSeconds)+"s", "--target-burst and --target-ready-within")
		inFlight = append(inFlight, "the whole wave")
	}
	table.add("pods in flight", count(s.PodsInFlight), "computed: "+strings.Join(inFlight, " + "))
	return table
}

func roomWorking(a *result.Capacity, s *result.Sizing) *Table {
	table := workingTable()
	table.add("a pod takes", s.PerPod.String(), "the pod's requests, with an overhead of "+a.Environment.Overhead.String())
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
	return table
}
