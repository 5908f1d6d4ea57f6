package model

import (
	"cmp"
	"fmt"
	"slices"
)

// SawNoSandbox is the NotChecked of a node whose agent worked, and found nothing to follow.
const SawNoSandbox = "its agent never saw the sandbox of one of the run's pods"

// MaxUnownedExamples bounds AgentReport.UnownedExamples.
const MaxUnownedExamples = 10

// AgentReport is what one node's agent found in a run.
type AgentReport struct {
	Node string `json:"node"`
	// NotChecked says why the node cannot be called clean. What was found on it still stands.
	NotChecked string `json:"notChecked,omitempty"`
	Censuses   int    `json:"censuses"`
	// Pods counts the pods whose sandbox was followed to its end. Unseen ones ran with no sign of theirs.
	Pods   int `json:"pods"`
	Unseen int `json:"unseen"`
	// Leaks and Residue are the coverage of node-leak and node-residue, by RuntimeClass. They count each
	// pod that ran on the node, or had a sandbox there.
	Leaks   map[string]Coverage `json:"leaks,omitempty"`
	Residue map[string]Coverage `json:"residue,omitempty"`
	// Left counts what those pods did not give back.
	Left map[ResourceKind]int `json:"left,omitempty"`
	// Unowned counts what came during the run and stayed, with no link to any pod.
	Unowned         int            `json:"unowned"`
	UnownedExamples []Resource     `json:"unownedExamples,omitempty"`
	Restarts        map[string]int `json:"restarts,omitempty"`
	Versions        []string       `json:"versions,omitempty"`
	Cost            Cost           `json:"cost,omitzero"`
}

// AddVersions keeps each once.
func (r *AgentReport) AddVersions(versions []string) {
	for _, version := range versions {
		if !slices.Contains(r.Versions, version) {
			r.Versions = append(r.Versions, version)
		}
	}
}

// MergeAgentReports adds up, by node, the reports of shards or of steps.
func MergeAgentReports(reports ...[]AgentReport) (merged []AgentReport) {
	for _, more := range slices.Concat(reports...) {
		i := slices.IndexFunc(merged, func(r AgentReport) bool { return r.Node == more.Node })
		if i < 0 {
			i, merged = len(merged), append(merged, AgentReport{Node: more.Node, NotChecked: SawNoSandbox})
		}
		merged[i].add(&more)
	}
	return merged
}

func (r *AgentReport) add(more *AgentReport) {
	// A part that sent the node no pod takes nothing from the others.
	if r.NotChecked == SawNoSandbox {
		r.NotChecked = more.NotChecked
	} else if more.NotChecked != SawNoSandbox {
		r.NotChecked = cmp.Or(r.NotChecked, more.NotChecked)
	}
	r.Censuses, r.Pods, r.Unseen, r.Unowned = r.Censuses+more.Censuses, r.Pods+more.Pods, r.Unseen+more.Unseen, r.Unowned+more.Unowned
	r.UnownedExamples = append(r.UnownedExamples, more.UnownedExamples...)
	r.UnownedExamples, r.Cost = r.UnownedExamples[:min(len(r.UnownedExamples), MaxUnownedExamples)], r.Cost.Plus(more.Cost)
	r.AddVersions(more.Versions)
	r.Leaks = addCoverage(r.Leaks, more.Leaks)
	r.Residue = addCoverage(r.Residue, more.Residue)
	for kind, n := range more.Left {
		r.Left = Counted(r.Left, kind, n)
	}
	for daemon, n := range more.Restarts {
		r.Restarts = Counted(r.Restarts, daemon, n)
	}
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

// Notes says what the node's row in a table does not.
func (r *AgentReport) Notes() (notes []string) {
	if r.NotChecked != "" {
		notes = append(notes, "node "+r.Node+" is not checked for leaks: "+r.NotChecked)
	}
	if r.Unowned > 0 && len(r.UnownedExamples) > 0 {
		notes = append(notes, fmt.Sprintf("node %s gained %d things that no pod can be blamed for, such as the %s", r.Node, r.Unowned, r.UnownedExamples[0]))
	}
	return notes
}

// Checked leaves out the nodes that their agents cannot vouch for.
func Checked(reports []AgentReport) []AgentReport {
	return slices.DeleteFunc(slices.Clone(reports), func(r AgentReport) bool { return r.NotChecked != "" })
}

// PodsFollowed counts those of all these nodes.
func PodsFollowed(reports []AgentReport) (pods int) {
	for i := range reports {
		pods += reports[i].Pods
	}
	return pods
}

// LeftOf counts the things of one kind that those pods left.
func LeftOf(kind ResourceKind, reports []AgentReport) (things int) {
	for i := range reports {
		things += reports[i].Left[kind]
	}
	return things
}

// CostOf is what the sandboxes of all these nodes took.
func CostOf(reports []AgentReport) (sum Cost) {
	for i := range reports {
		sum = sum.Plus(reports[i].Cost)
	}
	return sum
}
