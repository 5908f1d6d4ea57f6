// Package report tells results to people and to CI systems. A result first becomes a Document,
// and each output format is one file that renders any Document.
package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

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
	// Result is what the document tells, where that is a run. Suite names it to a CI system, if it is a test.
	Result *result.Result
	Suite  string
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
	// PageOnly keeps the section out of the terminal and of Markdown.
	PageOnly bool
}

// Table has a cell in each row for each heading.
type Table struct {
	Head []string
	Rows [][]string
}

func (t *Table) add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Grid has a coloured cell for each run, from one day to another. Only the page shows it.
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

// Case is what one rule found, told as a bug report.
type Case struct {
	// Label is FAIL, ALLOWED or WARN.
	Label, Rule, Extent, Explanation string
	Examples                         []Example
}

// Example is the evidence of one finding.
type Example struct {
	Subject, Detail string
	Timeline        []Moment
	Events          []string
	// Sandboxes, Left and Log come from a node agent.
	Sandboxes, Left, Log []string
	// Status is the offending status, as JSON.
	Status string
}

// Moment is one line of a timeline.
type Moment struct {
	When, What string
	Offending  bool
}

// plain makes text safe to show on one line: no escape code, line break or change of writing
// direction gets through.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PlainLines is plain for text whose line breaks are its own.
func PlainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

// count writes 90000 as 90,000.
func count[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func millis(ms float64) string {
	if ms >= 999.5 {
		return result.Number(ms/1000) + "s"
	}
	return result.Number(math.Round(ms*100)/100) + "ms"
}

// percent shows a share to two digits, or as many as keep nearly all from reading as all.
func percent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 2, 64), 64)
	if rounded == 100 && share < 1 {
		rounded = math.Floor(1000*share) / 10
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// ceiling shows an upper bound, so it rounds up: to one digit below 1%, and to a tenth above.
func ceiling(share float64) string {
	if share <= 0 {
		return "0%"
	}
	unit := min(math.Pow(10, math.Floor(math.Log10(100*share))), 0.1)
	return result.Number(math.Ceil(100*share/unit)*unit) + "%"
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%s %ss", count(n), noun)
}

// remark is empty for no text.
func remark(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// add passes over sections with nothing in them.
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
