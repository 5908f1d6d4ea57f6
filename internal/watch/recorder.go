package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/spool"
)

const (
	// batchBytes is how much is written at a time.
	batchBytes = 256 << 10
	// defaultMaxBacklog holds some thousands of pods, or ten times as many compressed.
	defaultMaxBacklog = 64 << 20
)

// Recorder writes observations as the JSON lines that Read takes back. It survives a full disk.
type Recorder struct {
	// MaxBacklog is how many bytes may wait for the disk before new pods are left out.
	MaxBacklog int

	path string
	file *spool.File
	// zipper is nil for a plain file.
	zipper  *spool.Zipper
	batch   bytes.Buffer
	origin  time.Time
	omitted omittedPods
	// isOmitting says that the latest new pod was left out.
	isOmitting bool
}

// NewRecorder creates path, which must not exist. A name that ends in .gz is compressed.
func NewRecorder(path string) (*Recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		MaxBacklog: defaultMaxBacklog,
		path:       path,
		file:       spool.Continue(path, 0),
		origin:     time.Now(),
		omitted:    newOmittedPods(),
	}
	if strings.HasSuffix(path, ".gz") {
		r.zipper = &spool.Zipper{}
	}
	return r, file.Close()
}

// Record adds one observation. An error is one of the disk, and the next write tries again.
func (r *Recorder) Record(o model.Observation) error {
	// Only the first try of a create says when it was due.
	if o.Kind == model.CreateSent && !o.Since.IsZero() {
		r.admitPod(&o)
	}
	if r.omitted.includes(&o) {
		return nil
	}
	r.encode(o)
	if r.batch.Len() < batchBytes {
		return nil
	}
	return r.Flush()
}

// admitPod decides whether a new pod is recorded. A pod is left out whole, since a replay would raise false findings on half a history.
// The run error that marks each such gap keeps a replay from passing.
func (r *Recorder) admitPod(create *model.Observation) {
	isFull := r.file.Backlog() > r.MaxBacklog
	if isFull && !r.isOmitting {
		from := create.At.UTC().Format(time.RFC3339)
		message := "the recording lacks the pods created from " + from + " on, while it could not be written"
		r.encode(model.Observation{Kind: model.RunError, At: create.At, Message: message})
	}
	if isFull {
		r.omitted.add(create.Request.Name)
	}
	r.isOmitting = isFull
}

func (r *Recorder) encode(o model.Observation) {
	o.At = r.monotonic(o.At)
	o.Since = r.monotonic(o.Since)
	o.Pod = redact.Recorded(o.Pod)
	_ = json.NewEncoder(&r.batch).Encode(&o) // It only writes to memory.
}

// monotonic dates t by the monotonic clock, so that a replay finds the same durations even if
// the wall clock was set during the run.
func (r *Recorder) monotonic(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return r.origin.Add(t.Sub(r.origin)).UTC()
}

// Flush makes all that was recorded readable.
func (r *Recorder) Flush() error {
	defer r.batch.Reset()
	if r.zipper != nil && r.batch.Len() > 0 {
		return r.file.Append(r.zipper.Zip(r.batch.Bytes()))
	}
	return r.file.Append(bytes.Clone(r.batch.Bytes()))
}

// Close makes a last try to write, and says what the recording lacks.
func (r *Recorder) Close() error {
	var errs []error
	if err := r.Flush(); err != nil {
		errs = append(errs, fmt.Errorf("the recording lacks its end: %w", err))
	}
	if r.omitted.count > 0 {
		errs = append(errs, fmt.Errorf("the recording %s lacks %d pods that began while it could not be written", r.path, r.omitted.count))
	}
	return errors.Join(errs...)
}
