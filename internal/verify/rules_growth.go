package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/facts"
	"podchurn/internal/growth"
	"podchurn/internal/model"
)

var _ = register(runRules, Rule{
	Name:        "resource-growth",
	Unit:        "gauges",
	Bounded:     true,
	OfWholeLoad: true,
	Reports:     []string{kata + "#11503", kata + "#12747", kata + "#4698"},
	Needs:       "a churn with --node-agent that lasts over five minutes",
	Expected:    "Under a steady load, the file descriptors, threads, memory and mounts of a long-lived process level off.",
	Summary:     "A shim, hypervisor, virtiofsd, kata-agent, runtime or kubelet kept gaining a resource, and did not level off.",
	Cause:       "It does not release something after each exec, restart, log read or pod. In the end it runs out.",
	start:       resourceGrowth,
})

// longLoad is ample for growth.MinSamples. A node that has fewer after that long is unobserved.
const longLoad = 20 * time.Minute

// growthRule is the state of resource-growth.
type growthRule struct {
	run     *facts.Run
	tracker *growth.Tracker
	// began and ended bound the load. ended is zero while it lasts.
	began, ended time.Time
	// pods has the long-lived pods, whose facts are gone by the end.
	pods map[types.UID]model.PodState
	// guestErrors is by node.
	guestErrors map[string]string
}

func resourceGrowth(run *facts.Run) checks {
	g := &growthRule{run: run, tracker: growth.NewTracker(), pods: map[types.UID]model.PodState{}, guestErrors: map[string]string{}}
	return checks{observe: g.observe, measured: g.measured, conclude: g.conclude, unobserved: g.unobserved}
}

func (g *growthRule) isLoading() bool {
	return g.run.Config.Usage && !g.began.IsZero() && g.ended.IsZero()
}

func (g *growthRule) observe(o *model.Observation) []model.Finding {
	switch {
	case o.BeginsLoad():
		g.began = o.At
	case !g.isLoading():
	case o.Kind == model.LoadEnded:
		g.ended = o.At
	case o.Kind == model.WearDone && o.Failure == nil:
		if p := g.run.StateOf(o.Request.UID); p != nil {
			g.tracker.Count(p.Node, p.UID, growth.Work(o.Wear.Action.Noun()))
		}
	case o.Kind == model.UsageSampled:
		g.addSample(o.At, o.Usage)
	}
	return nil
}

func (g *growthRule) measured(latency model.Latency, p *facts.Pod, _ time.Duration) {
	if latency == model.ScheduleLatency && g.isLoading() {
		g.tracker.Count(p.Node, "", growth.PodWork)
	}
}

func (g *growthRule) addSample(at time.Time, sample *model.UsageSample) {
	g.tracker.Add(at.Sub(g.began).Seconds(), sample)
	g.guestErrors[sample.Node] = cmp.Or(sample.GuestError, g.guestErrors[sample.Node])
	for _, usage := range sample.Usages {
		if p := g.run.StateOf(usage.Pod); p != nil {
			g.pods[usage.Pod] = *p
		}
	}
}

func (g *growthRule) conclude(tables *Tables) (findings []model.Finding) {
	results := g.tracker.Results()
	for i := range results {
		r := &results[i]
		if r.FollowsSandboxes {
			const note = "on node %s %s, which is not judged, since the node gained sandboxes too"
			tables.Notes = append(tables.Notes, fmt.Sprintf(note, r.Node, r.Summary()))
			continue
		}
		tables.Growth = addToGrowthTable(tables.Growth, r, g.pods[r.Pod].Name)
		findings = append(findings, g.findingOf(r))
	}
	tables.Notes = append(tables.Notes, g.guestNotes(tables.Growth)...)
	return findings
}

func (g *growthRule) findingOf(r *growth.Result) model.Finding {
	f := model.Finding{Node: r.Node}
	if !r.Grew {
		return f
	}
	signature := model.Signature{Message: r.Summary()}
	if p, isOfPod := g.pods[r.Pod]; isOfPod {
		f = findingAbout(g.run, &p)
		signature.Stage = model.FoundRunning
	}
	f.Detail = r.Describe()
	f.Signatures = []model.Signature{signature}
	return f
}

// addToGrowthTable keeps one row for each node, component and gauge. The results must come in that order.
func addToGrowthTable(rows []model.Growth, r *growth.Result, pod string) []model.Growth {
	const hour = 3600
	row := model.Growth{
		Node:      r.Node,
		Component: r.Component,
		Gauge:     r.Gauge,
		Tested:    1,
		Pod:       pod,
		First:     r.First.Value,
		Last:      r.Last.Value,
		PerHour:   r.Slope * hour,
		Low:       r.Low * hour,
		High:      r.High * hour,
		Points:    r.Points,
	}
	if r.Grew {
		row.Grew = 1
	}
	if len(rows) == 0 {
		return []model.Growth{row}
	}
	last := rows[len(rows)-1]
	if last.Node != row.Node || last.Component != row.Component || last.Gauge != row.Gauge {
		return append(rows, row)
	}
	shown := last
	if cmp.Or(cmp.Compare(row.Grew, min(last.Grew, 1)), cmp.Compare(row.PerHour, last.PerHour)) > 0 {
		shown = row
	}
	shown.Tested = last.Tested + 1
	shown.Grew = last.Grew + row.Grew
	rows[len(rows)-1] = shown
	return rows
}

// guestNotes names the nodes whose long-lived sandboxes were tested from the outside only.
func (g *growthRule) guestNotes(rows []model.Growth) (notes []string) {
	for _, node := range slices.Sorted(maps.Keys(g.guestErrors)) {
		has := func(component model.Component) bool {
			return slices.ContainsFunc(rows, func(row model.Growth) bool { return row.Node == node && row.Component == component })
		}
		if g.run.RunsInVM() && has(model.Component(model.Shim)) && !has(model.GuestAgent) {
			why := cmp.Or(g.guestErrors[node], "only the Go shim is asked for its metrics, since that can crash runtime-rs")
			notes = append(notes, "the guests on node "+node+" are not checked for growth: "+why)
		}
	}
	return notes
}

func (g *growthRule) unobserved() (names []string) {
	if !g.run.Config.Usage || g.ended.Sub(g.began) < longLoad {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.run.Config.Agents), func(node string) bool { return g.tracker.Samples(node) >= growth.MinSamples })
}
