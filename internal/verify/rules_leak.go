package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// leakEvidence is high, since these rules count nodes: only their findings say which pods it was.
const leakEvidence = 1000

var _ = register(runRules,
	Rule{
		Name: "node-leak", Reports: []string{"kata-containers/runtime#2719", kata + "#6232", kata + "#6422"},
		Expected: "Once a pod is gone, its node has none of its processes, mounts, network namespaces or addresses.",
		Summary:  "A node kept a process, a mount, a network namespace or an address of a pod that is gone, or did not return to its baseline.",
		Cause:    "The runtime gave up a sandbox without removing all of it. Such leaks add up until the node starts no more pods. Where this is only a warning, it rests on the node's totals, which any program there can raise.",
		Needs:    "a run with --node-agent, or with --node-checks and readable kubelet metrics",
		Unit:     nodes, start: nodeLeak, evidence: leakEvidence, mayWarn: true,
	},
	Rule{
		Name: "node-residue", Severity: model.Warning, AwaitsResidue: true,
		Expected: "Once a pod is gone, its node has none of its cgroups, folders or sockets.",
		Summary:  "A node kept a cgroup, a folder or a socket of a pod that is gone.",
		Cause:    "The runtime or its shim does not tidy up. It costs little at first, and slows a node that has run many pods.",
		Needs:    "a run with --node-agent",
		Unit:     nodes, start: nodeResidue, evidence: leakEvidence,
	},
)

// leftBehind returns a finding for each pod that the present census shows to have left something of that rule's.
func leftBehind(run *facts.Run, rule string) (found []model.Finding) {
	for _, t := range run.Leavers {
		left := slices.DeleteFunc(slices.Clone(t.Left), func(r model.Resource) bool { return r.Kind.Rule() != rule })
		if len(left) == 0 {
			continue
		}
		after := run.Now.Sub(t.GoneAt)
		sandbox := "no sandbox of it was seen"
		if ids := cmp.Or(left[0].Sandbox, strings.Join(t.Sandboxes, ", ")); ids != "" {
			sandbox = "sandbox " + ids
		}
		last := model.Step{What: "still on the node: " + countKinds(left), Offending: true}
		if len(t.Timeline) > 0 {
			last.Seconds = t.Timeline[len(t.Timeline)-1].Seconds + after.Round(time.Millisecond).Seconds()
		}
		found = append(found, model.Finding{
			Detail: fmt.Sprintf("%s after it was gone, its node still had %s (%s; scenario %s, deleted while %s)", after.Round(time.Second), countKinds(left), sandbox, t.Scenario, t.DeletedAtStage),
			Pod:    t.Name, UID: t.UID, Node: t.Node, Scenario: t.Scenario, Timeline: append(slices.Clone(t.Timeline), last),
			Plan: t.Plan, Sandboxes: t.Sandboxes, DeletedAtStage: t.DeletedAtStage, Left: left, RuntimeClass: when(len(run.Config.Versus) > 0, t.RuntimeClass),
		})
	}
	return found
}

func countKinds(left []model.Resource) string {
	var counts map[model.ResourceKind]int
	for _, r := range left {
		counts = model.Counted(counts, r.Kind, 1)
	}
	var parts []string
	for _, kind := range model.ResourceKinds {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(counts[kind], " ", kind.Noun(counts[kind])))
		}
	}
	return strings.Join(parts, ", ")
}

func agentReports(run *facts.Run) (reports []model.AgentReport) {
	for _, n := range run.Nodes() {
		if n.Survey != nil {
			reports = append(reports, n.Survey.Report())
		}
	}
	return reports
}

// checkedByAgents has a case for each node that its agent can vouch for.
func checkedByAgents(run *facts.Run) (cases []model.Finding) {
	for _, report := range model.Checked(agentReports(run)) {
		cases = append(cases, model.Finding{Node: report.Node})
	}
	return cases
}

func nodeResidue(run *facts.Run) checks {
	return checks{
		observe:  func(*model.Observation) []model.Finding { return leftBehind(run, "node-residue") },
		conclude: func(*Tables) []model.Finding { return checkedByAgents(run) },
	}
}

func nodeLeak(run *facts.Run) checks {
	readings := kubeletReadings{}
	return checks{
		observe: func(o *model.Observation) []model.Finding {
			if o.Kind == model.NodeSampled {
				readings.add(o.Sample)
			}
			return leftBehind(run, "node-leak")
		},
		conclude: func(tables *Tables) []model.Finding {
			tables.NodeAgents = agentReports(run)
			for i := range tables.NodeAgents {
				tables.Notes = append(tables.Notes, tables.NodeAgents[i].Notes()...)
			}
			return append(checkedByAgents(run), readings.conclude(tables)...)
		},
	}
}

// kubeletReadings is what --node-checks has read, by node.
type kubeletReadings map[string]*model.NodeCheck

func (byNode kubeletReadings) add(s *model.NodeSample) {
	const noReading = "no reading after the drain"
	switch c := byNode[s.Node]; {
	case s.Phase == model.BeforeLoad:
		byNode[s.Node] = &model.NodeCheck{Node: s.Node, Before: s.NodeReading, Peak: s.NodeReading, NotChecked: cmp.Or(s.Error, noReading)}
	case c == nil:
	case s.Phase == model.AfterLoad && s.Error != "":
		c.NotChecked = noReading + ": " + s.Error
	case s.Phase == model.AfterLoad:
		c.After, c.NotChecked = s.NodeReading, ""
	case s.Error == "":
		c.Peak = model.NodeReading{
			Sandboxes: max(c.Peak.Sandboxes, s.Sandboxes), Pods: max(c.Peak.Pods, s.Pods), Processes: max(c.Peak.Processes, s.Processes),
			MemoryBytes: max(c.Peak.MemoryBytes, s.MemoryBytes), RuntimeErrors: max(c.Peak.RuntimeErrors, s.RuntimeErrors),
		}
	}
}

func (byNode kubeletReadings) conclude(tables *Tables) (cases []model.Finding) {
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		c := byNode[node]
		if tables.NodeChecks = append(tables.NodeChecks, *c); c.NotChecked != "" {
			tables.Notes = append(tables.Notes, fmt.Sprintf("node %s is not checked for leaks: %s", node, c.NotChecked))
			continue
		}
		detail, severity := c.Leak()
		cases = append(cases, model.Finding{Node: node, Severity: severity, Detail: detail})
	}
	return cases
}
