package report

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// maxPoints bounds a chart of a run of any length.
const maxPoints = 300

// thin joins neighbouring windows. Counts add up, and of levels the worst is kept, so that no
// spike is smoothed away.
func thin(windows []stats.Window) []stats.Window {
	var thinned []stats.Window
	for group := range slices.Chunk(windows, max((len(windows)+maxPoints-1)/maxPoints, 1)) {
		sum := stats.Window{Start: group[0].Start, Latency: map[model.Latency]stats.Latency{}}
		for i := range group {
			w := &group[i]
			seconds, inFlight, outage := sum.Seconds+w.Seconds, max(sum.InFlight, w.InFlight), sum.OutageSeconds+w.OutageSeconds
			sum.Add(w)
			sum.Seconds, sum.InFlight, sum.OutageSeconds = seconds, inFlight, outage
			for name, l := range w.Latency {
				worst := sum.Latency[name]
				sum.Latency[name] = stats.Latency{Count: worst.Count + l.Count, P50Ms: max(worst.P50Ms, l.P50Ms), P99Ms: max(worst.P99Ms, l.P99Ms)}
			}
		}
		thinned = append(thinned, sum)
	}
	return thinned
}

func overTimeSection(r *result.Result) Section {
	section := Section{Title: "Over time", PageOnly: true}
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

func timeCharts(r *result.Result) []Chart {
	s := &r.Summary
	windows := thin(r.Windows)
	if len(windows) == 0 {
		return nil
	}
	unit, unitName := time.Second, "seconds"
	if span := windows[len(windows)-1].Start.Sub(s.StartedAt); span > 3*time.Hour {
		unit, unitName = time.Hour, "hours"
	} else if span > 5*time.Minute {
		unit, unitName = time.Minute, "minutes"
	}
	chart := func(title, yLabel string, series ...Series) Chart {
		last := &windows[len(windows)-1]
		return Chart{
			Title: title, XLabel: unitName + " after " + s.StartedAt.UTC().Format(time.DateTime) + " UTC", YLabel: yLabel, Series: series,
			XMax: (last.Start.Sub(s.StartedAt).Seconds() + last.Seconds) / unit.Seconds(),
		}
	}
	// over plots value at each window's end. It passes over NaN.
	over := func(series Series, value func(*stats.Window) float64) Series {
		for i := range windows {
			w := &windows[i]
			series.add((w.Start.Sub(s.StartedAt).Seconds()+w.Seconds)/unit.Seconds(), value(w))
		}
		return series
	}
	// rate counts only the time up to end: the drain is no drop in the rate of creates.
	rate := func(series Series, end float64, pods func(*stats.Window) int) Series {
		return over(series, func(w *stats.Window) float64 {
			// A scrap of a window would make any rate out of one pod.
			if seconds := min(w.Seconds, end-w.Start.Sub(s.StartedAt).Seconds()); seconds > max(windows[0].Seconds/5, 0.5) {
				return float64(pods(w)) / seconds
			}
			return math.NaN()
		})
	}
	seconds := func(series Series, name model.Latency, pick func(stats.Latency) float64) Series {
		return over(series, func(w *stats.Window) float64 {
			if w.Latency[name].Count == 0 {
				return math.NaN()
			}
			return pick(w.Latency[name]) / 1000
		})
	}
	median := func(l stats.Latency) float64 { return l.P50Ms }
	latency := func(name model.Latency) Chart {
		return chart("Latency: "+string(name), "seconds",
			seconds(Series{Name: "p50"}, name, median), seconds(Series{Name: "p99", Dashed: true}, name, func(l stats.Latency) float64 { return l.P99Ms }))
	}
	stages := chart("Stages, p50", "seconds")
	for _, stage := range model.StartStages {
		stages.Series = append(stages.Series, seconds(Series{Name: string(stage)}, stage, median))
	}
	anomalies := func(series Series, severity model.Severity) Series {
		return over(series, func(w *stats.Window) float64 {
			sum := 0
			for rule, n := range w.Anomalies {
				if a := s.Anomalies[rule]; a != nil && a.Severity == severity {
					sum += n
				}
			}
			return float64(sum)
		})
	}
	return []Chart{
		chart("Rate", "pods/s",
			rate(Series{Name: "created"}, s.Rate.FillSeconds+s.Rate.LoadSeconds, func(w *stats.Window) int { return w.Created }),
			rate(Series{Name: "asked", Dashed: true}, s.Rate.FillSeconds+s.Rate.LoadSeconds, func(w *stats.Window) int { return w.Slots }),
			rate(Series{Name: "removed"}, math.Inf(1), func(w *stats.Window) int { return w.Removed })),
		chart("Pods in flight", "pods",
			over(Series{Name: "in flight"}, func(w *stats.Window) float64 { return float64(w.InFlight) }),
			over(Series{Name: "cap", Dashed: true}, func(*stats.Window) float64 {
				// A cap that never came near would only flatten the other line.
				if s.Pods.HeldBack == 0 {
					return math.NaN()
				}
				return float64(s.Settings.MaxInFlight + s.Pods.Background)
			})),
		latency(model.StartLatency), stages, latency(model.TerminateLatency),
		chart("Pods that tripped a rule", "pods", anomalies(Series{Name: "warnings"}, model.Warning), anomalies(Series{Name: "violations", Alarming: true}, model.Violation)),
		chart("API errors and outages", "errors, seconds",
			over(Series{Name: "errors"}, func(w *stats.Window) float64 { return float64(w.APIErrors) }),
			over(Series{Name: "seconds of outage", Dashed: true}, func(w *stats.Window) float64 { return w.OutageSeconds })),
	}
}

// percentileCharts stretches the tail: each step along x is one more nine.
func percentileCharts(s *result.Summary) []Chart {
	chart := Chart{
		Title: "By percentile", XLabel: "percentile", LogY: true,
		XTicks: []plot.Tick{{Value: 0, Label: "0"}, {Value: math.Log10(2), Label: "50"}, {Value: 1, Label: "90"}, {Value: 2, Label: "99"}, {Value: 3, Label: "99.9"}, {Value: 4, Label: "99.99"}, {Value: 5, Label: "99.999"}},
	}
	for _, name := range []model.Latency{model.StartLatency, model.TerminateLatency, model.ScheduleLatency, model.CreateLatency, model.DeleteLatency} {
		h, err := s.Latency[name].Decode()
		if err != nil || h.TotalCount() == 0 {
			continue
		}
		series := Series{Name: string(name)}
		// Whole steps, since a sum of fractions stops just short of a tick, whose label then gets no room.
		const stepsPerNine, floorMs = 20, 0.01
		for step := range min(int(stepsPerNine*math.Log10(float64(h.TotalCount())))+1, 5*stepsPerNine) + 1 {
			nines := float64(step) / stepsPerNine
			series.add(nines, max(stats.Millis(h.ValueAtPercentile(max(100-100*math.Pow(10, -nines), 0.001))), floorMs))
		}
		chart.Series = append(chart.Series, series)
	}
	if len(chart.Series) == 0 {
		return nil
	}
	return []Chart{chart}
}
