package input

import (
	"bytes"
	"fmt"
	"strings"
)

// The limits of a YAML or JSON file, or of one record of a stream. Below them, reading takes time and memory in
// proportion to the text.
const (
	// MaxDepth is how deep lists and mappings may nest. Each level of a CRD's schema takes two.
	MaxDepth = 256
	// MaxItems limits lines, commas and opening brackets together. 64 MiB of kubectl's output has fewer.
	MaxItems = 5_000_000

	// Aliases may repeat maxAliasBytes, and at most maxAliasFactor times the text. A value counts as its text plus valueBytes.
	maxAliasBytes  = 32 << 20
	maxAliasFactor = 1000
	valueBytes     = 64
)

// The errors for text that is over a limit.
var (
	ErrTooDeep      = fmt.Errorf("lists and mappings nest deeper than the limit of %d; check that it is the right file", MaxDepth)
	ErrTooManyItems = fmt.Errorf("it has over %d million lines and items, which is the limit; split it", MaxItems/1_000_000)
)

// countItems bounds the values in data without parsing it. The parser takes some 200 bytes for each, and cannot be stopped.
func countItems(data []byte) int {
	items := 0
	for _, mark := range []string{",", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		items += bytes.Count(data, []byte(mark))
	}
	return items + max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r")))
}

// Shorten leaves out the middle of a long message, which may quote any amount of input.
func Shorten(text string) string {
	const kept = 300
	if len(text) <= 2*kept {
		return text
	}
	return strings.ToValidUTF8(text[:kept]+" ... "+text[len(text)-kept:], "")
}
