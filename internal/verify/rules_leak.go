package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// maxLeakFindings is high, since these rules count nodes: only their findings say which pods it was.
const maxLeakFindings = 1000

var _ = register(runRules,
	Rule{
		Name:        "node-leak",
		Bounded:     true,
		ReadsAgents: true,
		Reports:     []string{"kata-containers/runtime#2719", kata + "#6232", kata + "#6422"},
		Expected:    "Once a pod is gone, its node has none of its processes, mounts, network namespaces or addresses.",
		Summary: "A node kept a process, a mount, a network namespace or an address of a pod that is gone, " +
			"or did not return to its baseline.",
		Cause: "The runtime abandoned a sandbox without removing all of it. Such leaks add up until the node starts no more pods. " +
			"Where this is only a warning, it is based on the node's totals, which any program there can raise.",
		Needs:         "a run with --node-agent, or with --node-checks and readable kubelet metrics",
		Unit:          nodes,
		start:         nodeLeak,
		maxDocumented: maxLeakFindings,
		mayWarn:       true,
	},
	Rule{
		Name:          "node-residue",
		ReadsAgents:   true,
		Severity:      model.Warning,
		AwaitsResidue: true,
		Expected:      "Once a pod is gone, its node has none of its cgroups, folders, sockets or symlinks.",
		Summary:       "A node kept a cgroup, a folder, a socket or a symlink of a pod that is gone.",
		Cause:         "The runtime or its shim does not clean up. It costs little at first, and slows a node that has run many pods.",
		Needs:         "a run with --node-agent",
		Unit:          nodes,
		start:         nodeResidue,
		maxDocumented: maxLeakFindings,
	},
	Rule{
		Name:     "slow-release",
		Severity: model.Warning,
		Expected: "A node releases a pod's resources within 90 s of the pod's removal.",
		Summary:  "A node released the resources of a pod that is gone, but took over 90 s.",
		Cause: "The runtime or the kubelet's garbage collection is behind, or the sandbox was still starting. " +
			"Until then it uses memory and addresses that the scheduler counts as free.",
		Needs: "a run with --node-agent",
		Unit:  nodes,
		start: slowRelease,
	},
)

// leaks returns a finding for each pod that has just been found to violate that rule.
func leaks(run *facts.Run, name string) (found []model.Finding) {
	for _, p := range run.LeakedOrSlowPods {
		rule, _ := RuleNamed(name)
		left := slices.DeleteFunc(slices.Clone(p.Leaked), func(r model.Resource) bool { return !rule.TracksResource(r.Kind) })
		if len(left) == 0 {
			continue
		}
		f := resourceFinding(run, p, p.LastHeldAt, "still had", left)
		f.Left = left
		found = append(found, f)
	}
	return found
}

func slowReleases(run *facts.Run) (found []model.Finding) {
	for _, p := range run.LeakedOrSlowPods {
		if len(p.ReleasedLate) > 0 {
			found = append(found, resourceFinding(run, p, p.ReleasedAt, "released", p.ReleasedLate))
		}
	}
	return found
}

// resourceFinding says what the node of a pod that is gone did with these resources at that time.
func resourceFinding(run *facts.Run, p *facts.PodResources, at time.Time, verb string, resources []model.Resource) model.Finding {
	after := at.Sub(p.GoneAt)
	what := "its node " + verb + " " + model.DescribeCounts(model.CountKinds(resources))
	sandbox := "no sandbox of it was seen"
	if resources[0].Sandbox != "" {
		sandbox = "sandbox " + resources[0].Sandbox
	} else if len(p.Sandboxes) > 0 {
		sandbox = "sandbox " + strings.Join(p.Sandboxes, ", ")
	}
	last := model.Step{What: what, Offending: true}
	if len(p.Timeline) > 0 {
		last.Seconds = p.Timeline[len(p.Timeline)-1].Seconds + after.Round(time.Millisecond).Seconds()
	}
	const detail = "%s after it was gone, %s (%s; scenario %s, deleted while %s)"
	f := findingAbout(run, &p.PodState)
	f.Detail = fmt.Sprintf(detail, after.Round(time.Second), what, sandbox, p.Scenario, p.DeletedAtStage)
	f.Timeline = append(slices.Clone(p.Timeline), last)
	f.Sandboxes = p.Sandboxes
	f.DeletedAtStage = p.DeletedAtStage
	f.Signatures = resourceSignatures(resources)
	return f
}

func agentReports(run *facts.Run) (reports []model.AgentReport) {
	for _, n := range run.Nodes() {
		if n.Agent != nil {
			reports = append(reports, n.Agent.Report())
		}
	}
	return reports
}

// checkedByAgents returns a clean result for each node that its agent has checked.
func checkedByAgents(run *facts.Run) (results []model.Finding) {
	for _, report := range model.CheckedNodes(agentReports(run)) {
		results = append(results, model.Finding{Node: report.Node})
	}
	return results
}

func slowRelease(run *facts.Run) checks {
	return checks{
		observe:  func(*model.Observation) []model.Finding { return slowReleases(run) },
		conclude: func(*Tables) []model.Finding { return checkedByAgents(run) },
	}
}

func nodeResidue(run *facts.Run) checks {
	return checks{
		observe:  func(*model.Observation) []model.Finding { return leaks(run, "node-residue") },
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
			return leaks(run, "node-leak")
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
