package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

const (
	// minPoints and maxPoints bound a chart of a run of any length.
	minPoints, maxPoints = 8, 300
	// podsPerPoint keeps one pod more or less from looking like a jump in the rate.
	podsPerPoint = 10
)

// windowsPerPoint is how many windows are merged. Waves are not merged for their few pods, which would blur them.
func windowsPerPoint(s *result.Summary, windows int) int {
	forLength := (windows + maxPoints - 1) / maxPoints
	if s.Settings.Shape.Burst > 0 {
		return max(forLength, 1)
	}
	forPods := int(math.Round(podsPerPoint * float64(windows) / float64(max(s.Pods.Created, 1))))
	return max(forLength, min(forPods, windows/minPoints), 1)
}

// downsample merges neighbouring windows. Counts add up, and medians are averaged. Gauges and p99 keep their maximum,
// so that no spike is smoothed away.
func downsample(s *result.Summary, windows []stats.Window) []stats.Window {
	var merged []stats.Window
	for group := range slices.Chunk(windows, windowsPerPoint(s, len(windows))) {
		sum := stats.Window{Start: group[0].Start, Latency: map[model.Latency]stats.Latency{}}
		for i := range group {
			w := &group[i]
			// Window.Add is for concurrent shards, and these windows are consecutive.
			before := sum
			sum.Add(w)
			sum.Seconds = before.Seconds + w.Seconds
			sum.InFlight = max(before.InFlight, w.InFlight)
			sum.OutageSeconds = before.OutageSeconds + w.OutageSeconds
			for name, l := range w.Latency {
				all := sum.Latency[name]
				all.Count += l.Count
				all.P50Ms += (l.P50Ms - all.P50Ms) * float64(l.Count) / float64(max(all.Count, 1))
				all.P99Ms = max(all.P99Ms, l.P99Ms)
				sum.Latency[name] = all
			}
		}
		merged = append(merged, sum)
	}
	return merged
}

func overTimeSection(r *result.Result) Section {
	section := Section{Title: "Over time", HTMLOnly: true}
	for _, chart := range timeCharts(r) {
		// A line along zero says nothing, and a red one would look like an alarm.
		isEmpty := true
		for i, s := range chart.Series {
			if slices.ContainsFunc(s.Points, func(p plotter.XY) bool { return p.Y > 0.001 }) {
				isEmpty = false
			} else {
				chart.Series[i].Points = nil
			}
		}
		if !isEmpty {
			section.Charts = append(section.Charts, chart)
		} else {
			section.Text = append(section.Text, chart.Title+": none.")
		}
	}
	return section
}

// timeSeries draws a run's windows against time.
type timeSeries struct {
	summary  *result.Summary
	windows  []stats.Window
	unit     time.Duration
	unitName string
}

func timeCharts(r *result.Result) []Chart {
	if len(r.Windows) == 0 {
		return nil
	}
	t := &timeSeries{summary: &r.Summary, windows: downsample(&r.Summary, r.Windows), unit: time.Second, unitName: "seconds"}
	switch span := t.windows[len(t.windows)-1].Start.Sub(r.Summary.StartedAt); {
	case span > 3*time.Hour:
		t.unit, t.unitName = time.Hour, "hours"
	case span > 5*time.Minute:
		t.unit, t.unitName = time.Minute, "minutes"
	}
	charts := []Chart{
		t.rateChart(),
		t.inFlightChart(),
		t.latencyChart(model.StartLatency),
		t.stagesChart(),
		t.latencyChart(model.TerminateLatency),
		t.chart("Pods that tripped a rule", "pods",
			t.anomalies(Series{Name: "warnings"}, model.Warning),
			t.anomalies(Series{Name: "violations", Alarming: true}, model.Violation)),
		t.chart("API errors and outages", "errors, seconds",
			t.plot(Series{Name: "errors"}, func(w *stats.Window) float64 { return float64(w.APIErrors) }),
			t.plot(Series{Name: "seconds of outage", Dashed: true}, func(w *stats.Window) float64 { return w.OutageSeconds })),
	}
	for _, action := range slices.Sorted(maps.Keys(r.Summary.Settings.Wear)) {
		charts = append(charts, t.latencyChart(model.Latency(action)))
	}
	return charts
}

func (t *timeSeries) startSeconds(w *stats.Window) float64 {
	return w.Start.Sub(t.summary.StartedAt).Seconds()
}

// x is the window's end, in the axis's unit.
func (t *timeSeries) x(w *stats.Window) float64 {
	return (t.startSeconds(w) + w.Seconds) / t.unit.Seconds()
}

func (t *timeSeries) chart(title, yLabel string, series ...Series) Chart {
	return Chart{
		Title:  title,
		XLabel: t.unitName + " after " + t.summary.StartedAt.UTC().Format(time.DateTime) + " UTC",
		YLabel: yLabel,
		Series: series,
		XMax:   t.x(&t.windows[len(t.windows)-1]),
	}
}

// plot adds a point for each window whose value is not NaN.
func (t *timeSeries) plot(series Series, value func(*stats.Window) float64) Series {
	for i := range t.windows {
		w := &t.windows[i]
		series.add(t.x(w), value(w))
	}
	return series
}

