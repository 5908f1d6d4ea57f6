package scenario

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns a document that loads as this same scenario.
func (s *Scenario) YAML() (string, error) {
	// Going through JSON honours the Kubernetes types' tags, and a node keeps their order.
	data, err := json.Marshal(s)
	var document yaml.Node
	if err := cmp.Or(err, yaml.Unmarshal(data, &document)); err != nil {
		return "", err
	}
	tidy(&document)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return text.String(), err
}

// tidy drops JSON's quotes and braces, and the empty "resources" that every container has.
func tidy(node *yaml.Node) {
	node.Style = 0
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == "resources" && node.Content[i+1].Kind == yaml.MappingNode && len(node.Content[i+1].Content) == 0 {
			node.Content = slices.Delete(node.Content, i, i+2)
		}
	}
	for _, child := range node.Content {
		tidy(child)
	}
}
