// Package report renders results for people and for CI systems. A result first becomes a Document,
// and each output format is one file that renders any Document.
package report

import (
	"fmt"

	"podchurn/internal/result"
)

// Document is a report with no format yet. Any of its text may come from the cluster, so a
// renderer must pass all of it through plain, and escape it.
type Document struct {
	Title    string
	Verdict  result.Verdict
	Headline string
	Reasons  []string
	Notes    []string
	Sections []Section
	// Brief is set for a run.
	Brief *Brief
	// Result is set for a run. Suite is the JUnit suite, for a command that is a test.
	Result *result.Result
	Suite  string
	// KeepsKnownFile is set where the folder has a known.yaml, which its owner may have edited.
	KeepsKnownFile bool
}

// Section is a titled part of a document. Its parts are shown in this order.
type Section struct {
	Title  string
	Cases  []Case
	Stacks []Stack
	Charts []Chart
	Grid   *Grid
	Table  *Table
	Text   []string
	// Code is shown as it is, to be copied.
	Code string
	// HTMLOnly keeps the section out of the terminal and of Markdown.
	HTMLOnly bool
}

// Table has a cell in each row for each heading.
type Table struct {
	Head []string
	Rows [][]string
}

func (t *Table) add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (s *Section) addText(format string, args ...any) {
	s.Text = append(s.Text, fmt.Sprintf(format, args...))
}

// Grid has a coloured cell for each run, from one day to another. Only the HTML report shows it.
type Grid struct {
	From, To string
	Rows     []GridRow
}

// GridRow is one rule.
type GridRow struct {
	Name  string
	Cells []GridCell
}

// GridCell has a Tone of clean, fired, failed or unchecked.
type GridCell struct{ Tone, Text string }

// Case is what one rule found, in the form of a bug report.
type Case struct {
	// Label is FAIL, KNOWN, ALLOWED or WARN.
	Label, Rule, Extent, Explanation string
	Signatures                       []CaseSignature
	Examples                         []Example
}

// CaseSignature is one of the ways in which a rule fired. Status is new or known.
type CaseSignature struct {
	Status, Text string
	// Short fits two lines of a terminal.
	Short string
	Fails bool
}

// Example is the evidence of one finding.
type Example struct {
	Subject, Detail string
	Timeline        []TimelineLine
	Events          []string
	// Sandboxes, Left and Log come from a node agent.
	Sandboxes, Left, Log []string
	// Status is the offending status, as JSON.
	Status string
}

// TimelineLine is one line of a timeline.
type TimelineLine struct {
	When, What string
	Offending  bool
}

// add skips empty sections.
func (d *Document) add(sections ...Section) {
	for _, s := range sections {
		if s.Table != nil && len(s.Table.Rows) == 0 {
			s.Table = nil
		}
		if len(s.Cases)+len(s.Stacks)+len(s.Charts)+len(s.Text) > 0 || s.Table != nil || s.Grid != nil {
			d.Sections = append(d.Sections, s)
		}
	}
}
