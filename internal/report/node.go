package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/runtimes"
	"podchurn/internal/verify"
)

func nodeChecksSection(s *result.Summary) Section {
	table := &Table{Head: []string{"node", "sandboxes", "processes", "memory (MiB)", "runtime errors"}}
	readings := func(before, peak, after int64) string {
		return count(before) + " / " + count(peak) + " / " + count(after)
	}
	for i := range s.NodeChecks {
		if c := &s.NodeChecks[i]; c.NotChecked == "" {
			b := c.Before
			p := c.Peak
			a := c.After
			table.add(c.Node, readings(int64(b.Sandboxes), int64(p.Sandboxes), int64(a.Sandboxes)), readings(b.Processes, p.Processes, a.Processes),
				readings(b.MemoryBytes>>20, p.MemoryBytes>>20, a.MemoryBytes>>20), readings(b.RuntimeErrors, p.RuntimeErrors, a.RuntimeErrors))
		}
	}
	section := Section{Title: "Node checks (before / peak / after)", Table: table}
	if len(table.Rows) > 0 && len(s.NodeAgents) == 0 {
		section.addText("The kubelet's stats cannot show a few orphaned shims or VMs, " +
			"nor any mount, network namespace, IP address, cgroup, directory or socket. --node-agent names those.")
	}
	return section
}

func agentSections(agents []model.AgentReport, findings []model.Finding, env *model.Environment) []Section {
	section := Section{Title: "Node agents", Table: &Table{Head: []string{"node", "censuses", "pods followed", "left behind"}}}
	for i := range agents {
		a := &agents[i]
		section.Table.add(a.Node, count(a.Censuses), count(a.Pods), leakedText(a))
		if a.Unseen > 0 {
			section.addText("On %s, %s ran, but the agent found no sandbox to follow.", a.Node, plural(a.Unseen, "pod"))
		}
		for _, orphan := range a.OrphanExamples {
			section.addText("On %s, no live sandbox owns the %s.", a.Node, clip(orphan.String()))
		}
		for _, daemon := range slices.Sorted(maps.Keys(a.Restarts)) {
			section.addText("On %s, the %s was seen to restart %s.", a.Node, daemon, plural(a.Restarts[daemon], "time"))
		}
	}
	if cost := model.CostOf(agents); cost.Sandboxes > 0 {
		section.Text = append(section.Text, costText(cost, env))
	}
	if versions := result.VersionsFact(agents).Value; versions != "" {
		section.Text = append(section.Text, "Programs: "+versions)
	}
	return []Section{section, leaksSection(findings)}
}

// leakedAmounts says how much of each of these kinds leaked, in total and for each pod that was followed.
func leakedAmounts(isWanted func(model.ResourceKind) bool, agents ...model.AgentReport) (parts []string) {
	for _, kind := range model.ResourceKinds {
		n := model.LeftOf(kind, agents)
		if n > 0 && isWanted(kind) {
			pods := model.PodsOfLeakingClasses(kind, agents)
			parts = append(parts, fmt.Sprintf("%s %s (%s per pod)", count(n), kind.Noun(n), result.Number(float64(n)/float64(max(pods, 1)))))
		}
	}
	return parts
}

// leakedAmountsText adds the amounts to the case of a rule that has any.
func leakedAmountsText(rule string, agents []model.AgentReport) string {
	known, _ := verify.RuleNamed(rule)
	parts := leakedAmounts(known.TracksResource, agents...)
	if len(parts) == 0 {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}

func leakedText(a *model.AgentReport) string {
	parts := leakedAmounts(func(model.ResourceKind) bool { return true }, *a)
	if len(a.Orphans) > 0 {
		parts = append(parts, model.DescribeCounts(a.Orphans)+" of no live sandbox")
	}
	if a.NotChecked != "" {
		parts = append(parts, "not checked: "+a.NotChecked)
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

func costText(c model.Cost, env *model.Environment) string {
	mean := func(bytes int64) string { return mebibytes(bytes / int64(c.Sandboxes)) }
	return fmt.Sprintf("A running sandbox took %s on its host (PSS, the mean of %s: shim %s, hypervisor %s, virtiofsd %s). "+
		"Its RuntimeClass declares an overhead of %s.",
		mebibytes(c.PerSandbox()), plural(c.Sandboxes, "sample"),
		mean(c.ShimBytes), mean(c.HypervisorBytes), mean(c.VirtiofsdBytes), mebibytes(env.Overhead.Memory))
}

// leaksSection names every leak that is documented, where a case shows only the first few.
func leaksSection(findings []model.Finding) Section {
	table := &Table{Head: []string{"pod", "node", "scenario", "deleted while", "left", "sandbox"}}
	for i := range findings {
		if f := &findings[i]; len(f.Left) > 0 && f.Severity == model.Violation {
			table.add(f.Pod, f.Node, f.Scenario, string(f.DeletedAtStage), strings.Join(leakedLines(f.Left), "; "), strings.Join(f.Sandboxes, " "))
		}
	}
	return Section{Title: "Leaks", Table: table, HTMLOnly: true}
}

func leakedLines(left []model.Resource) (lines []string) {
	const most = 12
	for _, r := range left[:min(len(left), most)] {
		lines = append(lines, clip(r.String()))
	}
	if len(left) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(left)-most))
	}
	return lines
}

// logExcerpt is a few warnings and errors, or the last few lines where there are none.
func logExcerpt(log []string) []string {
	const most = 5
	if troubles := slices.DeleteFunc(slices.Clone(log), runtimes.IsRoutine); len(troubles) > 0 {
		log = troubles
	}
	return mapStrings(runtimes.MostTelling(log, most), clip)
}
