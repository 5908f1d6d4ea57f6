package report

import (
	"math"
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
