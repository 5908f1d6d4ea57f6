// Package phrase builds the lists in podchurn's messages.
package phrase

import (
	"fmt"
	"strings"
)

// Few lists the first names, and counts the rest.
func Few(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Count is a number and a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Remarks groups subjects by what is said of them, so that each text is printed once. The zero value is ready to use.
type Remarks struct {
	texts    []string
	subjects map[string][]string
	added    map[remark]bool
}

type remark struct{ subject, text string }

// Add says text of a subject.
func (r *Remarks) Add(subject, text string) {
	if r.added == nil {
		r.subjects = map[string][]string{}
		r.added = map[remark]bool{}
	}
	if r.added[remark{subject, text}] {
		return
	}
	if r.subjects[text] == nil {
		r.texts = append(r.texts, text)
	}
	r.subjects[text] = append(r.subjects[text], subject)
	r.added[remark{subject, text}] = true
}

// Lines returns the remarks in the order in which they were first added.
func (r *Remarks) Lines() (lines []string) {
	for _, text := range r.texts {
		lines = append(lines, Few(r.subjects[text], 8)+": "+text)
	}
	return lines
}

// ShortenMiddle cuts a text to at most that many runes. It keeps mostly the end, where an error has its cause.
func ShortenMiddle(text string, most int) string {
	runes := []rune(text)
	if len(runes) <= most {
		return text
	}
	head := most / 4
	return string(runes[:head]) + "…" + string(runes[len(runes)-(most-head-1):])
}
