package result

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// mergeWindows joins the windows that began at about the same time. Percentiles do not add,
// so they come from the histograms in each latency.hlog, which are read side by side.
func (r *Result) mergeWindows(shards []*Result, dirs []string) error {
	length := cmp.Or(time.Duration(r.Summary.Settings.Window), time.Second)
	slot := func(at time.Time) int { return int(at.Sub(r.Summary.StartedAt).Round(length) / length) }
	bySlot := map[int]*stats.Window{}
	var logs []*logReader
	for i, shard := range shards {
		for k := range shard.Windows {
			w := &shard.Windows[k]
			if bySlot[slot(w.Start)] == nil {
				bySlot[slot(w.Start)] = &stats.Window{Start: w.Start, Simulated: w.Simulated}
			}
			bySlot[slot(w.Start)].Add(w)
		}
		logs = append(logs, newLogReader(filepath.Join(dirs[i], LatencyFile), shard.latencyLog))
	}
	var mergedLog logWriter
	keep := func(lines []byte) error {
		r.latencyLog = append(r.latencyLog, lines...)
		return nil
	}
	for _, n := range slices.Sorted(maps.Keys(bySlot)) {
		w := bySlot[n]
		w.Histograms = map[model.Latency]*hdr.Histogram{}
		for _, log := range logs {
			if err := log.addTo(w, func(at time.Time) bool { return slot(at) <= n }); err != nil {
				return err
			}
		}
		if err := mergedLog.add(w, keep); err != nil {
			return err
		}
		w.Summarise()
		w.Histograms = nil
		r.Windows = append(r.Windows, *w)
	}
	return nil
}
