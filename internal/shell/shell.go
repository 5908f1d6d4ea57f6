// Package shell quotes text for POSIX shells.
package shell

import (
	"regexp"
	"strings"
)

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote turns any text into one shell word.
func Quote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
