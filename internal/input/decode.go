package input

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Decode fills target by its JSON tags, and refuses unknown keys and wrong types. Keys that start
// with "x-" are skipped, so that they can hold anchors.
//
// No library does this for Kubernetes types. sigs.k8s.io/yaml goes through JSON, which loses the
// line of an error, and reads a plain yes, no or y by YAML 1.1, whatever the field's type.
func Decode[T any](v Value, target *T) error { return v.decode(reflect.ValueOf(target).Elem()) }

func (v Value) decode(target reflect.Value) error {
	if v.IsNull() {
		return nil
	}
	var err error
	switch custom := target.Addr().Interface().(type) {
	case json.Unmarshaler:
		return v.decodeAsJSON(custom)
	case encoding.TextUnmarshaler:
		if v.node.Kind != yaml.ScalarNode {
			return v.mismatch("a single value")
		}
		err = custom.UnmarshalText([]byte(v.node.Value))
	case *[]byte:
		*custom, err = base64.StdEncoding.DecodeString(v.node.Value)
		if err != nil || v.node.Kind != yaml.ScalarNode {
			return v.Errorf("this is not base64; encode it, or give it as plain text under stringData (in a ConfigMap, data)")
		}
	default:
		return v.decodeByKind(target)
	}
	if err != nil {
		return v.Errorf("%w", err)
	}
	return nil
}

func (v Value) decodeAsJSON(target json.Unmarshaler) error {
	data, err := v.JSON()
	if err != nil {
		return err
	}
	if _, isQuantity := target.(*resource.Quantity); isQuantity {
		_, err = ParseQuantity(strings.Trim(string(data), `" `))
	}
	if err == nil {
		err = target.UnmarshalJSON(data)
	}
	if _, isTime := errors.AsType[*time.ParseError](err); isTime {
		return v.mismatch("a time such as 2026-01-31T12:00:00Z")
	}
	if err != nil {
		return v.Errorf("%w", err)
	}
	return nil
}

func (v Value) decodeByKind(target reflect.Value) error {
	fields, isMapping := v.Fields()
	items, isList := v.Items()
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return v.decode(target.Elem())
	case kind == reflect.Slice && !isList:
		return v.mismatch("a list")
	case kind == reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			if err := item.decode(target.Index(i)); err != nil {
				return err
			}
		}
	case kind != reflect.Map && kind != reflect.Struct:
		return v.decodeScalar(target)
	case !isMapping:
		return v.mismatch("keys and values")
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, field := range fields {
			item := reflect.New(target.Type().Elem()).Elem()
			if err := field.Value.decode(item); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(field.Name).Convert(target.Type().Key()), item)
		}
	default:
		return decodeStruct(fields, target)
	}
	return nil
}

func decodeStruct(fields []Field, target reflect.Value) error {
	if len(fields) == 0 {
		return nil
	}
	known := fieldsByTag(target)
	for _, field := range fields {
		place, isKnown := known[field.Name]
		if isKnown {
			if err := field.Value.decode(place); err != nil {
				return err
			}
		} else if !strings.HasPrefix(field.Name, "x-") {
			return field.unknown(slices.Sorted(maps.Keys(known)))
		}
	}
	return nil
}

func fieldsByTag(target reflect.Value) map[string]reflect.Value {
	known := map[string]reflect.Value{}
	for field, value := range target.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			maps.Copy(known, fieldsByTag(value))
		} else if name != "" && name != "-" {
			known[name] = value
		}
	}
	return known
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
	if !fits || v.node.Kind != yaml.ScalarNode || v.node.Decode(target.Addr().Interface()) != nil {
		return v.mismatch(want)
	}
	return nil
}

func (f Field) unknown(known []string) error {
	suggestion := Suggest(f.Name, known)
	if suggestion == "" && f.Key.path.isSecret() {
		return f.Key.Errorf("unknown key, which is not shown, since it may be part of a secret that lacks its quotes; the keys are %s",
			strings.Join(known, ", "))
	}
	return f.Key.Errorf("unknown key %.60q%s", f.Name, suggestion)
}

// mismatch never quotes the value, since any field of a manifest can hold a secret.
func (v Value) mismatch(want string) error {
	got := "a value that is not shown, since it may be secret"
	switch v.node.Kind {
	case yaml.MappingNode:
		got = "keys and values"
	case yaml.SequenceNode:
		got = "a list"
	default:
	}
	return v.Errorf("expected %s, found %s", want, got)
}
