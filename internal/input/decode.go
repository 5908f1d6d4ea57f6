package input

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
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
		var generic any
		err = v.node.Decode(&generic)
		data, marshalErr := json.Marshal(generic)
		err = cmp.Or(err, marshalErr, json.Unmarshal(data, custom))
	case encoding.TextUnmarshaler:
		if v.node.Kind != yaml.ScalarNode {
			return v.mismatch("a single value")
		}
		err = custom.UnmarshalText([]byte(v.node.Value))
	case *[]byte:
		if *custom, err = base64.StdEncoding.DecodeString(v.node.Value); err != nil || v.node.Kind != yaml.ScalarNode {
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

func (v Value) decodeByKind(target reflect.Value) (err error) {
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
			err = cmp.Or(err, item.decode(target.Index(i)))
		}
	case kind != reflect.Map && kind != reflect.Struct:
		return v.decodeScalar(target)
	case !isMapping:
		return v.mismatch("keys and values")
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, field := range fields {
			item := reflect.New(target.Type().Elem()).Elem()
			err = cmp.Or(err, field.Value.decode(item))
			target.SetMapIndex(reflect.ValueOf(field.Name).Convert(target.Type().Key()), item)
		}
	default:
		known := fieldsByTag(target)
		for _, field := range fields {
			if place, ok := known[field.Name]; ok {
				err = cmp.Or(err, field.Value.decode(place))
			} else if err == nil && !strings.HasPrefix(field.Name, "x-") {
				return field.unknown(slices.Sorted(maps.Keys(known)))
			}
		}
	}
	return err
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
	if !fits || v.node.Decode(target.Addr().Interface()) != nil {
		return v.mismatch(want)
	}
	return nil
}

// secretPath matches the places of a manifest whose text no error may quote.
var secretPath = regexp.MustCompile(`(^|\.)(data|stringData|secrets|env)(\.|\[|$)`)

func (f Field) unknown(known []string) error {
	suggestion := Suggest(f.Name, known)
	if suggestion == "" && secretPath.MatchString(f.Key.path) {
		return f.Key.Errorf("unknown key, which is not shown, since it may be part of a secret that lacks its quotes; the keys are %s", strings.Join(known, ", "))
	}
	return f.Key.Errorf("unknown key %q%s", f.Name, suggestion)
}

func (v Value) mismatch(want string) error {
	got := fmt.Sprintf("%.60q", v.node.Value)
	switch {
	case v.node.Kind == yaml.MappingNode:
		got = "keys and values"
	case v.node.Kind == yaml.SequenceNode:
		got = "a list"
	case secretPath.MatchString(v.path):
		got = "a value that is not shown, since it may be secret"
	case v.node.ShortTag() != "!!str":
		got = v.node.Value
	}
	return v.Errorf("expected %s, found %s", want, got)
}
