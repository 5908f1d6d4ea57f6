package report

import (
	"bytes"
	_ "embed"
	"html/template"
	"strings"

	"podchurn/internal/result"
)

//go:embed page.html
var pageTemplate string

var _ = register(result.HTMLFile, HTML)

// HTML renders a document as one file that needs no network and runs no script.
func HTML(d *Document) ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"plain": plain, "plainLines": PlainLines, "upper": strings.ToUpper, "lower": strings.ToLower,
		"svg": func(c Chart) (template.HTML, error) {
			svg, err := c.svg()
			return template.HTML(svg), err //nolint:gosec // The plotting library escapes its text.
		},
		"legend": Chart.legend, "partColour": partColour, "partWidth": partWidth, "millis": millis,
		"isProse": isProse, "width": width, "splitLongTable": splitLongTable,
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, d)
	return html.Bytes(), err
}

// isProse reports whether a cell is long enough to be wrapped.
func isProse(cell string) bool { return len(cell) > 28 }

// width estimates a table's width in characters.
func width(t *Table) (sum int) {
	for i, head := range t.Head {
		widest := len(head)
		for _, row := range t.Rows {
			widest = max(widest, len(row[i]))
		}
		sum += widest + 1
	}
	return sum
}

// splitLongTable cuts a long table into its first rows, and the rest, which the page folds away.
func splitLongTable(t *Table) []Table {
	const shown, longest = 15, 40
	if len(t.Rows) <= longest {
		return []Table{*t}
	}
	return []Table{{t.Head, t.Rows[:shown]}, {t.Head, t.Rows[shown:]}}
}
