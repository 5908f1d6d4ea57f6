package model

import (
	"fmt"
	"regexp"
	"strings"
)

// Few lists the first names, and counts the rest.
func Few(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote makes any text one word of a shell's.
func ShellQuote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Remarks says each thing once, of all that it is true of. Its zero value is empty.
type Remarks struct {
	texts    []string
	subjects map[string][]string
	said     map[[2]string]bool
}

// Add says text of a subject.
func (r *Remarks) Add(subject, text string) {
	if r.said == nil {
		r.subjects, r.said = map[string][]string{}, map[[2]string]bool{}
	}
	if r.subjects[text] == nil {
		r.texts = append(r.texts, text)
	}
	if pair := [2]string{subject, text}; !r.said[pair] {
		r.subjects[text], r.said[pair] = append(r.subjects[text], subject), true
	}
}

// Lines returns them in the order in which they were first said.
func (r *Remarks) Lines() (lines []string) {
	for _, text := range r.texts {
		lines = append(lines, Few(r.subjects[text], 8)+": "+text)
	}
	return lines
}
