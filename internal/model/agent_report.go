package model

import (
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/phrase"
)

// SawNoSandbox is the NotChecked of a node whose agent worked, and found nothing to follow.
const SawNoSandbox = "its agent never saw the sandbox of one of the run's pods"

// MaxResourceExamples bounds each list of examples in an AgentReport.
const MaxResourceExamples = 10

// AgentReport is what one node's agent found in a run.
type AgentReport struct {
	Node string `json:"node"`
	// NotChecked says why the node cannot be called clean. Findings on it still count.
	NotChecked string `json:"notChecked,omitempty"`
	// Idle says that the only reason is that the agent had no sandbox to follow. Another shard may have checked the node.
	Idle     bool `json:"idle,omitempty"`
	Censuses int  `json:"censuses"`
	// Pods counts the pods whose sandbox was followed to its end. Unseen ones ran, and were never linked to one.
	Pods   int `json:"pods"`
	Unseen int `json:"unseen"`
	// Leaks and Residue are the coverage of node-leak and node-residue, by RuntimeClass. They count each
	// pod that ran on the node, or had a sandbox there.
	Leaks   map[string]Coverage `json:"leaks,omitempty"`
	Residue map[string]Coverage `json:"residue,omitempty"`
	// Left counts the resources that those pods leaked.
	Left map[ResourceKind]int `json:"left,omitempty"`
	// Unowned counts the resources that came during the run and stayed, with no link to any pod.
	Unowned         int        `json:"unowned"`
	UnownedExamples []Resource `json:"unownedExamples,omitempty"`
	// Orphans counts the processes, addresses and network namespaces that came during the run and stayed, and
	// that belong to no live sandbox and to none of the run's pods. A run that has any cannot pass.
	Orphans        map[ResourceKind]int `json:"orphans,omitempty"`
	OrphanExamples []Resource           `json:"orphanExamples,omitempty"`

	// Undecided has processes of deleted pods that the last census saw, too early to call them leaked.
	Undecided []Resource `json:"undecided,omitempty"`

	Restarts map[string]int `json:"restarts,omitempty"`
	Versions []string       `json:"versions,omitempty"`
	Cost     Cost           `json:"cost,omitzero"`
	// Saturation is of the load and its drain.
	Saturation Saturation `json:"saturation,omitzero"`
	// KataSettings are those of the canary's sandbox, as lines of configuration.toml.
	KataSettings []string `json:"kataSettings,omitempty"`
}

// Coverage returns Residue or Leaks.
func (r *AgentReport) Coverage(ofResidue bool) map[string]Coverage {
	if ofResidue {
		return r.Residue
	}
	return r.Leaks
}

// PodsChecked counts the clean and tripped pods of Coverage, without those of some classes.
func (r *AgentReport) PodsChecked(ofResidue bool, without ...Class) (pods int) {
	byClass := r.Coverage(ofResidue)
	if byClass == nil {
		// A result from before the coverage ledger has only this count.
		return r.Pods
	}
	for name, coverage := range byClass {
		if !slices.ContainsFunc(without, func(class Class) bool { return class.Name == name }) {
			pods += coverage.Checked()
		}
	}
	return pods
}

// AddVersions adds those that the report does not have yet.
func (r *AgentReport) AddVersions(versions []string) {
	for _, version := range versions {
		if !slices.Contains(r.Versions, version) {
			r.Versions = append(r.Versions, version)
		}
	}
}

// SetKataSettings keeps the first that were read.
func (r *AgentReport) SetKataSettings(settings []string) {
	if len(r.KataSettings) == 0 {
		r.KataSettings = settings
	}
}

// KataSettingsOf returns those of the first node that has any.
func KataSettingsOf(reports []AgentReport) string {
	var all AgentReport
	for i := range reports {
		all.SetKataSettings(reports[i].KataSettings)
	}
	return strings.Join(all.KataSettings, "\n")
}

// MergeAgentReports adds up, by node, the reports of shards or of steps.
func MergeAgentReports(reports ...[]AgentReport) (merged []AgentReport) {
	for _, more := range slices.Concat(reports...) {
		i := slices.IndexFunc(merged, func(r AgentReport) bool { return r.Node == more.Node })
		if i < 0 {
			i = len(merged)
			merged = append(merged, AgentReport{Node: more.Node, NotChecked: SawNoSandbox, Idle: true})
		}
		merged[i].add(&more)
	}
	return merged
}

