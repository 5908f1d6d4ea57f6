// Package stats counts and measures: HDR histograms, counters, windows, rates with confidence
// bounds, thresholds and drift. Its memory does not grow with the length of a run.
package stats

import (
	"fmt"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
)

// Histograms hold nanoseconds, as the tools that read HdrHistogram logs assume.
const longestLatency = 24 * time.Hour

// NewHistogram returns a packed histogram: a dense one takes 230 kB however few samples it has.
func NewHistogram() *hdr.PackedHistogram {
	return hdr.NewPacked(int64(time.Microsecond), int64(longestLatency), 3)
}

// newNodeHistogram is coarser, since every node has its own.
func newNodeHistogram() *hdr.PackedHistogram {
	return hdr.NewPacked(int64(time.Millisecond), int64(longestLatency), 2)
}

// Latency summarises a histogram.
type Latency struct {
	Count int64   `json:"count"`
	P50Ms float64 `json:"p50Ms"`
	P90Ms float64 `json:"p90Ms"`
	P99Ms float64 `json:"p99Ms"`
	MaxMs float64 `json:"maxMs"`
	// Histogram is the whole distribution in HdrHistogram's compressed encoding, so that results merge exactly.
	Histogram string `json:"histogram,omitempty"`
}

// Millis turns a histogram's value into milliseconds, to the microsecond.
func Millis(nanos int64) float64 { return model.Millis(time.Duration(nanos)) }

func percentilesOf(h *hdr.PackedHistogram) Latency {
	if h == nil || h.TotalCount() == 0 {
		return Latency{}
	}
	at := h.ValueAtPercentilesSlice([]float64{50, 90, 99, 100})
	return Latency{
		Count: h.TotalCount(),
		P50Ms: Millis(at[0]),
		P90Ms: Millis(at[1]),
		P99Ms: Millis(at[2]),
		MaxMs: Millis(at[3]),
	}
}

func latencyOf(h *hdr.PackedHistogram) Latency {
	latency := percentilesOf(h)
	if latency.Count > 0 {
		latency.Histogram = Encode(h)
	}
	return latency
}

// Decode returns the histogram, which is empty where there were no samples.
func (l Latency) Decode() (*hdr.PackedHistogram, error) {
	if l.Count == 0 {
		return NewHistogram(), nil
	}
	h, err := hdr.DecodePacked([]byte(l.Histogram))
	if err != nil {
		return nil, fmt.Errorf("a histogram does not decode: %w", err)
	}
	if h.TotalCount() != l.Count {
		return nil, fmt.Errorf("a histogram holds %d samples where its count says %d", h.TotalCount(), l.Count)
	}
	return h, nil
}

// Plus returns the latency of both sets of samples together.
func (l Latency) Plus(other Latency) (Latency, error) {
	if l.Count == 0 {
		return other, nil
	}
	sum, err := l.Decode()
	if err != nil {
		return Latency{}, err
	}
	more, err := other.Decode()
	if err != nil {
		return Latency{}, err
	}
	sum.Merge(more)
	return latencyOf(sum), nil
}
