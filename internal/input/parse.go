package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
)

// Parse returns the documents in data that are not empty.
func Parse(file string, data []byte) ([]Value, error) {
	if countItems(data) > MaxItems {
		return nil, fmt.Errorf("%s: %w", file, RefusedError{ErrTooManyItems})
	}
	if !utf8.Valid(data) {
		// Format 1 files may be in the code page of older Windows editors. Every byte decodes.
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	if json.Valid(data) {
		data = jsonEscape.ReplaceAllFunc(data, unescapeJSON)
	}
	var documents []Value
	from := &source{file: file, indexes: map[*yaml.Node]map[string]*yaml.Node{}}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	checker := newChecker(len(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: not valid YAML or JSON: %s%s", file, parserCause(err), likelyCause(data))
		}
		root := document.Content[0]
		if _, err := checker.visit(root, 0, false); err != nil {
			return nil, fmt.Errorf("%s: %w%s", file, err, likelyCause(data))
		}
		value := Value{source: from}.at(root, nil)
		if !value.IsNull() {
			documents = append(documents, value)
		}
	}
}

// unknownAnchor matches where the parser quotes a value, which may be a secret that lacks its quotes.
var unknownAnchor = regexp.MustCompile(`(?s)(unknown anchor) '.*'`)

// parserDepth matches the parser's own limit, which is far beyond MaxDepth, and is met first.
var parserDepth = regexp.MustCompile(`exceeded max depth of \d+`)

func parserCause(err error) string {
	cause := unknownAnchor.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "$1")
	return parserDepth.ReplaceAllLiteralString(cause, ErrTooDeep.Error())
}

// bareAlias matches a value that the parser takes for an alias, or for a mapping as a key.
var bareAlias = regexp.MustCompile(`^[^#'"]*: +(\*\S*|\{\{.*)\s*$`)

// likelyCause names common copy-and-paste mistakes, which the parser's errors do not.
func likelyCause(data []byte) string {
	hasAnchors := bytes.Contains(data, []byte(" &"))
	for i, line := range strings.Split(string(data), "\n") {
		switch indented := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(indented, "```"):
			return fmt.Sprintf("; remove the Markdown fence in line %d", i+1)
		case strings.HasPrefix(indented, "\t") && !bytes.HasPrefix(data, []byte("{")):
			return fmt.Sprintf("; indent line %d with spaces, not tabs", i+1)
		case strings.Contains(line, ": ") && bareAlias.MatchString(line) && (!hasAnchors || strings.Contains(line, "{{")):
			return fmt.Sprintf("; put the value in line %d in quotes, or render the file if it is a template", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; replace the no-break space in line %d by a plain one", i+1)
		}
	}
	return ""
}

// jsonEscape matches the escapes that JSON has and the YAML parser lacks, and the one that could be taken for them.
var jsonEscape = regexp.MustCompile(`\\\\|\\/|\\u[dD][89abAB]\w\w\\u\w{4}`)

func unescapeJSON(escape []byte) []byte {
	var text string
	if json.Unmarshal(slices.Concat([]byte(`"`), escape, []byte(`"`)), &text) != nil || text == `\` {
		return escape
	}
	return []byte(text)
}
