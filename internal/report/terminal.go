package report

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/term"

	"podchurn/internal/result"
)

// Terminal writes for a person: in colour and in place on a terminal, as plain lines elsewhere.
// It is safe for concurrent use.
type Terminal struct {
	out          io.Writer
	live, colour bool
	// columns returns zero where lines may be of any length.
	columns func() int

	mu sync.Mutex
	// drawn counts the lines of the live view that are on the screen.
	drawn int
}

// NewTerminal honours NO_COLOR, TERM=dumb and COLUMNS.
func NewTerminal(out io.Writer) *Terminal {
	fixed, _ := strconv.Atoi(os.Getenv("COLUMNS")) // Unset is zero.
	t := &Terminal{out: out, columns: func() int { return fixed }}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		t.live = os.Getenv("TERM") != "dumb"
		t.colour = t.live && os.Getenv("NO_COLOR") == ""
		t.columns = func() int {
			if width, _, err := term.GetSize(int(file.Fd())); err == nil && fixed <= 0 {
				return width
			}
			return fixed
		}
	}
	return t
}

// IsLive reports whether progress is redrawn in place.
func (t *Terminal) IsLive() bool { return t.live }

type style string

const (
	normal style = ""
	bold   style = "1"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
)

func styleOf(word string) style {
	switch word {
	case result.Pass:
		return green
	case result.Fail, labelFail:
		return red
	default:
		return yellow
	}
}

// page collects the lines of one write.
type page struct {
	strings.Builder
	colour bool
	width  int
}

func (p *page) line(s style, text string) {
	text = strings.TrimRight(plain(text), " ")
	if p.colour && s != normal {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	p.WriteString(text + "\n")
}

// wrap breaks text at spaces to fit, with head before its first line and as many spaces before the rest.
func (p *page) wrap(s style, head, text string) {
	const narrowest = 16
	rest := []rune(plain(text))
	indent := utf8.RuneCountInString(head)
	for room := max(p.width-indent, narrowest); p.width > 0 && len(rest) > room; head = strings.Repeat(" ", indent) {
		cut := room
		for cut > 0 && rest[cut] != ' ' {
			cut--
		}
		if strings.TrimSpace(string(rest[:cut])) == "" {
			cut = room
		}
		p.line(s, head+string(rest[:cut]))
		rest = []rune(strings.TrimLeft(string(rest[cut:]), " "))
	}
	p.line(s, head+string(rest))
}

// write replaces the live view by what fill puts on a page. If that is itself a live view,
// the next write replaces it in turn.
func (t *Terminal) write(isView bool, fill func(*page)) {
	p := &page{colour: t.colour, width: t.columns()}
	fill(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	erase := ""
	if t.drawn > 0 {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", t.drawn)
	}
	t.drawn = 0
	if isView {
		t.drawn = strings.Count(p.String(), "\n")
	}
	_, _ = io.WriteString(t.out, erase+p.String()) // A closed pipe must not end a run.
}

// Note shows something that the user should know.
func (t *Terminal) Note(text string) {
	t.write(false, func(p *page) { p.wrap(yellow, "note: ", text) })
}

// Status shows what podchurn is doing.
func (t *Terminal) Status(text string) { t.write(false, func(p *page) { p.wrap(normal, "", text) }) }

// Command shows a command on one line, to be copied.
func (t *Terminal) Command(label, command string) {
	t.write(false, func(p *page) { p.line(normal, label+command) })
}

// Print shows a whole document, with its verdict last, so that it stays on the screen.
func (t *Terminal) Print(d *Document) {
	t.write(false, func(p *page) {
		for i := range d.Sections {
			if s := &d.Sections[i]; !s.HTMLOnly && len(s.Cases) == 0 {
				p.section(s)
			}
		}
		for i := range d.Sections {
			for k := range d.Sections[i].Cases {
				p.printCase(&d.Sections[i].Cases[k])
			}
		}
		p.verdict(d)
	})
}

// PrintBrief shows a document's brief and its verdict.
func (t *Terminal) PrintBrief(d *Document) {
	t.write(false, func(p *page) {
		p.brief(d.Brief)
		p.verdict(d)
	})
}

func (p *page) verdict(d *Document) {
	if d.Verdict == "" {
		return
	}
	p.line(normal, "")
	p.wrap(styleOf(d.Verdict), strings.ToUpper(d.Verdict)+"  ", d.Headline)
	for _, reason := range d.Reasons {
		p.wrap(normal, "  - ", reason)
	}
}

func (p *page) section(s *Section) {
	if s.Table == nil && len(s.Stacks)+len(s.Text) == 0 {
		return
	}
	p.line(normal, "")
	p.wrap(bold, "", s.Title)
	for i := range s.Stacks {
		p.wrap(normal, "  ", s.Stacks[i].line())
	}
	if s.Table != nil {
		p.table(s.Table)
	}
	for _, text := range s.Text {
		p.wrap(normal, "  ", text)
	}
	if s.Code != "" {
		// It stays on one line, to be copied.
		p.line(normal, "    "+s.Code)
	}
}

func (p *page) printCase(c *Case) {
	p.line(normal, "")
	p.wrap(styleOf(c.Label), c.Label+"  ", c.Rule+"  "+c.Extent)
	p.wrap(normal, "  ", c.Explanation)
	for _, signature := range c.Signatures {
		p.wrap(normal, fmt.Sprintf("  %-5s  ", signature.Status), signature.Text)
	}
	if len(c.Examples) == 0 {
		return
	}
	lines := c.Examples[0].lines()
	if c.Label == labelWarn || c.Label == labelKnown {
		lines = lines[:1]
	}
	for _, line := range lines {
		text := strings.TrimLeft(line, " ")
		p.wrap(normal, "  "+line[:len(line)-len(text)], text)
	}
}

// table wraps the last column to fit. Where even that is too wide, each row becomes a sentence.
func (p *page) table(t *Table) {
	last := len(t.Head) - 1
	widths := make([]int, len(t.Head))
	rows := append([][]string{t.Head}, t.Rows...)
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	lead := func(row []string) string {
		text := "  "
		for i, cell := range row[:last] {
			text += fmt.Sprintf("%-*s  ", widths[i], cell)
		}
		return text
	}
	const leastForLast = 20
	if p.width <= 0 || len(lead(t.Head))+min(widths[last], leastForLast) <= p.width {
		for _, row := range rows {
			p.wrap(normal, lead(row), row[last])
		}
		return
	}
	for _, row := range t.Rows {
		var parts []string
		for i, cell := range row {
			if cell != "" {
				parts = append(parts, t.Head[i]+" "+cell)
			}
		}
		p.wrap(normal, "  - ", strings.Join(parts, ", "))
	}
}
