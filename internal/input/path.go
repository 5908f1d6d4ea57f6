package input

import (
	"fmt"
	"slices"
	"strings"
)

// path leads from a document to a value. It is formatted only for an error: as text, the paths of all values would
// take the square of the file's size. The document's own is nil.
type path struct {
	parent *path
	key    string
	// index is that of a list's item, and -1 for a mapping's value.
	index int
}

func (p *path) toKey(key string) *path { return &path{parent: p, key: key, index: -1} }

func (p *path) toItem(index int) *path { return &path{parent: p, index: index} }

func (p *path) String() string {
	var steps []string
	for ; p != nil; p = p.parent {
		if p.index < 0 {
			steps = append(steps, fmt.Sprintf(".%.100s", p.key))
		} else {
			steps = append(steps, fmt.Sprintf("[%d]", p.index))
		}
	}
	slices.Reverse(steps)
	return Shorten(strings.TrimPrefix(strings.Join(steps, ""), "."))
}

// isSecret reports whether a key at this place may be part of a secret that lacks its quotes.
func (p *path) isSecret() bool {
	return p != nil && (isSecretKey(p.key) || p.parent.isSecret())
}

func isSecretKey(key string) bool {
	return slices.Contains([]string{"data", "stringData", "binaryData", "secrets", "env", "httpHeaders", "command", "args"}, key)
}
