package watch

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/redact"
)

// Recorder writes observations as the JSON lines that Read takes back.
type Recorder struct {
	file    *os.File
	zipper  *gzip.Writer
	buffer  *bufio.Writer
	encoder *json.Encoder
	origin  time.Time
}

// NewRecorder creates path, which must not exist. A name that ends in .gz is compressed.
func NewRecorder(path string) (*Recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	r := &Recorder{file: file, origin: time.Now()}
	var out io.Writer = file
	if strings.HasSuffix(path, ".gz") {
		r.zipper, _ = gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
		out = r.zipper
	}
	r.buffer = bufio.NewWriterSize(out, 64<<10)
	r.encoder = json.NewEncoder(r.buffer)
	return r, nil
}

// Record adds one observation. A write error is kept for Flush.
func (r *Recorder) Record(o model.Observation) {
	o.At, o.Since, o.Pod = r.steady(o.At), r.steady(o.Since), redact.Recorded(o.Pod)
	_ = r.encoder.Encode(&o)
}

// steady dates t by the monotonic clock, so that a replay finds the same durations even if
// the wall clock was set during the run.
func (r *Recorder) steady(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return r.origin.Add(t.Sub(r.origin)).UTC()
}

// Flush makes all that was recorded readable.
func (r *Recorder) Flush() error {
	err := r.buffer.Flush()
	if err == nil && r.zipper != nil {
		err = r.zipper.Flush()
	}
	return err
}

// Close ends the file.
func (r *Recorder) Close() error {
	err := r.buffer.Flush()
	if r.zipper != nil {
		err = cmp.Or(err, r.zipper.Close())
	}
	return errors.Join(err, r.file.Close())
}
