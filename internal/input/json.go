package input

import (
	"bytes"
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// JSON returns the value as JSON, with its aliases and merges expanded.
func (v Value) JSON() ([]byte, error) {
	var out bytes.Buffer
	err := v.writeJSON(&out)
	return out.Bytes(), err
}

func (v Value) writeJSON(out *bytes.Buffer) error {
	if items, isList := v.Items(); isList {
		return writeEach(out, "[]", items, func(item Value) error { return item.writeJSON(out) })
	}
	if fields, isMapping := v.Fields(); isMapping {
		return writeEach(out, "{}", fields, func(field Field) error {
			name, _ := json.Marshal(field.Name) // Every string has a JSON form.
			out.Write(name)
			out.WriteByte(':')
			return field.Value.writeJSON(out)
		})
	}
	data, err := scalarJSON(v.node)
	if err != nil {
		return v.mismatch("a value that JSON can hold")
	}
	out.Write(data)
	return nil
}

func writeEach[T any](out *bytes.Buffer, brackets string, members []T, write func(T) error) error {
	out.WriteByte(brackets[0])
	for i, member := range members {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := write(member); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

func scalarJSON(node *yaml.Node) ([]byte, error) {
	if node.ShortTag() == "!!str" {
		return json.Marshal(node.Value)
	}
	var scalar any
	if err := node.Decode(&scalar); err != nil {
		return nil, err
	}
	return json.Marshal(scalar)
}
