package cli

import (
	"fmt"
	"strings"

	"podchurn/internal/input"
)

// addConfig takes from a file the flags that are not set yet. One file can serve several
// commands: a flag that only others have is passed over.
func (s *settings) addConfig(path string) error {
	documents, err := input.ReadFile(path)
	if err != nil {
		return err
	}
	if len(documents) > 1 {
		return documents[1].Errorf("a config file is one document; remove the ---")
	}
	for _, document := range documents {
		fields, ok := document.Fields()
		if !ok {
			return document.Errorf("expected flags and their values, as in \"qps: 5\"")
		}
		for _, field := range fields {
			if err := s.addField(field); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *settings) addField(field input.Field) error {
	name := strings.TrimPrefix(field.Name, "--")
	o := anyOption(name)
	switch {
	case strings.HasPrefix(name, "x-"):
		return nil
	case o == configFlag || o == versionFlag:
		return field.Key.Errorf("%s cannot be set in a config file", name)
	case o == nil:
		var names []string
		for _, c := range commands() {
			for _, known := range c.options {
				names = append(names, known.name)
			}
		}
		return field.Key.Errorf("unknown key %q%s; the keys are the flags of podchurn --help", name, input.Suggest(name, names))
	}
	values, err := valuesOf(field.Value, o)
	if err == nil && len(values) > 0 && !s.has(o) && s.command.option(o.name) != nil {
		s.byName[o.name] = given{values, fmt.Sprintf("%s: %s", field.Value.Place(), name)}
	}
	return err
}

// valuesOf takes one value, or for a repeatable flag a list, or KEY: VALUE pairs.
func valuesOf(value input.Value, o *option) ([]string, error) {
	if text, ok := value.Text(); ok {
		return []string{text}, nil
	}
	if !o.list && !value.IsNull() {
		return nil, value.Errorf("expected a single value")
	}
	var values []string
	items, _ := value.Items()
	for _, item := range items {
		text, ok := item.Text()
		if !ok {
			return nil, item.Errorf("expected a single value, written %s", o.value)
		}
		values = append(values, text)
	}
	fields, _ := value.Fields()
	for _, field := range fields {
		text, ok := field.Value.Text()
		separator := strings.IndexAny(o.value, "=:")
		if !ok || separator < 0 {
			return nil, field.Value.Errorf("expected a list, with each item written %s", o.value)
		}
		values = append(values, field.Name+o.value[separator:separator+1]+text)
	}
	return values, nil
}