func (r *AgentReport) add(more *AgentReport) {
	// A shard or step that sent the node no pod does not make it unchecked.
	if r.Idle || r.NotChecked == "" && !more.Idle {
		r.Idle = more.Idle
		r.NotChecked = more.NotChecked
	}
	r.Censuses += more.Censuses
	r.Pods += more.Pods
	r.Unseen += more.Unseen
	r.Unowned += more.Unowned
	r.UnownedExamples = FirstResources(slices.Concat(r.UnownedExamples, more.UnownedExamples))
	r.OrphanExamples = FirstResources(slices.Concat(r.OrphanExamples, more.OrphanExamples))
	r.Undecided = FirstResources(slices.Concat(r.Undecided, more.Undecided))
	r.Cost = r.Cost.Plus(more.Cost)
	r.Saturation = r.Saturation.Plus(more.Saturation)
	r.AddVersions(more.Versions)
	r.SetKataSettings(more.KataSettings)
	r.Leaks = addCoverage(r.Leaks, more.Leaks)
	r.Residue = addCoverage(r.Residue, more.Residue)
	for kind, n := range more.Left {
		r.Left = Counted(r.Left, kind, n)
	}
	for kind, n := range more.Orphans {
		r.Orphans = Counted(r.Orphans, kind, n)
	}
	for daemon, n := range more.Restarts {
		r.Restarts = Counted(r.Restarts, daemon, n)
	}
}

// FirstResources cuts a list of examples to MaxResourceExamples.
func FirstResources(resources []Resource) []Resource {
	return resources[:min(len(resources), MaxResourceExamples)]
}

func addCoverage(sum, more map[string]Coverage) map[string]Coverage {
	for class, coverage := range more {
		if sum == nil {
			sum = map[string]Coverage{}
		}
		sum[class] = sum[class].Plus(coverage)
	}
	return sum
}

// Counted adds to a count, in a map that may be nil.
func Counted[K comparable](counts map[K]int, key K, n int) map[K]int {
	if counts == nil {
		counts = map[K]int{}
	}
	counts[key] += n
	return counts
}

// DescribeOrphans gives the node's orphans with the first few paths, or "" if it has none.
func (r *AgentReport) DescribeOrphans() string {
	if len(r.OrphanExamples) == 0 {
		return ""
	}
	const shown = 3
	var paths []string
	for _, orphan := range r.OrphanExamples[:min(len(r.OrphanExamples), shown)] {
		paths = append(paths, orphan.String())
	}
	return fmt.Sprintf("node %s gained resources that belong to no live sandbox (%s), such as: %s",
		r.Node, DescribeCounts(r.Orphans), strings.Join(paths, ", "))
}

// Notes returns the remarks on the node that do not fit in its table row.
func (r *AgentReport) Notes() (notes []string) {
	if r.NotChecked != "" {
		notes = append(notes, "node "+r.Node+" is not checked for leaks: "+r.NotChecked)
	}
	for _, process := range r.Undecided {
		const note = "node %s still had the %s of a deleted pod at its last census, which may be a leak (sandbox %s)"
		notes = append(notes, fmt.Sprintf(note, r.Node, process, process.Sandbox))
	}
	if orphans := r.DescribeOrphans(); orphans != "" {
		notes = append(notes, orphans)
	} else if len(r.UnownedExamples) > 0 {
		const note = "node %s gained %s of no known pod, such as the %s"
		notes = append(notes, fmt.Sprintf(note, r.Node, phrase.Count(r.Unowned, "resource"), r.UnownedExamples[0]))
	}
	return notes
}

// CheckedNodes leaves out the nodes that are not checked.
func CheckedNodes(reports []AgentReport) []AgentReport {
	return slices.DeleteFunc(slices.Clone(reports), func(r AgentReport) bool { return r.NotChecked != "" })
}

// PodsOfLeakingClasses counts the checked pods of the classes that leaked a resource of this kind's rule. The other
// classes would dilute an amount per pod.
func PodsOfLeakingClasses(kind ResourceKind, reports []AgentReport) (pods int) {
	var byClass map[string]Coverage
	for i := range reports {
		byClass = addCoverage(byClass, reports[i].Coverage(kind.IsResidue()))
		if reports[i].Leaks == nil {
			// A result from before the coverage ledger has only this count.
			pods += reports[i].Pods
		}
	}
	for _, coverage := range byClass {
		if coverage.Tripped > 0 {
			pods += coverage.Checked()
		}
	}
	return pods
}

// LeftOf counts the leaked resources of one kind on all these nodes.
func LeftOf(kind ResourceKind, reports []AgentReport) (count int) {
	for i := range reports {
		count += reports[i].Left[kind]
	}
	return count
}

// CostOf adds up the memory samples of all these nodes.
func CostOf(reports []AgentReport) (sum Cost) {
	for i := range reports {
		sum = sum.Plus(reports[i].Cost)
	}
	return sum
}
