package report

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

func waveTimeText(ms *float64, kept int) string {
	switch {
	case ms != nil:
		return millis(*ms)
	case kept == 0:
		return "-"
	}
	return "never"
}

func wavesSection(s *result.Summary) Section {
	waves := &s.Waves
	if len(waves.Each) == 0 {
		return Section{}
	}
	section := Section{
		Title:  "Waves: the time from each one's beginning",
		Charts: waveCharts(waves),
		Table:  &Table{Head: []string{"wave", "pods", "kept", "all sent", "half started", "all started", "all gone", "drained"}},
	}
	shown := waves.Each
	if len(shown) > maxWaveRows {
		shown = firstLastAndSlowest(waves)
		section.addText("These are the first, the last and the slowest; %s has the others.", result.SummaryFile)
	}
	for i := range shown {
		section.Table.add(waveRow(&shown[i])...)
	}
	if s.Settings.Shape.BurstEvery > 0 {
		section.addText("%s of %s had drained when the next was due.", count(waves.Count-waves.Undrained), plural(waves.Count, "wave"))
	}
	if 2*waves.Slowest.Kept < waves.Slowest.Created {
		section.addText("Only kept pods give a start latency; the others may be deleted before they load a node. " +
			"--keep 100%% makes every pod start.")
	}
	skew := slices.MaxFunc(waves.Each, func(a, b stats.Wave) int { return cmp.Compare(a.SkewMs, b.SkewMs) }).SkewMs
	if skew > 1000 {
		section.addText("The shards began their parts of a wave up to %s apart. Each part is timed from its own beginning.", millis(skew))
	}
	return section
}

const maxWaveRows = 12

func firstLastAndSlowest(waves *stats.Waves) []stats.Wave {
	shown := slices.Concat(waves.Each[:maxWaveRows/2], waves.Each[len(waves.Each)-maxWaveRows/2:])
	if !slices.ContainsFunc(shown, func(w stats.Wave) bool { return w.Number == waves.Slowest.Number }) {
		shown = append(shown, waves.Slowest)
	}
	slices.SortFunc(shown, func(a, b stats.Wave) int { return cmp.Compare(a.Number, b.Number) })
	return shown
}

func waveRow(w *stats.Wave) []string {
	pods := count(w.Created)
	if w.Created < w.Slots {
		pods += " of " + count(w.Slots)
	}
	gone := millis(w.GoneMs)
	if w.Removed < w.Created {
		gone = "not yet"
	} else if w.Created == 0 {
		gone = "-"
	}
	return []string{
		count(w.Number), pods, count(w.Kept), millis(w.SentMs),
		waveTimeText(w.HalfMs, w.Kept), waveTimeText(w.AllMs, w.Kept), gone, yesOrNo[w.Drained],
	}
}

func waveCharts(waves *stats.Waves) (charts []Chart) {
	half := Series{Name: "half started"}
	all := Series{Name: "all started"}
	gone := Series{Name: "all gone", Dashed: true}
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
		gone.add(x, w.GoneMs/1000)
		if !w.Drained {
			undrained.add(x, w.GoneMs/1000)
		}
	}
	if len(waves.Each) > 1 {
		charts = []Chart{{Title: "Each wave", XLabel: "wave", YLabel: "seconds", Series: []Series{half, all, gone, undrained}, WholeX: true}}
	}
	curve := Chart{Title: "How a wave starts", XLabel: "seconds after its beginning", YLabel: "kept pods started, %"}
	shown := []*stats.Wave{&waves.Each[0]}
	if waves.Slowest.Number != waves.Each[0].Number {
		shown = append(shown, &waves.Slowest)
	}
	for _, w := range shown {
		isSlowest := w.Number == waves.Slowest.Number && waves.Count > 1
		if series := startCurve(w, isSlowest); len(series.Points) > 0 {
			curve.Series = append(curve.Series, series)
		}
	}
	if len(curve.Series) > 0 {
		charts = append(charts, curve)
	}
	return charts
}

// startCurve is the cumulative share of a wave's pods that have started.
func startCurve(w *stats.Wave, isSlowest bool) Series {
	series := Series{Name: fmt.Sprint("wave ", w.Number)}
	if isSlowest {
		series.Name += ", the slowest"
	}
	h, err := w.Started.Decode()
	if err != nil || w.Started.Count == 0 {
		return series
	}
	series.add(0, 0)
	steps := float64(min(w.Started.Count, maxPoints/2))
	height := 100 * float64(w.Started.Count) / float64(w.Kept)
	for i := 1.0; i <= steps; i++ {
		seconds := stats.Millis(h.ValueAtPercentile(100*i/steps)) / 1000
		series.add(seconds, height*(i-1)/steps)
		series.add(seconds, height*i/steps)
	}
	return series
}

func rampSection(s *result.Summary) Section {
	table := &Table{Head: []string{"pods/s", "slots", "held back", "starts", "start p50", "start p99", "terminate p50", "terminate p99"}}
	startChart := newRampChart("Start")
	terminateChart := newRampChart("Terminate")
	for i := range s.Ramp {
		step := &s.Ramp[i]
		if step.Slots == 0 {
			continue
		}
		start, terminate := step.Start, step.Terminate
		table.add(result.Number(step.QPS), count(step.Slots), count(step.HeldBack), count(start.Count),
			percentileText(start, 50), percentileText(start, 99),
			percentileText(terminate, 50), percentileText(terminate, 99))
		addRampStep(&startChart, step, start)
		addRampStep(&terminateChart, step, terminate)
	}
	charts := slices.DeleteFunc([]Chart{startChart, terminateChart}, func(c Chart) bool { return len(c.Series[0].Points) == 0 })
	return Section{Title: "The ramp: latency against the rate at which the pods were created", Table: table, Charts: charts}
}

func newRampChart(title string) Chart {
	series := []Series{{Name: "p50"}, {Name: "p99", Dashed: true}, {Name: "pods held back", Dots: true, Alarming: true}}
	return Chart{Title: title, XLabel: "requested pods/s", YLabel: "seconds", Series: series}
}

func addRampStep(chart *Chart, step *stats.RampStep, latency stats.Latency) {
	if latency.Count == 0 {
		return
	}
	chart.Series[0].add(step.QPS, latency.P50Ms/1000)
	chart.Series[1].add(step.QPS, latency.P99Ms/1000)
	if step.HeldBack > 0 {
		chart.Series[2].add(step.QPS, latency.P99Ms/1000)
	}
}
