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

// Value is a part of a YAML or JSON document that knows its place.
type Value struct {
	node       *yaml.Node
	file, path string
}

// Field is one entry of a mapping.
type Field struct {
	Name       string
	Key, Value Value
}

// Parse returns the documents in data that are not empty.
func Parse(file string, data []byte) ([]Value, error) {
	if !utf8.Valid(data) {
		// Format 1 files may be in the code page of older Windows editors. Every byte decodes.
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	if json.Valid(data) {
		data = jsonEscape.ReplaceAllFunc(data, plainEscape)
	}
	var documents []Value
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil {
			// A full decode refuses repeated keys, and anchors that loop or explode.
			err = document.Decode(new(any))
		}
		if err != nil {
			cause := strings.NewReplacer("yaml: ", "", "unmarshal errors:", "").Replace(quotedValue.ReplaceAllString(err.Error(), "$1$2$3"))
			return nil, fmt.Errorf("%s: not valid YAML or JSON: %s%s", file, strings.Join(strings.Fields(cause), " "), likelyCause(data))
		}
		if value := (Value{file: file}).at(document.Content[0], ""); !value.IsNull() {
			documents = append(documents, value)
		}
	}
}

// quotedValue matches where the parser's errors quote a value, which may be a secret that lacks its quotes.
var quotedValue = regexp.MustCompile("(?s)(unknown anchor) '.*'|(cannot decode \\S+) `.*`|(invalid map key): .*")

// bareAlias matches a value that the parser takes for an alias, or for a mapping as a key.
var bareAlias = regexp.MustCompile(`^[^#'"]*: +(\*\S*|\{\{.*)\s*$`)

// likelyCause points out what pasting leaves in a file, and the parser does not name.
func likelyCause(data []byte) string {
	hasAnchors := bytes.Contains(data, []byte(" &"))
	for i, line := range strings.Split(string(data), "\n") {
		switch indented := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(indented, "```"):
			return fmt.Sprintf("; remove the Markdown fence in line %d", i+1)
		case strings.HasPrefix(indented, "\t") && !bytes.HasPrefix(data, []byte("{")):
			return fmt.Sprintf("; indent line %d with spaces, not tabs", i+1)
		case bareAlias.MatchString(line) && (!hasAnchors || strings.Contains(line, "{{")):
			return fmt.Sprintf("; put the value in line %d in quotes, or render the file if it is a template", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; replace the no-break space in line %d by a plain one", i+1)
		}
	}
	return ""
}

// jsonEscape matches the escapes that JSON has and the YAML parser lacks, and the one that could be taken for them.
var jsonEscape = regexp.MustCompile(`\\\\|\\/|\\u[dD][89abAB]\w\w\\u\w{4}`)

func plainEscape(escape []byte) []byte {
	var text string
	if json.Unmarshal(slices.Concat([]byte(`"`), escape, []byte(`"`)), &text) != nil || text == `\` {
		return escape
	}
	return []byte(text)
}

func (v Value) at(node *yaml.Node, path string) Value {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{node: node, file: v.file, path: strings.TrimPrefix(path, ".")}
}

// Place is FILE:LINE:COLUMN.
func (v Value) Place() string { return fmt.Sprintf("%s:%d:%d", v.file, v.node.Line, v.node.Column) }

// Errorf returns an error that begins with the value's place and path.
func (v Value) Errorf(format string, args ...any) error {
	where := v.Place()
	if v.path != "" {
		where += ": " + v.path
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// IsNull reports whether the value is absent or null.
func (v Value) IsNull() bool { return v.node == nil || v.node.ShortTag() == "!!null" }

// Text returns a scalar as it was written, and whether the value is one.
func (v Value) Text() (string, bool) {
	if v.IsNull() || v.node.Kind != yaml.ScalarNode {
		return "", false
	}
	return v.node.Value, true
}

// Items returns the items of a list, and whether the value is one.
func (v Value) Items() ([]Value, bool) {
	if v.IsNull() || v.node.Kind != yaml.SequenceNode {
		return nil, false
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.at(node, fmt.Sprintf("%s[%d]", v.path, i))
	}
	return items, true
}

// Fields returns the entries of a mapping, with "<<" merges applied, and whether the value is one.
func (v Value) Fields() ([]Field, bool) {
	if v.IsNull() || v.node.Kind != yaml.MappingNode {
		return nil, false
	}
	var fields, merged []Field
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.at(pair[0], v.path)
		if key.node.ShortTag() != "!!merge" {
			fields = append(fields, Field{Name: key.node.Value, Key: key, Value: v.at(pair[1], v.path+"."+key.node.Value)})
			continue
		}
		sources, isList := v.at(pair[1], v.path).Items()
		if !isList {
			sources = []Value{v.at(pair[1], v.path)}
		}
		for _, source := range sources {
			more, _ := v.at(source.node, v.path).Fields()
			merged = append(merged, more...)
		}
	}
	for _, field := range merged {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == field.Name }) {
			fields = append(fields, field)
		}
	}
	return fields, true
}

// Get follows keys down through mappings. The result is null where one is missing.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		fields, _ := v.Fields()
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == key })
		if i < 0 {
			return Value{}
		}
		v = fields[i].Value
	}
	return v
}

// Nearest is Get for error messages: it stops at the last key that is there.
func (v Value) Nearest(keys ...string) Value {
	for _, key := range keys {
		next := v.Get(key)
		if next.node == nil {
			break
		}
		v = next
	}
	return v
}
