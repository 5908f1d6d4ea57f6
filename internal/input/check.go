package input

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// checker refuses repeated keys, deep nesting, and aliases that are recursive or expand exponentially. It visits each node once. The
// parser's own decoder has such checks, but compares every key with every other, and reports each equal pair.
type checker struct {
	// anchors holds the extent of each anchored node that has been visited to its end.
	anchors map[*yaml.Node]extent
	// aliasBytes is what aliases may still repeat.
	aliasBytes int
}

// extent is the size of a node with its aliases expanded.
type extent struct{ depth, bytes int }

func newChecker(textBytes int) *checker {
	return &checker{anchors: map[*yaml.Node]extent{}, aliasBytes: min(maxAliasBytes, maxAliasFactor*textBytes)}
}

// visit checks a node that lies within depth lists and mappings. No error quotes a key of a secret node.
func (c *checker) visit(node *yaml.Node, depth int, isSecret bool) (extent, error) {
	if node.Kind == yaml.AliasNode {
		return c.visitAlias(node, depth)
	}
	own := extent{bytes: valueBytes + len(node.Value)}
	if node.Kind != yaml.ScalarNode {
		own.depth = 1
	}
	if depth+own.depth > MaxDepth {
		return own, atLine(node, ErrTooDeep)
	}
	if err := checkNode(node, isSecret); err != nil {
		return own, err
	}
	for i, child := range node.Content {
		isSecretValue := node.Kind == yaml.MappingNode && i%2 == 1 && isSecretKey(resolve(node.Content[i-1]).Value)
		inner, err := c.visit(child, depth+1, isSecret || isSecretValue)
		if err != nil {
			return own, err
		}
		own.depth = max(own.depth, 1+inner.depth)
		own.bytes += inner.bytes
	}
	if node.Anchor != "" {
		c.anchors[node] = own
	}
	return own, nil
}

func (c *checker) visitAlias(node *yaml.Node, depth int) (extent, error) {
	target, isComplete := c.anchors[node.Alias]
	c.aliasBytes -= target.bytes
	switch {
	case !isComplete:
		return target, atLine(node, errors.New("an anchor's value contains itself; remove this alias"))
	case depth+target.depth > MaxDepth:
		return target, atLine(node, ErrTooDeep)
	case c.aliasBytes < 0:
		const limit = "aliases repeat more than the limit of %d MiB, or of %d times the text; use fewer"
		return target, atLine(node, fmt.Errorf(limit, maxAliasBytes>>20, maxAliasFactor))
	}
	return target, nil
}

func checkNode(node *yaml.Node, isSecret bool) error {
	if node.Kind == yaml.MappingNode {
		return checkKeys(node, isSecret)
	}
	if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle != 0 && node.Decode(new(any)) != nil {
		return atLine(node, errors.New("cannot decode the value as its tag says; remove the tag, or put both in quotes"))
	}
	return nil
}

func checkKeys(mapping *yaml.Node, isSecret bool) error {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := resolve(pair[0])
		first, isRepeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return atLine(pair[0], errors.New("invalid map key: it is a list or a mapping"))
		case isRepeated && isSecret:
			return atLine(pair[0], fmt.Errorf("mapping key already defined at line %d; remove one", first))
		case isRepeated:
			return atLine(pair[0], fmt.Errorf("mapping key %.60q already defined at line %d; remove one", key.Value, first))
		case isMerge(key) && slices.ContainsFunc(mergeSources(pair[1]), isNotMapping):
			return atLine(pair[0], errors.New("a merge (<<) takes a mapping, or a list of mappings"))
		}
		lines[key.Value] = pair[0].Line
	}
	return nil
}

func isNotMapping(node *yaml.Node) bool { return resolve(node).Kind != yaml.MappingNode }

// RefusedError is text that parses, but exceeds a limit or is ambiguous. A truncated file never causes it.
type RefusedError struct{ error }

func (e RefusedError) Unwrap() error { return e.error }

func atLine(node *yaml.Node, cause error) error {
	return RefusedError{fmt.Errorf("line %d: %w", node.Line, cause)}
}
