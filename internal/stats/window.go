package stats

import (
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
)

// Window is what happened in one interval of a run, and one line of windows.jsonl.
type Window struct {
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`

	Slots    int `json:"slots"`
	Created  int `json:"created"`
	HeldBack int `json:"heldBack"`
	Removed  int `json:"removed"`
	// InFlight is taken at the window's end.
	InFlight int `json:"inFlight"`

	Latency       map[model.Latency]Latency `json:"latency"`
	Anomalies     map[string]int            `json:"anomalies"`
	APIErrors     int                       `json:"apiErrors"`
	OutageSeconds float64                   `json:"outageSeconds"`
	Simulated     bool                      `json:"simulated,omitempty"`

	// Histograms has the latencies that have samples. They are stored in latency.hlog.
	Histograms map[model.Latency]*hdr.PackedHistogram `json:"-"`
}

func newWindow(start time.Time) Window {
	return Window{Start: start, Anomalies: map[string]int{}, Histograms: map[model.Latency]*hdr.PackedHistogram{}}
}

// Summarise fills Latency in from Histograms.
func (w *Window) Summarise() {
	w.Latency = map[model.Latency]Latency{}
	for latency, h := range w.Histograms {
		w.Latency[latency] = percentilesOf(h)
	}
}

// Add merges the window of another shard into w. Summarise must follow.
func (w *Window) Add(other *Window) {
	w.Seconds = max(w.Seconds, other.Seconds)
	w.Slots += other.Slots
	w.Created += other.Created
	w.HeldBack += other.HeldBack
	w.Removed += other.Removed
	w.InFlight += other.InFlight
	w.APIErrors += other.APIErrors
	w.OutageSeconds = max(w.OutageSeconds, other.OutageSeconds)
	if w.Anomalies == nil {
		w.Anomalies = map[string]int{}
	}
	addEach(w.Anomalies, other.Anomalies)
}

// Roll ends the present window at now, and returns it.
func (t *Tally) Roll(now time.Time) Window {
	t.countOutage(now)
	w := t.window
	t.window = newWindow(now)
	for _, tracker := range t.thresholds {
		tracker.roll(w.Start, now)
	}
	w.Seconds = now.Sub(w.Start).Round(time.Millisecond).Seconds()
	w.Start = w.Start.UTC()
	w.InFlight = t.counts.Pods.Created - t.counts.Pods.Removed
	w.Summarise()
	return w
}
