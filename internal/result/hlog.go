package result

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// logWriter turns windows into the lines of latency.hlog.
type logWriter struct {
	// base is the time that the log counts from, once it has its header.
	base time.Time
}

// lines returns a window's lines, with each latency as a tag. Those of the first begin with the header.
func (l *logWriter) lines(w *stats.Window) ([]byte, error) {
	var lines bytes.Buffer
	log := hdr.NewHistogramLogWriter(&lines)
	base := l.base
	var errs []error
	if base.IsZero() {
		base = w.Start.Truncate(time.Second)
		errs = append(errs, log.OutputLogFormatVersion())
		if w.Simulated {
			errs = append(errs, log.OutputComment("[Simulated: no real runtime was measured]"))
		}
		errs = append(errs, log.OutputStartTime(base.UnixMilli()), log.OutputBaseTime(base.UnixMilli()), log.OutputLegend())
	}
	start := w.Start.Sub(base).Truncate(time.Millisecond).Seconds()
	for _, latency := range model.Latencies {
		if h := w.Histograms[latency]; h != nil {
			fmt.Fprintf(&lines, "Tag=%s,%f,%f,%f,%s\n", latency, start, w.Seconds, float64(h.Max())/hdr.MsToNsRatio, stats.Encode(h))
		}
	}
	l.base = base
	return lines.Bytes(), errors.Join(errs...)
}

// readLatencyLog returns the complete lines of a folder's log: a killed run can leave the last one truncated.
func readLatencyLog(dir string) ([]byte, error) {
	log, err := readIfExists(filepath.Join(dir, LatencyFile))
	return log[:bytes.LastIndexByte(log, '\n')+1], err
}

// logReader decodes one histogram at a time: those of a whole night would take gigabytes.
type logReader struct {
	path   string
	reader *hdr.HistogramLogReader
	next   *hdr.Histogram
}

// addTo merges histograms into w while their start time belongs to it.
func (l *logReader) addTo(w *stats.Window, belongs func(time.Time) bool) error {
	for {
		if l.next == nil {
			var err error
			l.next, err = l.reader.NextIntervalHistogram()
			if err != nil && !errors.Is(err, io.EOF) {
				return fmt.Errorf("%s is damaged: %w; remove the file to merge without latency over time", l.path, err)
			}
		}
		if l.next == nil || !belongs(time.UnixMilli(l.next.StartTimeMs())) {
			return nil
		}
		latency := model.Latency(l.next.Tag())
		if w.Histograms[latency] == nil {
			w.Histograms[latency] = stats.NewHistogram()
		}
		w.Histograms[latency].MergeFrom(l.next)
		l.next = nil
	}
}
