package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// ExploreProgress is the state of a search.
type ExploreProgress struct {
	// Title says what the current load is for. Done of its Pods are gone.
	Title      string
	Done, Pods int
	// Left is zero where only --count ends the search.
	Elapsed, Left time.Duration
	Generated     int
	// Learned is as of the last round.
	Learned    result.Learned
	Signatures int
}

// ExploreProgress shows a search that is still going.
func (t *Terminal) ExploreProgress(p *ExploreProgress) {
	position := durationText(p.Elapsed)
	if p.Left > 0 {
		position += ", " + durationText(p.Left) + " left"
	}
	t.progressLine(fmt.Sprintf("%s | %s, %s, %s, %s | %s: %d of %d",
		position, plural(p.Generated, "pod"), plural(p.Learned.Pairs, "pair"), plural(p.Learned.Paths, "path"),
		plural(p.Signatures, "signature"), p.Title, p.Done, p.Pods))
}

// Discovered shows a finding as soon as it is shrunk.
func (t *Terminal) Discovered(d *result.Discovery) {
	t.write(false, func(p *page) {
		p.wrap(red, "found: ", d.Rule+": "+d.Message)
		p.wrap(normal, "  in   ", featuresText(d.Features)+"; "+repeatText(d))
	})
}

func featuresText(features []string) string {
	return cmp.Or(strings.Join(features, " "), "any pod")
}

func repeatText(d *result.Discovery) string {
	switch {
	case d.Again.Of == 0:
		return "not tried again, since the run had ended"
	case d.Again.Pods == 0:
		return "it did not show again in " + plural(d.Again.Of, "pod")
	}
	text := fmt.Sprintf("it showed again in %s of %s", count(d.Again.Pods), plural(d.Again.Of, "pod"))
	switch {
	case d.OnDefault.Pods > 0:
		text += fmt.Sprintf(", and in %s of %s on the default runtime, so the cause is not this class",
			count(d.OnDefault.Pods), count(d.OnDefault.Of))
	case d.OnDefault.Of > 0:
		text += ", and in 0 of " + count(d.OnDefault.Of) + " on the default runtime"
	}
	if !d.Shrunk {
		text += "; the next run goes on shrinking it"
	}
	return text
}

// exploreSections have counts alone. A rate or a latency of chosen pods would say nothing of others.
func exploreSections(r *result.Result) (sections []Section) {
	s := &r.Summary
	for i := range s.Explore.Findings {
		sections = append(sections, discoverySection(i+1, &s.Explore.Findings[i]))
	}
	sections = append(sections, goneDiscoveriesSection(s.Explore), excusesSection(s), learnedSection(s.Explore))
	sections = append(sections, podsSection(s), deletesSection(s), chaosSection(s), apiSection(s))
	for _, section := range slices.Concat(agentSections(s.NodeAgents, r.Findings, &s.Environment), coverageSections(s)) {
		section.HTMLOnly = true
		sections = append(sections, section)
	}
	return append(sections, factsSection(s.Facts(), s.Settings.Command, s.StartedAt))
}

func discoverySection(number int, d *result.Discovery) Section {
	section := Section{Title: fmt.Sprintf("Finding %d: %s", number, d.Rule), Code: d.Command}
	section.addText("Signature: %s", d.Message)
	if d.Shrunk {
		section.addText("Minimal pod: %s", featuresText(d.Features))
	} else {
		section.addText("Pod, not fully shrunk: %s", featuresText(d.Features))
	}
	section.addText("%s; %s.", originText(d), repeatText(d))
	section.addText("Its bug report is %s. This runs that pod:", path.Join(d.Folder, result.IssueFile))
	return section
}

func originText(d *result.Discovery) string {
	switch {
	case d.Stored:
		return "An earlier run found it"
	case d.After == 0:
		return "It was found while an earlier run's finding was tried again"
	}
	return fmt.Sprintf("It was found after %s, in one with %s", plural(d.After, "pod"), plural(len(d.First), "feature"))
}

func goneDiscoveriesSection(e *result.Explore) Section {
	table := &Table{Head: []string{"rule", "pod", "message"}}
	for _, d := range e.Gone {
		table.add(d.Rule, featuresText(d.Features), d.Message)
	}
	return Section{Title: "Found by an earlier run, and no longer shown", Table: table}
}

func learnedSection(e *result.Explore) Section {
	table := &Table{Head: []string{"", "pods", "time", "pairs of features", "status paths", "messages"}}
	row := func(name string, now, before result.Learned) {
		table.add(name, count(now.Pods-before.Pods), durationText(model.Seconds(now.Seconds-before.Seconds)),
			count(now.Pairs-before.Pairs), count(now.Paths-before.Paths), count(now.Messages-before.Messages))
	}
	row("this run added", e.After, e.Before)
	row("the history has", e.After, result.Learned{})
	section := Section{Title: "Explored", Table: table}
	for _, pattern := range e.Avoided {
		section.addText("Now left out, for a finding: pods with %s.", pattern)
	}
	for _, feature := range slices.Sorted(maps.Keys(e.Unsupported)) {
		section.addText("No pod had %s: %s.", feature, e.Unsupported[feature])
	}
	return section
}
