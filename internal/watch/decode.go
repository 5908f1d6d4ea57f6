package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// record is the union of what a stream can hold: an observation, a watch event, a pod or a List.
type record struct {
	model.Observation
	Object *object `json:"object"`
	object
}

type object struct {
	ObjectKind string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       corev1.PodSpec    `json:"spec"`
	Status     status            `json:"status"`
	// Items are decoded one at a time: a record takes kilobytes, however short its text is.
	Items []json.RawMessage `json:"items"`
}

// status reads a pod's status, and ignores the string that a watch error has in its place.
type status struct{ corev1.PodStatus }

func (s *status) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return nil
	}
	return json.Unmarshal(data, &s.PodStatus)
}

// errDamaged is a record that is broken before its end, which no cut explains.
var errDamaged = errors.New("not valid JSON")

// decodeJSON gives an array as the items of a List.
func decodeJSON(piece chunk) (*record, error) {
	rec := &record{}
	var err error
	if piece.data[0] == '[' {
		err = json.Unmarshal(piece.data, &rec.Items)
	} else {
		err = json.Unmarshal(piece.data, rec)
	}
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) && (piece.closed || int(syntax.Offset) < len(bytes.TrimSpace(piece.data))) {
		line := piece.line + bytes.Count(piece.data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("%w at line %d: %s", errDamaged, line, syntax.Error())
	}
	return rec, err
}

// decodeYAML returns no record for an empty document.
func decodeYAML(piece chunk) (*record, error) {
	if bytes.HasPrefix(piece.data, []byte("NAME")) || bytes.HasPrefix(piece.data, []byte("EVENT ")) {
		return nil, errors.New("this is kubectl's table, which has no statuses; save it again with -o json")
	}
	documents, err := input.Parse("the record", piece.data)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	data, err := documents[0].JSON()
	if err != nil {
		return nil, err
	}
	if data[0] != '{' && data[0] != '[' {
		return nil, errors.New("this is plain text, not pods as JSON or YAML")
	}
	rec, err := decodeJSON(chunk{data: data})
	if err == nil && piece.last && data[0] == '{' && isTruncatedYAML(rec) {
		return nil, errIncomplete
	}
	return rec, err
}

// isTruncatedYAML spots a last document that lost its end. It would still parse, and what it lacks
// would look like a finding. kubectl sorts keys, so an event ends with its type and a pod
// with its phase and what follows.
func isTruncatedYAML(r *record) bool {
	switch {
	case r.Object != nil:
		return r.Kind == ""
	case r.Items != nil:
		return r.ObjectKind == ""
	case r.ObjectKind == "Pod":
		phases := []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, "Unknown"}
		return !slices.Contains(phases, r.Status.Phase)
	}
	return r.Kind == "" && r.Metadata.Name == ""
}
