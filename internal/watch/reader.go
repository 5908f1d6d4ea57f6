package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

type reader struct {
	observe   func(model.Observation)
	migration migration
	pods      int
	// lists counts the Lists that the current record is nested in.
	lists    int
	warned   map[string]bool
	warnings []string
}

// Read passes on each observation of a recording, or of what kubectl get pods prints as JSON or
// YAML. It holds one record at a time. It returns warnings about what it had to skip.
func Read(in io.Reader, observe func(model.Observation)) ([]string, error) {
	text, err := input.Text(in)
	if err != nil {
		return nil, err
	}
	s := &splitter{in: text, line: 1}
	r := &reader{observe: observe, warned: map[string]bool{}}
	first, _ := s.skipBlank() // The first record reports an error again.
	next := s.nextYAML
	decode := decodeYAML
	if first == '{' || first == '[' {
		next = s.nextJSON
		decode = decodeJSON
	}
	for number := 1; ; number++ {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			hadPods := r.pods > 0
			err = r.takeChunk(piece, decode)
			if err != nil && hadPods && isTruncated(s, piece, err) {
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
		return r.warnings, errNoPods
	}
	return r.warnings, nil
}

var (
	errIncomplete = errors.New("the record is not complete")
	errNoPods     = errors.New("it holds no pod; save one with kubectl get pods -w -o json --output-watch-events, or with podchurn --record")
)

// isTruncated reports whether a bad record is only the truncated end of the stream.
func isTruncated(s *splitter, piece chunk, err error) bool {
	if errors.Is(err, errDamaged) || errors.As(err, new(input.RefusedError)) {
		return false
	}
	if piece.last {
		return true
	}
	// An editor may have added a line break after the cut.
	var syntax *json.SyntaxError
	_, end := s.skipBlank()
	return errors.As(err, &syntax) && int(syntax.Offset) >= len(piece.data)-1 && errors.Is(end, io.EOF)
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
		r.warn(fmt.Sprintf("skipped objects of kind %.60s", obj.ObjectKind))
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
