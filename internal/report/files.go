package report

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"podchurn/internal/result"
)

// formats are the renderings of a result folder, by file name. Each format's file adds its own. One
// that does not apply to a document returns no data.
var formats = map[string]func(*Document) ([]byte, error){}

// register adds a format, and returns how many there are now.
func register(file string, render func(*Document) ([]byte, error)) int { //nolint:unparam // A result lets a declaration make the call.
	formats[file] = render
	return len(formats)
}

// Render writes a document into a result folder, in every format.
func Render(store *result.Store, d *Document) error {
	var errs []error
	for _, file := range slices.Sorted(maps.Keys(formats)) {
		data, err := formats[file](d)
		if err == nil && data != nil {
			err = store.Replace(file, data)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// WriteNew makes a result folder with these append-only files, has write fill it, and renders d into it.
func WriteNew(dir string, d *Document, write func(*result.Store) error, logs ...string) error {
	store, err := result.Create(dir, logs...)
	if err != nil {
		return err
	}
	return Fill(store, d, write)
}

// Fill has write complete a new result folder, and renders d into it. If either fails it removes the folder, since
// a partial result looks like a complete one.
func Fill(store *result.Store, d *Document, write func(*result.Store) error) error {
	err := write(store)
	if err == nil {
		err = Render(store, d)
	}
	if err != nil {
		store.Discard()
		return fmt.Errorf("no result was written to %s: %w", store.Dir, err)
	}
	return nil
}

// AddStepSummary appends a document to a GitHub step summary, within what is left of its size limit.
func AddStepSummary(path string, d *Document) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	used, _ := file.Seek(0, io.SeekEnd) // A pipe has no size.
	if text := Markdown(d, StepSummaryLimit-int(used)-1); text != "" {
		_, err = file.WriteString("\n" + text)
	}
	return errors.Join(err, file.Close())
}
