package report

import (
	"fmt"
	"strings"

	"podchurn/internal/result"
)

// StepSummaryLimit is the most that GitHub shows of a step's summary.
const StepSummaryLimit = 1 << 20

var _ = register(result.MarkdownFile, func(d *Document) ([]byte, error) { return []byte(Markdown(d, StepSummaryLimit)), nil })

// escapeMarkdown leaves nothing that could begin markup, HTML, a link to the web or a mention.
var escapeMarkdown = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "#", `\#`, "~", `\~`, "!", `\!`, "$", `\$`,
	"@", "@&#8203;", "&", "&amp;", "<", "&lt;", ">", "&gt;", "://", `\://`, "www.", `www\.`,
)

func md(text string) string { return escapeMarkdown.Replace(plain(text)) }

// Markdown renders a document in at most limit bytes. What does not fit is cut at a section.
func Markdown(d *Document, limit int) string {
	const cutNotice = "\n(cut to fit: report.html has the rest)\n"
	var head strings.Builder
	fmt.Fprintf(&head, "## %s: %s\n\n%s\n\n", strings.ToUpper(md(d.Verdict)), md(d.Title), md(d.Headline))
	for _, reason := range d.Reasons {
		fmt.Fprintf(&head, "- %s\n", md(clip(reason)))
	}
	for _, note := range d.Notes {
		fmt.Fprintf(&head, "- Note: %s\n", md(clip(note)))
	}
	parts := []string{head.String()}
	for i := range d.Sections {
		if !d.Sections[i].HTMLOnly {
			parts = append(parts, markdownSection(&d.Sections[i]))
		}
	}
	var text strings.Builder
	for _, part := range parts {
		if text.Len()+len(part)+len(cutNotice) > limit {
			if text.Len()+len(cutNotice) <= limit {
				text.WriteString(cutNotice)
			}
			break
		}
		text.WriteString(part)
	}
	return text.String()
}

func markdownSection(s *Section) string {
	if len(s.Cases)+len(s.Stacks)+len(s.Text) == 0 && s.Table == nil {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n", md(s.Title))
	for i := range s.Cases {
		c := &s.Cases[i]
		fmt.Fprintf(&text, "\n**%s %s**: %s\n\n%s\n", c.Label, md(c.Rule), md(c.Extent), md(c.Explanation))
		for _, signature := range c.Signatures {
			fmt.Fprintf(&text, "\n**%s** %s\n", md(signature.Status), md(signature.Text))
		}
		if len(c.Examples) > 0 {
			// Nothing inside an indented block can end it, as backticks could end a fence.
			fmt.Fprintf(&text, "\n    %s\n", strings.Join(c.Examples[0].lines(), "\n    "))
		}
	}
	for i := range s.Stacks {
		fmt.Fprintf(&text, "\n%s\n", md(s.Stacks[i].line()))
	}
	if t := s.Table; t != nil {
		row := func(cells []string) {
			for _, cell := range cells {
				text.WriteString("| " + md(cell) + " ")
			}
			text.WriteString("|\n")
		}
		text.WriteString("\n")
		row(t.Head)
		text.WriteString(strings.Repeat("|---", len(t.Head)) + "|\n")
		for _, cells := range t.Rows {
			row(cells)
		}
	}
	for _, paragraph := range s.Text {
		fmt.Fprintf(&text, "\n%s\n", md(paragraph))
	}
	if s.Code != "" {
		fmt.Fprintf(&text, "\n    %s\n", plain(s.Code))
	}
	return text.String()
}
