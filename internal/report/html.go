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
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, d)
	return html.Bytes(), err
}
