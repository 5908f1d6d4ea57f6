package report

import (
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/plot/plotter"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

func TestSteadyLowRateIsDrawnSteady(t *testing.T) {
	const qps, windowSeconds, windows = 0.07, 10, 360
	r := &result.Result{}
	r.Summary.Rate.LoadSeconds = windows * windowSeconds
	for i := range windows {
		created := int(float64(i+1)*qps*windowSeconds) - r.Summary.Pods.Created
		r.Summary.Pods.Created += created
		start := r.Summary.StartedAt.Add(time.Duration(i) * windowSeconds * time.Second)
		latency := map[model.Latency]stats.Latency{model.StartLatency: {Count: int64(created), P50Ms: 8000 * float64(created)}}
		r.Windows = append(r.Windows, stats.Window{Start: start, Seconds: windowSeconds, Created: created, Latency: latency})
	}
	charts := timeCharts(r)
	for _, point := range charts[0].Series[0].Points {
		if math.Abs(point.Y-qps) > 0.15*qps {
			t.Errorf("%g pods/s at minute %g", point.Y, point.X)
		}
	}
	start := charts[2].Series
	if start[0].Points[0].Y != 8 || start[1].Name != "p99 (few samples)" {
		t.Errorf("%+v", start)
	}
}

func TestRequestedRateIsLevelOnlyWhileAnEvenLoadRuns(t *testing.T) {
	r := &result.Result{}
	r.Summary.Kind = model.Churn
	r.Summary.Rate = stats.Throughput{Requested: 0.15, FillSeconds: 10, LoadSeconds: 40}
	for i, slots := range []int{0, 2, 1, 2, 1, 0} {
		start := r.Summary.StartedAt.Add(time.Duration(i) * 10 * time.Second)
		r.Windows = append(r.Windows, stats.Window{Start: start, Seconds: 10, Slots: slots})
	}
	requested := func() plotter.XYs { return timeCharts(r)[0].Series[1].Points }

	level := plotter.XYs{{X: 20, Y: 0.15}, {X: 30, Y: 0.15}, {X: 40, Y: 0.15}, {X: 50, Y: 0.15}}
	if got := requested(); !slices.Equal(got, level) {
		t.Errorf("an even load: %v", got)
	}
	r.Summary.Settings.Shape.Arrivals = model.Poisson
	slots := plotter.XYs{{X: 10, Y: 0}, {X: 20, Y: 0.2}, {X: 30, Y: 0.1}, {X: 40, Y: 0.2}, {X: 50, Y: 0.1}}
	if got := requested(); !slices.Equal(got, slots) {
		t.Errorf("random arrivals: %v", got)
	}
}