// rate counts only the time up to end, so that the drain does not show as a drop in creates.
func (t *timeSeries) rate(series Series, end float64, perSecond func(w *stats.Window, seconds float64) float64) Series {
	// In a very short window, one pod would give any rate.
	shortest := max(t.windows[0].Seconds/5, 0.5)
	return t.plot(series, func(w *stats.Window) float64 {
		seconds := min(w.Seconds, end-t.startSeconds(w))
		if seconds <= shortest {
			return math.NaN()
		}
		return perSecond(w, seconds)
	})
}

func (t *timeSeries) rateChart() Chart {
	loadEnd := t.summary.Rate.FillSeconds + t.summary.Rate.LoadSeconds
	return t.chart("Rate", "pods/s",
		t.rate(Series{Name: "created"}, loadEnd, createdRate),
		t.rate(Series{Name: "requested", Dashed: true}, loadEnd, t.requestedRate),
		t.rate(Series{Name: "removed"}, math.Inf(1), removedRate))
}

func createdRate(w *stats.Window, seconds float64) float64 { return float64(w.Created) / seconds }

func removedRate(w *stats.Window, seconds float64) float64 { return float64(w.Removed) / seconds }

// requestedRate ignores one slot more or less of an even load. That is only where the window's edge fell,
// and would make a low rate zigzag.
func (t *timeSeries) requestedRate(w *stats.Window, seconds float64) float64 {
	requested := t.summary.Rate.Requested
	slots := float64(w.Slots)
	if t.summary.Settings.Shape.IsEven() && math.Abs(slots-requested*seconds) <= 1 {
		return requested
	}
	return slots / seconds
}

func (t *timeSeries) inFlightChart() Chart {
	s := t.summary
	inFlight := t.plot(Series{Name: "highest reading"}, func(w *stats.Window) float64 { return float64(w.InFlight) })
	chart := t.chart("Pods in flight", "pods", inFlight)
	// A limit that was never reached would only flatten the other line.
	if s.Pods.HeldBack > 0 {
		limit := float64(s.Settings.MaxInFlight + s.Pods.Background)
		chart.Series = append(chart.Series, t.plot(Series{Name: "limit", Dashed: true}, func(*stats.Window) float64 { return limit }))
	}
	return chart
}

func medianMs(l stats.Latency) float64 { return l.P50Ms }

func (t *timeSeries) latency(series Series, name model.Latency, ms func(stats.Latency) float64) Series {
	return t.plot(series, func(w *stats.Window) float64 {
		if w.Latency[name].Count == 0 {
			return math.NaN()
		}
		return ms(w.Latency[name]) / 1000
	})
}

func (t *timeSeries) latencyChart(name model.Latency) Chart {
	samples := t.summary.Latency[name].Count / int64(len(t.windows))
	return t.chart("Latency: "+string(name), "seconds",
		t.latency(Series{Name: percentileName(50, samples)}, name, medianMs),
		t.latency(Series{Name: percentileName(99, samples), Dashed: true}, name, func(l stats.Latency) float64 { return l.P99Ms }))
}

// percentileName is the legend of a line whose points have about that many samples each.
func percentileName(percentile int, samples int64) string {
	name := fmt.Sprint("p", percentile)
	if !stats.HasSamplesFor(percentile, samples) {
		return name + " (few samples)"
	}
	return name
}

func (t *timeSeries) stagesChart() Chart {
	chart := t.chart("Stages, p50", "seconds")
	for _, stage := range model.StartStages {
		chart.Series = append(chart.Series, t.latency(Series{Name: string(stage)}, stage, medianMs))
	}
	return chart
}

func (t *timeSeries) anomalies(series Series, severity model.Severity) Series {
	return t.plot(series, func(w *stats.Window) float64 {
		sum := 0
		for rule, n := range w.Anomalies {
			if anomaly := t.summary.Anomalies[rule]; anomaly != nil && anomaly.Severity == severity {
				sum += n
			}
		}
		return float64(sum)
	})
}

// percentileCharts stretches the tail: each step along x is one more nine.
func percentileCharts(s *result.Summary) []Chart {
	chart := Chart{
		Title: "By percentile", XLabel: "percentile", LogY: true,
		XTicks: []plot.Tick{
			{Value: 0, Label: "0"}, {Value: math.Log10(2), Label: "50"}, {Value: 1, Label: "90"}, {Value: 2, Label: "99"},
			{Value: 3, Label: "99.9"}, {Value: 4, Label: "99.99"}, {Value: 5, Label: "99.999"},
		},
	}
	latencies := []model.Latency{model.StartLatency, model.TerminateLatency, model.ScheduleLatency, model.CreateLatency, model.DeleteLatency}
	for _, name := range latencies {
		h, err := s.LatencyUnderTest(name).Decode()
		if err != nil || h.TotalCount() == 0 {
			continue
		}
		series := Series{Name: string(name)}
		// Whole steps, since a sum of fractions stops just short of a tick, whose label is then clipped.
		const stepsPerNine, floorMs = 20, 0.01
		for step := range min(int(stepsPerNine*math.Log10(float64(h.TotalCount())))+1, 5*stepsPerNine) + 1 {
			nines := float64(step) / stepsPerNine
			percentile := max(100-100*math.Pow(10, -nines), 0.001)
			series.add(nines, max(stats.Millis(h.ValueAtPercentile(percentile)), floorMs))
		}
		chart.Series = append(chart.Series, series)
	}
	if len(chart.Series) == 0 {
		return nil
	}
	return []Chart{chart}
}
