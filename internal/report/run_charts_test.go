package report

import (
	"math"
	"slices"
	"testing"
	"time"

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

func TestRequestedRateIsLevelWhileTheWholeEvenLoadRuns(t *testing.T) {
	for name, test := range map[string]struct {
		arrivals string
		slots    []int
		want     []float64
	}{
		"even":            {slots: []int{5, 4, 5, 4}, want: []float64{0.45, 0.45, 0.45, 0.45}},
		"a shard is late": {slots: []int{2, 4, 5, 2}, want: []float64{0.2, 0.45, 0.45, 0.2}},
		"random":          {arrivals: model.Poisson, slots: []int{5, 4, 5, 4}, want: []float64{0.5, 0.4, 0.5, 0.4}},
	} {
		r := &result.Result{}
		r.Summary.Settings.Shape.Arrivals = test.arrivals
		r.Summary.Rate = stats.Throughput{Requested: 0.45, LoadSeconds: 40}
		for i, slots := range test.slots {
			start := r.Summary.StartedAt.Add(time.Duration(i) * 10 * time.Second)
			r.Windows = append(r.Windows, stats.Window{Start: start, Seconds: 10, Slots: slots})
		}
		var got []float64
		for _, point := range timeCharts(r)[0].Series[1].Points {
			got = append(got, point.Y)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
