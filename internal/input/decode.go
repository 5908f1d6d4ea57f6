package input

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode fills target by its JSON tags, and refuses unknown keys and wrong types. The usual
// route for Kubernetes types, from YAML through JSON, would lose the line of an error.
// Keys that start with "x-" are skipped, so that they can hold anchors.
func Decode[T any](v Value, target *T) error { return v.decode(reflect.ValueOf(target).Elem()) }

func (v Value) decode(target reflect.Value) error {
	if v.IsNull() {
		return nil
	}
	switch custom := target.Addr().Interface().(type) {
	case json.Unmarshaler:
		return v.decodeAsJSON(custom)
	case encoding.TextUnmarshaler:
		text, ok := v.Text()
		if !ok {
			return v.mismatch("a single value")
		}
		if err := custom.UnmarshalText([]byte(text)); err != nil {
			return v.Errorf("%w", err)
		}
		return nil
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return v.decode(target.Elem())
	case reflect.Struct:
		return v.decodeStruct(target)
	case reflect.Map:
		return v.decodeMap(target)
	case reflect.Slice:
		return v.decodeSlice(target)
	default:
		return v.decodeScalar(target)
	}
}

func (v Value) decodeAsJSON(target json.Unmarshaler) error {
	var generic any
	if err := v.node.Decode(&generic); err != nil {
		return v.Errorf("%w", err)
	}
	data, err := json.Marshal(generic)
	if err == nil {
		err = target.UnmarshalJSON(data)
	}
	if err != nil {
		return v.Errorf("%w", err)
	}
	return nil
}

func (v Value) decodeStruct(target reflect.Value) error {
	fields, ok := v.Fields()
	if !ok {
		return v.mismatch("keys and values")
	}
	known := map[string]reflect.Value{}
	collectFields(target, known)
	for _, field := range fields {
		if strings.HasPrefix(field.Name, "x-") {
			continue
		}
		place, ok := known[field.Name]
		if !ok {
			return field.Key.Errorf("unknown key %q%s", field.Name, Suggest(field.Name, slices.Sorted(maps.Keys(known))))
		}
		if err := field.Value.decode(place); err != nil {
			return err
		}
	}
	return nil
}

func collectFields(target reflect.Value, into map[string]reflect.Value) {
	for field, value := range target.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			collectFields(value, into)
		case name != "" && name != "-":
			into[name] = value
		}
	}
}

func (v Value) decodeMap(target reflect.Value) error {
	fields, ok := v.Fields()
	if !ok {
		return v.mismatch("keys and values")
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, field := range fields {
		item := reflect.New(target.Type().Elem()).Elem()
		if err := field.Value.decode(item); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(field.Name).Convert(target.Type().Key()), item)
	}
	return nil
}

func (v Value) decodeSlice(target reflect.Value) error {
	items, ok := v.Items()
	if !ok {
		return v.mismatch("a list")
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if err := item.decode(target.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) decodeScalar(target reflect.Value) error {
	tag := v.node.ShortTag()
	want, fits := "a whole number", tag == "!!int"
	switch target.Kind() {
	case reflect.String:
		want, fits = "text (put it in quotes)", tag == "!!str" || tag == "!!timestamp"
	case reflect.Bool:
		want, fits = "true or false", true
	case reflect.Float64:
		want, fits = "a number", true
	default:
	}
	if !fits || v.node.Decode(target.Addr().Interface()) != nil {
		return v.mismatch(want)
	}
	return nil
}

func (v Value) mismatch(want string) error {
	got := fmt.Sprintf("%.60q", v.node.Value)
	switch {
	case v.node.Kind == yaml.MappingNode:
		got = "keys and values"
	case v.node.Kind == yaml.SequenceNode:
		got = "a list"
	case v.node.ShortTag() != "!!str":
		got = v.node.Value
	}
	return v.Errorf("expected %s, found %s", want, got)
}
