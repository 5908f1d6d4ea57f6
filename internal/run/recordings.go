package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/watch"
)

// loadRecorder gives each load of a size or a repro a file of its own, since verify judges one load.
type loadRecorder struct {
	// path is that of --record, or empty.
	path  string
	loads int
}

// nameOf numbers the path: run.jsonl.gz becomes run-01.jsonl.gz.
func (r *loadRecorder) nameOf(load int) string {
	folder, name := filepath.Split(r.path)
	stem, _, _ := strings.Cut(name, ".")
	return fmt.Sprintf("%s%s-%02d%s", folder, stem, load, strings.TrimPrefix(name, stem))
}

// check fails before any pod is sent if the first file cannot be made.
func (r *loadRecorder) check() error {
	if r.path == "" {
		return nil
	}
	if _, err := watch.NewRecorder(r.nameOf(1)); err != nil {
		return fmt.Errorf("cannot record: %w; pass another --record", err)
	}
	return os.Remove(r.nameOf(1))
}

// next records one load, on the disk's queue. finish must be called once that queue is closed.
func (r *loadRecorder) next(disk queue) (observer engine.Observer, finish func() error) {
	if r.path == "" {
		return observer, func() error { return nil }
	}
	r.loads++
	recorder, err := watch.NewRecorder(r.nameOf(r.loads))
	if err != nil {
		return observer, func() error { return err }
	}
	observer.Observed = func(seen *model.Observation) {
		copied := *seen
		// A write that fails is tried again, and Close reports one that never succeeded.
		disk <- func() { _ = recorder.Record(copied) }
	}
	return observer, recorder.Close
}
