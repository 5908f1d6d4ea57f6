package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// status reads a pod's status, and passes over the word that a watch error has in its place.
type status struct{ corev1.PodStatus }

func (s *status) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return nil
	}
	return json.Unmarshal(data, &s.PodStatus)
}

type reader struct {
	observe   func(model.Observation)
	migration migration
	pods      int
	// lists counts the Lists that the present record lies in.
	lists    int
	warned   map[string]bool
	warnings []string
}

// Read passes on each observation of a recording, or of what kubectl get pods prints as JSON or
// YAML. It holds one record at a time. It returns warnings about what it had to pass over.
func Read(in io.Reader, observe func(model.Observation)) ([]string, error) {
	text, err := input.Text(in)
	if err != nil {
		return nil, err
	}
	s := &splitter{in: text, line: 1}
	r := &reader{observe: observe, warned: map[string]bool{}}
	first, _ := s.skipBlank() // The first record reports an error again.
	next, decode := s.nextYAML, decodeYAML
	if first == '{' || first == '[' {
		next, decode = s.nextJSON, decodeJSON
	}
	for number := 1; ; number++ {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			hadPods := r.pods > 0
			err = r.takeChunk(piece, decode)
			if err != nil && hadPods && isCutOff(s, piece, err) {
				s.cut = true
				break
			}
		}
		if err != nil {
			return r.warnings, fmt.Errorf("line %d (record %d): %s", piece.line, number, input.Shorten(err.Error()))
		}
	}
	if s.cut {
		r.warnings = append(r.warnings, fmt.Sprintf("the stream is cut off near line %d; all before that was judged", s.line))
	}
	if r.pods == 0 {
		return r.warnings, errors.New("it holds no pod; save one with kubectl get pods -w -o json --output-watch-events, or with podchurn --record")
	}
	return r.warnings, nil
}

var errIncomplete = errors.New("the record is not complete")

// isCutOff reports whether a bad record is only the torn end of the stream.
func isCutOff(s *splitter, piece chunk, err error) bool {
	if errors.Is(err, errDamaged) || errors.As(err, new(input.RefusedError)) {
		return false
	}
	if piece.last {
		return true
	}
	// An editor may have added a line break after the tear.
	var syntax *json.SyntaxError
	_, end := s.skipBlank()
	return errors.As(err, &syntax) && int(syntax.Offset) >= len(piece.data)-1 && errors.Is(end, io.EOF)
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
	if err == nil && piece.last && data[0] == '{' && isTornYAML(rec) {
		return nil, errIncomplete
	}
	return rec, err
}

// isTornYAML spots a last document that lost its end. It would still parse, and what it lacks
// would look like a pod's fault. kubectl sorts keys, so an event ends with its type and a pod
// with its phase and what follows.
func isTornYAML(r *record) bool {
	switch {
	case r.Object != nil:
		return r.Kind == ""
	case r.Items != nil:
		return r.ObjectKind == ""
	case r.ObjectKind == "Pod":
		return !slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, "Unknown"}, r.Status.Phase)
	}
	return r.Kind == "" && r.Metadata.Name == ""
}

func (r *reader) takeChunk(piece chunk, decode func(chunk) (*record, error)) error {
	rec, err := decode(piece)
	if err != nil || rec == nil {
		return err
	}
	return r.take(rec)
}

// maxLists limits Lists within Lists, since each level holds a copy of its items' text.
const maxLists = 4

func (r *reader) takeItems(items []json.RawMessage, take func(*record) error) error {
	if r.lists == maxLists {
		return fmt.Errorf("it has Lists within Lists, deeper than the limit of %d; save the pods as one List", maxLists)
	}
	r.lists++
	defer func() { r.lists-- }()
	for _, item := range items {
		var rec record
		if err := json.Unmarshal(item, &rec); err != nil {
			return err
		}
		if err := take(&rec); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) take(rec *record) error {
	switch {
	case rec.Items != nil:
		return r.takeItems(rec.Items, r.take)
	case rec.Kind == "" || rec.ObjectKind != "":
		return r.takeObject(model.Observation{Kind: model.Snapshot}, &rec.object)
	case rec.Kind == "BOOKMARK":
		return nil
	case rec.Kind == "ERROR":
		r.warn("the stream holds a watch error; pods in flight then count as partly observed")
		r.observe(model.Observation{Kind: model.Gap})
		return nil
	case rec.Object != nil && rec.IsPodEvent():
		return r.takeObject(rec.Observation, rec.Object)
	}
	if err := rec.Check(); err != nil {
		return err
	}
	r.migration.apply(&rec.Observation)
	r.observe(rec.Observation)
	return nil
}

func (r *reader) takeObject(o model.Observation, obj *object) error {
	switch {
	case obj.Items != nil:
		// With --output-watch-events, older kubectls wrap their first list in one event.
		return r.takeItems(obj.Items, func(item *record) error { return r.takeObject(o, &item.object) })
	case obj.ObjectKind != "" && obj.ObjectKind != "Pod":
		r.warn(fmt.Sprintf("passed over objects of kind %.60s", obj.ObjectKind))
	case obj.Metadata.Name == "" || len(obj.Spec.Containers) == 0:
		return errors.New("this is not a pod or a watch event of one: it lacks metadata.name or spec.containers")
	default:
		obj.Metadata.ManagedFields = nil
		o.Pod = &corev1.Pod{ObjectMeta: obj.Metadata, Spec: obj.Spec, Status: obj.Status.PodStatus}
		r.pods++
		r.observe(o)
	}
	return nil
}

func (r *reader) warn(warning string) {
	const maxWarnings = 20
	if !r.warned[warning] && len(r.warnings) < maxWarnings {
		r.warned[warning] = true
		r.warnings = append(r.warnings, warning)
	}
}
