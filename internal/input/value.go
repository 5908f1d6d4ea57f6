package input

import (
	"fmt"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Value is a part of a YAML or JSON document that knows its place. The values of one file are not safe for concurrent use.
type Value struct {
	node   *yaml.Node
	source *source
	path   *path
}

// source is what the values of one file share.
type source struct {
	file string
	// indexes has the entries of each mapping that Get has looked into.
	indexes map[*yaml.Node]map[string]*yaml.Node
}

// Field is one entry of a mapping.
type Field struct {
	Name       string
	Key, Value Value
}

func (v Value) at(node *yaml.Node, path *path) Value {
	return Value{node: resolve(node), source: v.source, path: path}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Place is FILE:LINE:COLUMN.
func (v Value) Place() string {
	return fmt.Sprintf("%s:%d:%d", v.source.file, v.node.Line, v.node.Column)
}

// Errorf returns a short error that begins with the value's place and path.
func (v Value) Errorf(format string, args ...any) error {
	where := v.Place()
	if v.path != nil {
		where += ": " + v.path.String()
	}
	return fmt.Errorf("%s: %s", where, Shorten(fmt.Errorf(format, args...).Error()))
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
		items[i] = v.at(node, v.path.toItem(i))
	}
	return items, true
}

func (v Value) isMapping() bool { return !v.IsNull() && v.node.Kind == yaml.MappingNode }

// Fields returns the entries of a mapping, with "<<" merges applied, and whether the value is one.
func (v Value) Fields() ([]Field, bool) {
	if !v.isMapping() {
		return nil, false
	}
	fields := make([]Field, 0, len(v.node.Content)/2)
	for key, value := range entries(v.node) {
		fields = append(fields, Field{Name: key.Value, Key: v.at(key, v.path), Value: v.at(value, v.path.toKey(key.Value))})
	}
	return fields, true
}

// entries yields a mapping's own keys and values, and then those that its merges add. The first of a name wins.
func entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		seen := map[string]bool{}
		for stack := []*yaml.Node{mapping}; len(stack) > 0; {
			top := resolve(stack[len(stack)-1])
			stack = stack[:len(stack)-1]
			for pair := range slices.Chunk(top.Content, 2) {
				key := resolve(pair[0])
				if isMerge(key) {
					for _, merged := range slices.Backward(mergeSources(pair[1])) {
						stack = append(stack, merged)
					}
					continue
				}
				if !seen[key.Value] && !yield(key, pair[1]) {
					return
				}
				seen[key.Value] = true
			}
		}
	}
}

func isMerge(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }

func mergeSources(value *yaml.Node) []*yaml.Node {
	if list := resolve(value); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{value}
}

// Get follows keys down through mappings. The result is null where one is missing.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		if !v.isMapping() {
			return Value{}
		}
		node := v.source.index(v.node)[key]
		if node == nil {
			return Value{}
		}
		v = v.at(node, v.path.toKey(key))
	}
	return v
}

func (s *source) index(mapping *yaml.Node) map[string]*yaml.Node {
	if s.indexes[mapping] == nil {
		index := map[string]*yaml.Node{}
		for key, value := range entries(mapping) {
			index[key.Value] = value
		}
		s.indexes[mapping] = index
	}
	return s.indexes[mapping]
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
