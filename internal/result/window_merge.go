package result

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// slot gives one number to the windows that began at about the same time.
func (s *Summary) slot(at time.Time) int {
	length := cmp.Or(time.Duration(s.Settings.Window), time.Second)
	return int(at.Sub(s.StartedAt).Round(length) / length)
}

// mergeWindows joins the shards' windows. Percentiles do not add, so they come from the histograms.
func (r *Result) mergeWindows(shards []*Result) error {
	bySlot := map[int]*stats.Window{}
	for _, shard := range shards {
		for _, w := range shard.Windows {
			slot := r.Summary.slot(w.Start)
			if bySlot[slot] == nil {
				bySlot[slot] = &stats.Window{Start: w.Start, Simulated: w.Simulated}
			}
			bySlot[slot].Add(&w)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		r.Windows = append(r.Windows, *bySlot[slot])
	}
	return r.eachWithHistograms(func(w *stats.Window) error {
		w.Summarise()
		return nil
	})
}

// eachWithHistograms visits each window with its histograms, which it reads from every folder's latency.hlog.
func (r *Result) eachWithHistograms(visit func(*stats.Window) error) error {
	var logs []*logReader
	for _, dir := range r.dirs {
		path := filepath.Join(dir, LatencyFile)
		log, err := readLatencyLog(dir)
		if err != nil {
			return err
		}
		logs = append(logs, &logReader{path: path, reader: hdr.NewHistogramLogReader(bytes.NewReader(log))})
	}
	for i := range r.Windows {
		w := &r.Windows[i]
		w.Histograms = map[model.Latency]*hdr.PackedHistogram{}
		for _, log := range logs {
			if err := log.addTo(w, func(at time.Time) bool { return r.Summary.slot(at) <= r.Summary.slot(w.Start) }); err != nil {
				return err
			}
		}
		if err := visit(w); err != nil {
			return err
		}
		w.Histograms = nil
	}
	return nil
}
