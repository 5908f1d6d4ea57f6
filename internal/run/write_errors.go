package run

import (
	"sync"

	"podchurn/internal/report"
)

// writeErrors remembers the first write that failed. The run goes on: space may come back, and
// the clean-up must happen either way.
type writeErrors struct {
	terminal *report.Terminal
	mu       sync.Mutex
	first    string
}

func (w *writeErrors) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.first == "" {
		w.first = "results were not written in full: " + err.Error()
		w.terminal.Note(w.first)
	}
}

// mishap is empty if every write worked.
func (w *writeErrors) mishap() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.first
}
