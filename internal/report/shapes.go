package report

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// This file tells how waves and ramps went.

func reachedAt(ms *float64, kept int) string {
	switch {
	case ms != nil:
		return millis(*ms)
	case kept == 0:
		return "-"
	}
	return "never"
}

func wavesSection(s *result.Summary) Section {
	const mostRows = 12
	waves := &s.Waves
	if len(waves.Each) == 0 {
		return Section{}
	}
	section := Section{
		Title: "Waves: the time from each one's beginning", Charts: waveCharts(waves),
		Table: &Table{Head: []string{"wave", "pods", "kept", "all sent", "half started", "all started", "all gone", "drained"}},
	}
	shown := waves.Each
	if len(shown) > mostRows {
		shown = slices.Concat(shown[:mostRows/2], shown[len(shown)-mostRows/2:])
		if !slices.ContainsFunc(shown, func(w stats.Wave) bool { return w.Number == waves.Slowest.Number }) {
			shown = append(shown, waves.Slowest)
		}
		slices.SortFunc(shown, func(a, b stats.Wave) int { return cmp.Compare(a.Number, b.Number) })
		section.Text = []string{"These are the first, the last and the slowest; " + result.SummaryFile + " has the others."}
	}
	for i := range shown {
		w := &shown[i]
		pods, gone := count(w.Created), millis(w.GoneMs)
		if w.Created < w.Slots {
			pods += " of " + count(w.Slots)
		}
		if w.Removed < w.Created {
			gone = "not yet"
		} else if w.Created == 0 {
			gone = "-"
		}
		section.Table.add(count(w.Number), pods, count(w.Kept), millis(w.SentMs), reachedAt(w.HalfMs, w.Kept), reachedAt(w.AllMs, w.Kept), gone, yesOrNo[w.Drained])
	}
	if s.Settings.Shape.BurstEvery > 0 {
		section.Text = append(section.Text, fmt.Sprintf("%s of %s had drained when the next was due.", count(waves.Count-waves.Undrained), plural(waves.Count, "wave")))
	}
	if 2*waves.Slowest.Kept < waves.Slowest.Created {
		section.Text = append(section.Text, "Only kept pods time a start, and the others may be deleted before they cost a node anything. --keep 100% makes every pod start.")
	}
	if skew := slices.MaxFunc(waves.Each, func(a, b stats.Wave) int { return cmp.Compare(a.SkewMs, b.SkewMs) }).SkewMs; skew > 1000 {
		section.Text = append(section.Text, "The shards began their parts of a wave up to "+millis(skew)+" apart. Each part is timed from its own beginning.")
	}
	return section
}

func waveCharts(waves *stats.Waves) (charts []Chart) {
	half, all, gone := Series{Name: "half started"}, Series{Name: "all started"}, Series{Name: "all gone", Dashed: true}
	undrained := Series{Name: "not drained", Dots: true, Alarming: true}
	for i := range waves.Each {
		w := &waves.Each[i]
		x := float64(w.Number)
		if w.HalfMs != nil {
			half.add(x, *w.HalfMs/1000)
		}
		if w.AllMs != nil {
			all.add(x, *w.AllMs/1000)
		}
		if gone.add(x, w.GoneMs/1000); !w.Drained {
			undrained.add(x, w.GoneMs/1000)
		}
	}
	if len(waves.Each) > 1 {
		charts = []Chart{{Title: "Each wave", XLabel: "wave", YLabel: "seconds", Series: []Series{half, all, gone, undrained}, WholeX: true}}
	}
	course := Chart{Title: "How a wave starts", XLabel: "seconds after its beginning", YLabel: "kept pods started, %"}
	for _, w := range slices.CompactFunc([]*stats.Wave{&waves.Each[0], &waves.Slowest}, func(a, b *stats.Wave) bool { return a.Number == b.Number }) {
		if series := courseOf(w, w.Number == waves.Slowest.Number && waves.Count > 1); len(series.Points) > 0 {
			course.Series = append(course.Series, series)
		}
	}
	if len(course.Series) > 0 {
		charts = append(charts, course)
	}
	return charts
}

// courseOf climbs a step with each start.
func courseOf(w *stats.Wave, isSlowest bool) Series {
	series := Series{Name: fmt.Sprint("wave ", w.Number)}
	if isSlowest {
		series.Name += ", the slowest"
	}
	h, err := w.Started.Decode()
	if err != nil || w.Started.Count == 0 {
		return series
	}
	series.add(0, 0)
	steps, height := float64(min(w.Started.Count, maxPoints/2)), 100*float64(w.Started.Count)/float64(w.Kept)
	for i := 1.0; i <= steps; i++ {
		seconds := stats.Millis(h.ValueAtPercentile(100*i/steps)) / 1000
		series.add(seconds, height*(i-1)/steps)
		series.add(seconds, height*i/steps)
	}
	return series
}

func rampSection(s *result.Summary) Section {
	section := Section{Title: "The ramp: latency against the rate at which the pods were created"}
	table := &Table{Head: []string{"pods/s", "slots", "held back", "starts", "start p50", "start p99", "terminate p50", "terminate p99"}}
	start, terminate := newRampChart("Start"), newRampChart("Terminate")
	for i := range s.Ramp {
		if step := &s.Ramp[i]; step.Slots > 0 {
			table.add(result.Number(step.QPS), count(step.Slots), count(step.HeldBack), count(step.Start.Count), at(step.Start, step.Start.P50Ms), at(step.Start, step.Start.P99Ms),
				at(step.Terminate, step.Terminate.P50Ms), at(step.Terminate, step.Terminate.P99Ms))
			addRampStep(&start, step, step.Start)
			addRampStep(&terminate, step, step.Terminate)
		}
	}
	section.Table, section.Charts = table, slices.DeleteFunc([]Chart{start, terminate}, func(c Chart) bool { return len(c.Series[0].Points) == 0 })
	return section
}

func newRampChart(title string) Chart {
	return Chart{Title: title, XLabel: "pods/s asked for", YLabel: "seconds", Series: []Series{{Name: "p50"}, {Name: "p99", Dashed: true}, {Name: "slots held back", Dots: true, Alarming: true}}}
}

func addRampStep(chart *Chart, step *stats.RampStep, latency stats.Latency) {
	if latency.Count == 0 {
		return
	}
	chart.Series[0].add(step.QPS, latency.P50Ms/1000)
	if chart.Series[1].add(step.QPS, latency.P99Ms/1000); step.HeldBack > 0 {
		chart.Series[2].add(step.QPS, latency.P99Ms/1000)
	}
}
